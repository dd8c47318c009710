"""What changed between two revisions, line by line in their YAML."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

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


def diff(old: Document | None, new: Document) -> list[Hunk]:
    before, after = _lines(old) if old else [], _lines(new)
    hunks = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes():
        lines: list[Line] = []
        for tag, old_start, old_end, start, end in group:
            if tag == "equal":
                lines += (Line("same", n + 1, after[n]) for n in range(start, end))
            else:
                lines += (Line("removed", n + 1, before[n]) for n in range(old_start, old_end))
                lines += (Line("added", n + 1, after[n]) for n in range(start, end))
        hunks.append(Hunk(_within(after, group[0][3]), lines))
    return hunks


def _lines(document: Document) -> list[str]:
    return to_yaml(document).removesuffix("\n").split("\n")


def _within(lines: list[str], index: int) -> str:
    openers = (n for n in range(index, -1, -1) if lines[n][:3].strip())
    opener = next(openers, index)
    return lines[opener] if opener < index else ""
