"""What changed between two revisions, line by line in their YAML."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from workflows.definition.bundle import Bundle
from workflows.definition.document import Document
from workflows.services.transfer import to_yaml


@dataclass(frozen=True)
class Line:
    change: Literal["same", "removed", "added"]
    number: int
    text: str


@dataclass(frozen=True)
class Hunk:
    # The line that opens the step or the port in which the hunk starts.
    within: str
    lines: list[Line]


@dataclass(frozen=True)
class MacroChanges:
    name: str
    # Whether it is one that the shared macro calls.
    is_called: bool
    hunks: list[Hunk]


def diff_of_bundles(old: Bundle, new: Bundle) -> list[MacroChanges]:
    before, after = ({one.document.name: one.document for one in b.called} for b in (old, new))
    own = new.macro.document
    found = [MacroChanges(own.name, False, diff(old.macro.document, own))]
    found += (
        MacroChanges(name, True, diff(before.get(name), after.get(name)))
        for name in sorted({*before, *after})
    )
    return [macro for macro in found if macro.hunks]


def diff(old: Document | None, new: Document | None) -> list[Hunk]:
    before, after = _lines(old), _lines(new)
    hunks = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes():
        lines: list[Line] = []
        for tag, old_start, old_end, start, end in group:
            if tag == "equal":
                lines += (Line("same", n + 1, after[n]) for n in range(start, end))
            else:
                lines += (Line("removed", n + 1, before[n]) for n in range(old_start, old_end))
                lines += (Line("added", n + 1, after[n]) for n in range(start, end))
        hunks.append(Hunk(_within(after, group[0][3]) if after else "", lines))
    return hunks


def _lines(document: Document | None) -> list[str]:
    return to_yaml(document).removesuffix("\n").split("\n") if document else []


def _within(lines: list[str], index: int) -> str:
    openers = (n for n in range(index, -1, -1) if lines[n][:3].strip())
    opener = next(openers, index)
    return lines[opener] if opener < index else ""
