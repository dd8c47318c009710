"""Distinguishing codes, such as account 4010.10, from decimals."""

import re
from decimal import Decimal

from macroportal.files.cells.numbers import read_number
from macroportal.files.cells.rows import shown
from macroportal.files.cells.spool import Cells, decode
from macroportal.files.options import DecimalMark
from macroportal.files.typing.profiles import Profile
from macroportal.messages import Problem

_NUMBERED = (
    r"(gl|g l|sub|sous)? ?(account|acct|acc|compte|cpte?)|\w*konto|p[eé]riode?|section"
    r"|chapter|chapitre|cost cent(er|re)|wbs|version|rubrique|poste|pos|item"
)
# Matches the whole name, since "Account balance" and "Current period" hold amounts.
_CODE_HEADING = re.compile(
    rf"{_NUMBERED}|(.* )?(code|id|no|nr|number|ref)|(code|n|no|num[eé]ro) .*"
)
_SIGNED_OR_BELOW_ONE = re.compile(r"[-(]|−|–|(?<![0-9])0[.,]".encode())
_ONE_PLACE = re.compile(rb"\.[0-9](?![0-9])")
# Stop looking after this many distinct values: no chart of accounts is larger.
_MOST_CODES = 100_000


def refuse_merged_codes(cells: Cells, profile: Profile, mark: DecimalMark) -> None:
    """Under a code's heading, 4010.1 and 4010.10 may be two codes, and would become one number."""
    if not _has_code_heading(cells) or not any(s.fractional for s in profile.formats(mark)):
        return
    if (equal := _equal_codes(cells, mark)) and not _shows_amounts(cells, profile, mark):
        line, value, other = equal
        raise Problem(
            "Line %(line)s, column “%(column)s”: “%(value)s” and “%(other)s” may be two codes or "
            "the same number. Set the column's type (types) to string or to decimal.",
            line=line,
            column=cells.name,
            value=shown(value),
            other=shown(other),
        )


def _equal_codes(cells: Cells, mark: DecimalMark) -> tuple[int, str, str] | None:
    """The line and text of a fraction, and an earlier one that only differs by final zeros."""
    seen: set[bytes] = set()
    first: dict[Decimal, tuple[str, str]] = {}
    for lines, chunk in cells.spool.chunks(cells.position):
        if seen.issuperset(column := chunk.split(b"\0")):
            continue
        for cell in dict.fromkeys(cell for cell in column if cell not in seen):
            if (number := read_number(text := decode(cell), mark)) and number[1].fractional:
                digits, other = first.setdefault(Decimal(number[0]), (number[0], text))
                if digits != number[0]:
                    return lines[column.index(cell)], text, other
        seen.update(column)
        if len(seen) > _MOST_CODES:
            break
    return None


def proves_point(cells: Cells, profile: Profile, delimiter: str | None) -> bool:
    """Whether the column's points are surely decimal, so that other columns can follow it."""
    if delimiter == "," or _shows_amounts(cells, profile, "."):
        return True
    # Semicolons usually go with decimal commas.
    if delimiter == ";" or _has_code_heading(cells):
        return False
    return not any(map(_ONE_PLACE.search, cells.chunks()))


def _has_code_heading(cells: Cells) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cells.name).lower())
    return bool(_CODE_HEADING.fullmatch(" ".join(words)))


def _shows_amounts(cells: Cells, profile: Profile, mark: DecimalMark) -> bool:
    return any(s.unit or s.thousands for s in profile.formats(mark)) or any(
        map(_SIGNED_OR_BELOW_ONE.search, cells.chunks())
    )
