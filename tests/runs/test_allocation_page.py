"""From an allocated amount in the grid, back to its source row, its driver and its share."""

import pytest

from tests.fixtures import query
from tests.reader import Reader
from tests.runs.parts import COSTS
from tests.steps.builders import step, wrapped

ALLOCATE = step(
    "allocate",
    **{"source": "costs", "amount": "amount", "drivers": "headcount", "weight": "people"},
    **{"keys": [{"left": "pool", "right": "pool"}], "target": "spread", "unallocated": "rest"},
)
LARGEST = "?f.pool=IT&sort=allocated&descending=1"


@pytest.fixture
def reader(shop):
    shop.sql(COSTS)
    return Reader(shop)


@pytest.mark.parametrize(
    "place", ["workflow", *(pytest.param(p, marks=pytest.mark.slow) for p in ("macro", "loop"))]
)
def test_an_amount_leads_to_its_source_row_driver_and_share(shop, reader, place):
    made = ALLOCATE
    if place == "macro":
        made = wrapped(shop, [ALLOCATE], ["costs", "headcount"], ["spread", "rest"])
    if place == "loop":
        shop.put({"name": "turn", "steps": [ALLOCATE]})
        made = step("workflow_loop", workflow="turn", driver={"table": "regions"})
    shop.run(made)
    links = reader.explanations("spread", LARGEST)
    said = reader.text(links[0])
    assert "33,333.34 of 100,000.00, a share of 33.3333 %" in said
    assert "Source row pool IT label <b>Licences day 2026-01-31 amount 100,000.00" in said
    assert "Driver pool IT label Legal people 4" in said
    assert "Parts: 3. They add up to 100,000.00." in said
    assert "since the allocation" not in said
    assert "They add up to -0.05." in reader.text(links[-1])
    for link in (links[0], links[-1]):
        found = reader.links(link, r"/rows/\?")
        assert ["1\u20131 of 1" in reader.text(address) for address in found] == [True, True]
    assert "2 source rows are identical" in reader.text(
        reader.explanations("spread", "?f.pool=HR")[0]
    )
    assert reader.explanations("rest") == reader.explanations("costs") == []


def test_the_page_says_what_has_changed_since(shop, reader):
    shop.run(ALLOCATE, query("later", "headcount", "select * from headcount where people > 1"))
    [link, *_] = reader.explanations("spread", LARGEST)
    assert "“headcount” has changed since" in reader.text(link)
    assert "“costs” has" not in reader.text(link)
    shop.sql("update costs set amount = 1")
    assert "“costs” has changed since" in reader.text(link)
    shop.sql("drop table costs")
    assert "“costs” has been deleted" in (said := reader.text(link))
    assert "amount 100,000.00 Driver" in said
    assert "pool IT label Legal people 4" in said
    assert "no such row" in reader.text(link.replace("row=1", "row=99"))
    shop.sql("update spread set allocated = 0")
    assert "“spread” has changed since this link was made" in reader.text(link)
    assert reader.explanations("spread") == []


@pytest.mark.slow
def test_a_table_that_a_macro_made_is_not_taken_for_the_project_s(shop, reader):
    doubled = query("double", "costs", "select pool, amount * 2 as amount from costs")
    shop.run(wrapped(shop, [doubled, ALLOCATE], ["costs", "headcount"], ["spread"]))
    said = reader.text(reader.explanations("spread", LARGEST)[0])
    assert "pool IT amount 200,000.00 Its table existed in this form only inside the macro" in said
    assert "Find it in “headcount”" in said
