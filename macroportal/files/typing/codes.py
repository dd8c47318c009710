"""Telling codes, such as account 4010.10 or sort code 20-11-45, from numbers and dates."""

import re

from macroportal.files.cells.rows import shown
from macroportal.files.cells.spool import Cells, decode
from macroportal.files.typing.headings import names_amounts, names_codes, names_dates
from macroportal.files.typing.profiles import Profile
from macroportal.messages import Problem

_SIGNED_OR_BELOW_ONE = re.compile(r"[-(]|−|–|(?<![0-9])0[.,]".encode())
_ONE_PLACE = re.compile(rb"\.[0-9](?![0-9])")
_FINAL_ZEROS = re.compile(rb"(\d+\.\d?[1-9])00?")
_FIGURE_HEADING = re.compile(r"(value|valeur|rate|taux|quantit[yé]|qty|hours)$", re.IGNORECASE)
_THREE_PAIRS = re.compile(r"\d\d[-.]\d\d[-.]\d\d")
# Stop looking after this many distinct values: no chart of accounts is larger.
_MOST_CODES = 100_000


def refuse_merged_codes(cells: Cells, profile: Profile) -> None:
    """4010.1 and 4010.10 may be two codes, and would become one number."""
    is_figure = names_amounts(cells.name) or _FIGURE_HEADING.search(cells.name)
    if is_figure or not any(s.fractional for s in profile.formats(".")):
        return
    seen: set[bytes] = set()
    for chunk in cells.chunks():
        seen.update(chunk.replace(b" ", b"").split(b"\0"))
        if len(seen) > _MOST_CODES:
            break
    found = filter(None, map(_FINAL_ZEROS.fullmatch, seen))
    twins = {decode(match[0]): decode(match[1]) for match in found if match[1] in seen}
    if twins and not _shows_amounts(cells, profile):
        line, value = cells.first(lambda text: text.replace(" ", "") in twins) or (0, "")
        raise Problem(
            "Line %(line)s, column “%(column)s”: “%(value)s” and “%(other)s” may be two codes or "
            "the same number. Set the column's type (types) to string or to decimal.",
            line=line,
            column=cells.name,
            value=shown(value),
            other=twins[value.replace(" ", "")],
        )


def refuse_codes_as_dates(cells: Cells, has_order: bool) -> None:
    """Three pairs of digits are a date only under a date's name, or in an order that was set."""
    if names_dates(cells.name) or (has_order and not names_codes(cells.name)):
        return
    if not cells.first(lambda text: not _THREE_PAIRS.fullmatch(text.strip())):
        line, value = cells.first(bool) or (0, "")
        raise Problem(
            "Line %(line)s, column “%(column)s”: “%(value)s” may be a code or a date. "
            "Set the column's type (types) to string or to date.",
            line=line,
            column=cells.name,
            value=shown(value),
        )


def proves_point(cells: Cells, profile: Profile, delimiter: str | None) -> bool:
    """Whether the column's points are surely decimal, so that other columns can follow it."""
    if delimiter == "," or _shows_amounts(cells, profile):
        return True
    # Semicolons usually go with decimal commas.
    if delimiter == ";" or names_codes(cells.name):
        return False
    return not any(map(_ONE_PLACE.search, cells.chunks()))


def _shows_amounts(cells: Cells, profile: Profile) -> bool:
    return any(s.unit or s.thousands for s in profile.formats(".")) or any(
        map(_SIGNED_OR_BELOW_ONE.search, cells.chunks())
    )
