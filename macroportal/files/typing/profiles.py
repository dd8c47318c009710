"""What all the cells of a column look like."""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from macroportal.files.cells.kinds import CellKind, kind_of
from macroportal.files.cells.numbers import MARKS, NumberFormat, read_number
from macroportal.files.cells.spool import Cells, decode
from macroportal.files.options import DecimalMark

# Cells of another kind are errors up to this share of a column, and so is one among decimals.
STRAY_SHARE = 0.25
# Past this many texts a column is either text or refused, whatever the rest holds.
_ENOUGH_TEXTS = 10_000

# A cell's shape has 9 for each non-zero digit. Millions of numbers have a few hundred shapes.
_TO_SHAPE = bytes.maketrans(b"12345678", b"99999999")


class CellFormat(NamedTuple):
    """A shape's kind, and its number format under each decimal mark that parses it."""

    kind: CellKind
    formats: tuple[tuple[DecimalMark, NumberFormat], ...] = ()
    padded: bool = False


@dataclass
class Profile:
    kinds: Counter[CellKind] = field(default_factory=Counter)
    # Each one that was seen. The counts are partial.
    forms: Counter[CellFormat] = field(default_factory=Counter)

    def count(self, *kinds: CellKind) -> int:
        return sum(self.kinds[kind] for kind in kinds)

    @property
    def has_figures(self) -> bool:
        """Whether it has dates, or numbers that cannot be codes as whole ones can."""
        written = (number for form in self.forms for _, number in form.formats)
        return bool(self.count(CellKind.DATE)) or any(n.fractional or n.unit for n in written)

    def formats(self, mark: DecimalMark) -> set[NumberFormat]:
        return {s for form in self.forms for m, s in form.formats if m == mark}

    def main_kind(self) -> CellKind:
        """The kind of most cells, not counting blanks and placeholders, or else text."""
        filled = self.kinds.total() - self.count(CellKind.BLANK, CellKind.PLACEHOLDER)
        # One 007 among whole numbers makes them all codes. Among decimals it is an error.
        amounts = any(
            form.kind == CellKind.NUMBER and all(s.fractional for _, s in form.formats)
            for form in self.forms
        )
        if self.count(CellKind.CODE) and self.count(CellKind.NUMBER) and not amounts:
            return CellKind.CODE
        strays = max(STRAY_SHARE * filled, filled > 2 and amounts)
        for kind in (CellKind.NUMBER, CellKind.DATE, CellKind.BOOLEAN):
            if filled and filled - self.count(kind) <= strays:
                return kind
        return CellKind.TEXT


def profile(cells: Cells, *, may_be_text: bool) -> Profile:
    """Look at every cell, unless enough of them are text for the rest not to matter."""
    found = Profile()
    for chunk in cells.chunks():
        shapes = chunk.translate(_TO_SHAPE).split(b"\0")
        forms = {s: _cached_form(s) if len(s) < 50 else _form(s) for s in set(shapes)}
        kinds = {form.kind for form in forms.values()}
        # Counting is slow, and is only needed if kinds are mixed or a format is new.
        if len(kinds) == 1 and all(form in found.forms for form in forms.values()):
            found.kinds[kinds.pop()] += len(shapes)
        else:
            for shape, count in Counter(shapes).items():
                found.forms[forms[shape]] += count
                found.kinds[forms[shape].kind] += count
        if may_be_text and found.count(CellKind.TEXT) > _ENOUGH_TEXTS:
            break
    return found


def _form(shape: bytes) -> CellFormat:
    text = decode(shape)
    kind = kind_of(text)
    padded = text != text.strip()
    if kind not in (CellKind.NUMBER, CellKind.CODE):
        return CellFormat(kind, padded=padded)
    readings = ((mark, read_number(text, mark)) for mark in MARKS)
    return CellFormat(kind, tuple((mark, number[1]) for mark, number in readings if number), padded)


_cached_form = lru_cache(maxsize=50_000)(_form)
