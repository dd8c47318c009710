"""Two people's random edits of one revision, saved in either order.

A document is reduced to facts, such as "the step that writes t2 has 3 retries". A step is known by
its target and a port by its memo, which no edit changes, so the facts owe nothing to the merge.
"""

from itertools import count, permutations
from random import Random

import pytest
from django.contrib.auth.models import User

from macroportal.messages import Invalid, Message
from macroportal.projects.services import set_member
from tests.fixtures import port, query
from workflows.definition.document import dump_step
from workflows.definition.merging import Clashing
from workflows.services import editing, history, merged_saving
from workflows.services.merged_saving import Edit


def facts(document):
    tags = {step.name: step.target for step in document.steps}
    found = {("description",): document.description}
    found |= {("variable", name): value for name, value in document.variables.items()}
    for step in document.steps:
        found |= {(key, step.target): getattr(step, key) for key in STEP_FIELDS}
        found |= {("edge", tags[before], step.target): True for before in step.after}
    for item in document.ports:
        found |= {(key, item.memo): getattr(item, key) for key in ("name", "required", "default")}
    for order in (list(tags.values()), [item.memo for item in document.ports]):
        found |= {
            ("before", a, b): order.index(a) < order.index(b) for a, b in permutations(order, 2)
        }
    return found


STEP_FIELDS = ("name", "query", "retries", "disabled")


def changes(before, after):
    """None stands for a fact that has gone."""
    old, new = facts(before), facts(after)

    def is_new(tag):
        return ("name", tag) not in old

    found = {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}
    # What is deleted has no place in the order. What is new asks only to follow the others.
    return {
        key: value
        for key, value in found.items()
        if key[0] != "before" or (value is not None and key in old) or (value and is_new(key[2]))
    }


class Author:
    """Each method is an edit, and returns the new document with its renames."""

    def __init__(self, random, document):
        self.random, self.document, self.numbers = random, document, count(10)

    def any_edit(self):
        kinds = [name for name in vars(Author) if name.startswith(("step_", "port_", "head_"))]
        while True:
            self.step = self.random.choice(self.document.steps)
            self.port = self.random.choice(self.document.ports)
            try:
                document, renames = getattr(self, self.random.choice(kinds))()
            except Invalid:
                continue
            if document != self.document:
                return document, renames

    def step_form(self):
        old = self.step.name
        typed = {
            # Now and then the name of another step, which its own author may have freed.
            "name": self.random.choice(["x", "y", "z"]),
            "query": f"select {self.random.randrange(3)}",
            "retries": self.random.randrange(3),
        }
        typed = dict(self.random.sample(sorted(typed.items()), self.random.randint(1, 2)))
        new = typed.get("name", old)
        steps = [
            dump_step(step)
            | {"after": [new if name == old else name for name in step.after]}
            | (typed if step is self.step else {})
            for step in self.document.steps
        ]
        return self.document.changed(steps=steps), {"steps": {old: new}}

    def step_add(self):
        after = [self.step.name] if self.document.is_macro else []
        name = self.random.choice(["x", "new", "other", "more"])
        steps = list(self.document.steps)
        added = query(name, f"t{next(self.numbers)}", "select 1", after=after)
        steps.insert(steps.index(self.step) + 1, added)
        return self.document.changed(steps=steps), {}

    def step_delete(self):
        return editing.delete(self.document, self.step.name), {}

    def step_disable(self):
        return editing.set_disabled(self.document, self.step.name, True), {}

    def step_edge(self):
        other = self.random.choice(self.document.steps).name
        change = editing.disconnect if other in self.step.after else editing.connect
        return change(self.document, other, self.step.name), {}

    def step_reorder(self):
        return editing.reorder(self.document, self.step.name, self.random.randrange(5)), {}

    def port_form(self):
        typed = self.random.choice(
            [
                {"name": "p"},
                {"name": "q"},
                {"required": False},
                {"default": self.random.choice("ab")},
            ]
        )
        ports = [dict(p) | (typed if p is self.port else {}) for p in self.document.ports]
        renames = {self.port.name: typed.get("name", self.port.name)}
        return self.document.changed(ports=ports), {"ports": renames}

    def port_list(self):
        ports = [p for p in self.document.ports if p is not self.port or self.random.random() < 0.5]
        if self.random.random() < 0.5:
            number = next(self.numbers)
            ports.append(port(f"p{number}", "input", "scalar", memo=f"m{number}"))
        else:
            self.random.shuffle(ports)
        return self.document.changed(ports=ports), {}

    def head_variable(self):
        variables = self.document.variables | {self.random.choice("uvw"): self.random.randrange(3)}
        variables.pop(self.random.choice("uv----"), None)
        return self.document.changed(variables=variables), {}

    def head_description(self):
        return self.document.changed(description=self.random.choice("ab")), {}


