"""Following steps, ports and tests to a later revision, whatever they are called there."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

from workflows.definition.document import Document
from workflows.definition.macro_tests import MacroTest
from workflows.definition.ports import Port
from workflows.definition.step import Step

Part: TypeAlias = Literal["ports", "steps", "tests"]
PARTS: tuple[Part, ...] = ("ports", "steps", "tests")
Item: TypeAlias = Port | Step | MacroTest
# What one save renamed, such as `{"ports": {"year": "fiscal_year"}}`.
Renames: TypeAlias = dict[Part, dict[str, str]]


def followed(document: Document, part: Part, saves: Iterable[Renames]) -> dict[str, str]:
    """Each one's name after these saves. One whose name went to another is left out."""
    found = {str(item.name): str(item.name) for item in getattr(document, part)}
    for save in saves:
        new = save.get(part, {})
        taken = set(new.values()) - new.keys()
        found = {first: new.get(name, name) for first, name in found.items() if name not in taken}
    return found


def reversed_renames(renames: Renames) -> Renames:
    return {part: {new: old for old, new in names.items()} for part, names in renames.items()}


def evident_renames(old: Document, new: Document) -> Renames:
    """For a document that is saved whole: what has another name in the same place, and no more."""
    found = {part: _renamed(getattr(old, part), getattr(new, part)) for part in PARTS}
    return {part: names for part, names in found.items() if names}


def _renamed(old: Sequence[Item], new: Sequence[Item]) -> dict[str, str]:
    kept = {item.name for item in old} & {item.name for item in new}
    return {
        str(before.name): str(after.name)
        for before, after in zip(old, new, strict=False)
        if kept.isdisjoint((before.name, after.name)) and _content(before) == _content(after)
    }


def _content(item: Item) -> dict[str, Any]:
    return item.model_dump(exclude={"name", "after", "position"})
