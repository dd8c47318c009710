"""What all the cells of a column look like."""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from macroportal.files.kinds import Kind, kind_of
from macroportal.files.numbers import MARKS, Spelling, read_number
from macroportal.files.options import DecimalMark
from macroportal.files.spool import Cells, decode

# Up to this share of a column, cells of another kind are mistakes to report; past it, it is text.
STRAY_SHARE = 0.2

# A cell's shape has 9 for each non-zero digit. Millions of numbers have a few hundred shapes.
_TO_SHAPE = bytes.maketrans(b"12345678", b"99999999")


@dataclass(frozen=True)
class Form:
    """What a shape tells: its kind, and its spelling under each decimal mark that reads it."""

    kind: Kind
    spellings: tuple[tuple[DecimalMark, Spelling], ...] = ()
    padded: bool = False


@dataclass
class Profile:
    forms: Counter[Form] = field(default_factory=Counter)

    def count(self, *kinds: Kind) -> int:
        return sum(count for form, count in self.forms.items() if form.kind in kinds)

    def spellings(self, mark: DecimalMark) -> set[Spelling]:
        return {s for form in self.forms for m, s in form.spellings if m == mark}

    def prevailing(self) -> Kind:
        """The kind of nearly every cell that says something, or else text."""
        telling = self.forms.total() - self.count(Kind.BLANK, Kind.PLACEHOLDER)
        # One 007 makes codes of whole numbers, but among amounts it is a mistake.
        amounts = any(
            form.kind == Kind.NUMBER and all(s.fractional for _, s in form.spellings)
            for form in self.forms
        )
        if self.count(Kind.CODE) and self.count(Kind.NUMBER) and not amounts:
            return Kind.CODE
        for kind in (Kind.NUMBER, Kind.DATE, Kind.BOOLEAN):
            if telling and telling - self.count(kind) <= STRAY_SHARE * telling:
                return kind
        return Kind.TEXT


def profile(cells: Cells, *, may_be_text: bool) -> Profile:
    """Look at every cell, unless enough of them have already shown the column to be text."""
    found = Profile()
    pending: Counter[bytes] = Counter()
    for index, chunk in enumerate(cells.chunks()):
        pending.update(chunk.translate(_TO_SHAPE).split(b"\0"))
        if index % 32 == 0 or len(pending) > 10_000 or len(chunk) > 100_000:
            _tally(pending, found)
            if may_be_text and found.count(Kind.TEXT) > STRAY_SHARE * cells.spool.rows:
                break
    _tally(pending, found)
    return found


def _tally(pending: Counter[bytes], found: Profile) -> None:
    for shape, count in pending.items():
        found.forms[(_remembered_form if len(shape) < 50 else _form)(shape)] += count
    pending.clear()


def _form(shape: bytes) -> Form:
    text = decode(shape)
    kind = kind_of(text)
    padded = text != text.strip()
    if kind not in (Kind.NUMBER, Kind.CODE):
        return Form(kind, padded=padded)
    readings = ((mark, read_number(text, mark)) for mark in MARKS)
    return Form(kind, tuple((mark, number[1]) for mark, number in readings if number), padded)


_remembered_form = lru_cache(maxsize=50_000)(_form)