def first_document(random):
    kind = random.choice(["standard", "macro", "macro"])
    steps = [query(f"s{n}", f"t{n}", "select 1") for n in range(5)]
    for n, step in enumerate(steps if kind == "macro" else ()):
        step["after"] = [f"s{before}" for before in range(n) if random.random() < 0.4]
    ports = [port(f"p{n}", "input", "scalar", memo=f"m{n}") for n in range(3)]
    return {"type": kind, "steps": steps, "ports": ports, "variables": {"u": 1, "v": 1}}


def subjects(changed):
    """The steps, ports and variables that these changes concern."""
    return {part for key in changed for part in key[1:] or key}


def check_holds(changed, document, exempt=()):
    now = facts(document)
    for key, value in changed.items():
        is_moot = key[0] == "before" and key not in now
        assert is_moot or key in exempt or now.get(key) == value, key


def check_is_fair(refusal, changed, so_far):
    if isinstance(refusal, Clashing):
        assert subjects(changed) & subjects(so_far)
    else:
        assert "cycle" in str(refusal) or "used twice" in str(refusal)


def save_all(shop, name, first, edits):
    """Returns how many were refused."""
    workflow = shop.put(first | {"name": name})
    opened = merged_saving.opened(workflow, 1)
    accepted = {user: {} for user, *_ in edits}
    so_far, refused = {}, 0
    for user, document, renames in edits:
        edit = Edit(opened, document.changed(name=name), renames)
        changed, before = changes(opened.document, edit.document), workflow.document
        try:
            workflow = history.change_steps(user, workflow, edit, Message("An edit"))
        except (Clashing, Invalid) as refusal:
            refused += 1
            workflow.refresh_from_db()
            assert workflow.document == before
            check_is_fair(refusal, changed, so_far)
            continue
        accepted[user] |= changed
        for each in (so_far, changed):
            check_holds(each, workflow.document)
        so_far |= changed
        unasked = changes(opened.document, workflow.document).keys() - so_far.keys()
        assert all(key[0] == "before" and key not in facts(opened.document) for key in unasked)

    (undoer, undone), (_, kept) = accepted.items()
    # No one has chosen the place of a step that comes back among those that moved meanwhile.
    places = {key for key in kept if key[0] == "before"} - facts(workflow.document).keys()
    while history.next_change(undoer, workflow, redo=False):
        workflow = history.take_back(undoer, workflow, redo=False).workflow
        check_holds(kept, workflow.document, exempt=undone.keys() | places)
    return refused


@pytest.mark.parametrize(
    "seeds", [range(3), pytest.param(range(3, 30), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_each_edit_is_in_the_result_or_was_refused_to_its_author(empty_shop, seeds):
    shop, olga = empty_shop, User.objects.create_user("olga")
    set_member(shop.user, shop.project, olga.username, "editor")
    refused = 0
    for seed in seeds:
        random = Random(seed)
        first = first_document(random)
        author = Author(random, shop.put(first | {"name": f"first {seed}"}).document)
        mine, theirs = (
            [(user, *author.any_edit()) for _ in range(3)] for user in (shop.user, olga)
        )
        refused += save_all(shop, f"mine first {seed}", first, mine + theirs)
        refused += save_all(shop, f"theirs first {seed}", first, theirs + mine)
    assert 0 < refused < len(seeds) * 12 / 3
