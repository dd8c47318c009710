from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

import workflows.steps  # noqa: F401
from tests.fixtures import script
from workflows.definition.document import MAX_STEPS, Document
from workflows.definition.graph import ancestors
from workflows.definition.validation import validate
from workflows.services import editing
from workflows.services.layout import places


def document_of(edges):
    steps = [script(f"s{n}", "select 1", after=[f"s{b}" for b in e]) for n, e in enumerate(edges)]
    return validate(Document, {"name": "main", "type": "advanced", "steps": steps})


documents = st.lists(st.sets(st.integers(0, 15), max_size=4), min_size=1, max_size=16).map(
    lambda drawn: document_of(
        [sorted({b % n for b in e}) if n else [] for n, e in enumerate(drawn)]
    )
)


@settings(max_examples=40)
@given(documents)
def test_steps_that_are_placed_for_the_user_never_overlap(document):
    pinned = editing.placed(document, {})
    for drawn in (document, editing.duplicate(editing.duplicate(pinned, "s0"), "s0")):
        for (x, y), (other_x, other_y) in combinations(places(drawn).values(), 2):
            assert abs(x - other_x) >= 200 or abs(y - other_y) >= 70


@settings(max_examples=40)
@given(documents, st.data())
def test_deleting_any_step_keeps_the_order_of_all_the_others(document, data):
    gone = data.draw(st.sampled_from(list(document.graph)))
    expected = {n: before - {gone} for n, before in ancestors(document.graph).items() if n != gone}
    assert ancestors(editing.delete(document, gone).graph) == expected


def test_moving_one_step_of_the_longest_chain_leaves_the_others_in_place():
    chain = document_of([[], *([n] for n in range(MAX_STEPS - 1))])
    assert places(editing.placed(chain, {"s3": (-40, 10)})) == places(chain) | {"s3": (-40, 10)}
