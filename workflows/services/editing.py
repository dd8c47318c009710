"""The editor's changes to a workflow's steps. Each returns a new document, and saves nothing."""

from collections.abc import Iterable, Mapping
from typing import Any

from macroportal.messages import Problem
from workflows.definition.document import Document
from workflows.definition.fields import Name
from workflows.definition.library import unused_name
from workflows.definition.step import Position, Step
from workflows.definition.validation import validate
from workflows.services.layout import Point, places


def connect(document: Document, before: str, name: str) -> Document:
    step = _step(document, name)
    return _with(document, name, after=_names([*step.after, _step(document, before).name]))


def disconnect(document: Document, before: str, name: str) -> Document:
    return _with(document, name, after=[n for n in _step(document, name).after if n != before])


def set_disabled(document: Document, name: str, disabled: bool) -> Document:
    return _with(document, name, disabled=disabled)


def delete(document: Document, name: str) -> Document:
    """The steps that waited for it now wait for what it waited for."""
    gone = _step(document, name)

    def bridged(step: Step) -> Step:
        after = _names(
            n for other in step.after for n in (gone.after if other == name else [other])
        )
        return _copy(step, after=after)

    return document.changed(steps=[bridged(step) for step in document.steps if step is not gone])


def duplicate(document: Document, name: str) -> Document:
    """The copy comes next in a list, and beside its original in a graph."""
    original, steps = _step(document, name), list(document.steps)
    free = unused_name(name, set(document.steps_by_name))
    copy = _copy(original, name=Name(free), position=None)
    steps.insert(steps.index(original) + 1, copy)
    return document.changed(steps=steps)


def reorder(document: Document, name: str, index: int) -> Document:
    moved = _step(document, name)
    steps = [step for step in document.steps if step is not moved]
    steps.insert(max(0, min(index, len(steps))), moved)
    return document.changed(steps=steps)


def shift(document: Document, name: str, by: int) -> Document:
    return reorder(document, name, document.steps.index(_step(document, name)) + by)


def placed(document: Document, moved: Mapping[str, Point]) -> Document:
    """Fixes the other steps where they are, or they would be laid out again around these."""
    found = places(document) | {_step(document, name).name: at for name, at in moved.items()}
    positions = {n: validate(Position, {"x": x, "y": y}) for n, (x, y) in found.items()}
    return document.changed(steps=[_copy(s, position=positions[s.name]) for s in document.steps])


def tidy(document: Document) -> Document:
    return document.changed(steps=[_copy(step, position=None) for step in document.steps])


def _step(document: Document, name: str) -> Step:
    if name not in document.steps_by_name:
        raise Problem("There is no step “%(name)s”.", name=name)
    return document.steps_by_name[name]


def _names(names: Iterable[str]) -> list[Name]:
    return [Name(name) for name in dict.fromkeys(names)]


def _with(document: Document, name: str, **changes: Any) -> Document:
    old = _step(document, name)
    return document.changed(steps=[_copy(s, **changes) if s is old else s for s in document.steps])


def _copy(step: Step, **changes: Any) -> Step:
    """Unchecked, so each change must already have its field's type."""
    return step.model_copy(update=changes)
