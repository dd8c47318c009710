"""Reading a column as dates, timestamps or times."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import lru_cache

from macroportal.files.cells.dates import (
    FIRST_SHORT_YEAR,
    ORDERS,
    ParsedDate,
    is_near_date,
    read_date,
)
from macroportal.files.cells.rows import Findings, shown
from macroportal.files.cells.spool import Cells, decode
from macroportal.files.options import DateOrder
from macroportal.files.typing.conversions import Conversion, cell_by_cell, require
from macroportal.files.typing.headings import names_amounts, names_codes, names_dates
from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import ScalarType

_ISO_TIMESTAMP = r"\d{4}-\d\d-\d\d[ T](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,6})?"
_ISO_TIMESTAMPS = re.compile(rf"\0*+(?:{_ISO_TIMESTAMP}(?:\0++|\Z))++".encode())
_COMPACT = re.compile(r"(19|20)\d\d[01]\d[0-3]\d0{0,2}|[0-3]?\d[0-3]\d(19|20)\d\d")
# What a program adds to 20250131 when it takes it for a number.
_NUMBER_MARKS = re.compile(r"E\+07$|\D", re.IGNORECASE)
_DAY_NUMBER = re.compile(r"([1-7][0-9]{4})([.,][0-9]+)?")
_DAY_AND_MONTH = re.compile(r"[0-3]?\d(0[1-9]|1[0-2])|(0?[1-9]|1[0-2])[0-3]\d")
_DAY_ZERO = date(1899, 12, 30)


@dataclass
class DateProfile:
    """How many cells each date order reads. Distinct cells are counted once in each chunk."""

    failures: Counter[DateOrder] = field(default_factory=Counter)
    sql_types: Counter[str] = field(default_factory=Counter)
    seen: int = 0
    non_dates: int = 0  # Neither dates nor mistyped dates.
    ordered: bool = False
    short_year: bool = False

    def likely_orders(self) -> list[DateOrder]:
        fewest = min(self.failures[order] for order in ORDERS)
        return [order for order in ORDERS if self.failures[order] == fewest]


@lru_cache(maxsize=20_000)
def _readings(text: str) -> tuple[ParsedDate | None, ...]:
    first = read_date(text, ORDERS[0])
    if first and not first.ordered:
        return (first,) * len(ORDERS)
    return first, *(read_date(text, order) for order in ORDERS[1:])


def _are_iso_timestamps(chunk: bytes) -> bool:
    """Timestamps seldom repeat, so the common form is checked without our parser."""
    if not _ISO_TIMESTAMPS.fullmatch(chunk):
        return False
    try:
        moments = list(map(datetime.fromisoformat, filter(None, chunk.decode().split("\0"))))
    except ValueError:
        return False
    return any(moment.time() != datetime.min.time() for moment in moments)


def are_compact_dates(cells: Cells) -> bool:
    """Whether half of a sample or more are like 20250131."""
    texts = cells.sample()
    compact = sum(bool(_COMPACT.fullmatch(_NUMBER_MARKS.sub("", text))) for text in texts)
    return 2 * compact >= len(texts) > 0


def profile_dates(cells: Cells) -> DateProfile:
    found = DateProfile()
    for chunk in cells.chunks():
        if _are_iso_timestamps(chunk):
            found.sql_types["timestamp"] += (count := chunk.count(b"\0") + 1)
            found.seen += count
            continue
        for text in filter(str.strip, set(decode(chunk).split("\0"))):
            readings = _readings(text) if len(text) < 100 else (None,) * len(ORDERS)
            found.seen += 1
            for order, reading in zip(ORDERS, readings, strict=True):
                if reading is None:
                    found.failures[order] += 1
            if moment := next(filter(None, readings), None):
                found.sql_types[moment.sql_type] += 1
                found.ordered |= moment.ordered
                found.short_year |= moment.short_year
            elif re.search(r"\d", text) and not is_near_date(text):
                found.non_dates += 1
    return found


def choose_order(
    cells: Cells, profile: DateProfile, elsewhere: DateOrder | None, findings: Findings
) -> DateOrder:
    """The column's date order. `elsewhere` is that of the other columns, or of earlier files."""
    orders = profile.likely_orders()
    if findings.settings.date_order or len(orders) == 1 or not profile.ordered:
        return findings.settings.date_order or orders[0]
    if profile.failures[orders[0]]:
        return elsewhere if elsewhere in orders else orders[0]
    differing = cells.first(lambda text: len({read_date(text, o) for o in orders}) > 1)
    if not differing:
        return orders[0]
    if elsewhere not in orders:
        raise Problem(
            "Every date in column “%(column)s” fits more than one order, such as “%(value)s” on "
            "line %(line)s. Set the date order (date_order) to one of these: %(orders)s.",
            column=cells.name,
            value=shown(differing[1]),
            line=differing[0],
            orders=", ".join(orders),
        )
    findings.notes.append(
        Message(
            "Column “%(column)s” was read in the date order of the other columns or of the "
            "earlier file, %(order)s.",
            column=cells.name,
            order=elsewhere,
        )
    )
    return elsewhere


def require_dates(cells: Cells, read: Callable[[str], object], expected: Message) -> None:
    """A day number is not read, since its file does not say whether day 1 is in 1900 or 1904."""
    bad = cells.first(lambda text: read(text) is None)
    if bad and (serial := _DAY_NUMBER.fullmatch(shown(bad[1]).strip())):
        raise Problem(
            "Line %(line)s, column “%(column)s”: “%(value)s” is not a date, but looks like a "
            "spreadsheet’s day number, probably for %(date)s. Format the column as dates in the "
            "spreadsheet and save the file again, or set the column's type to string (types).",
            line=bad[0],
            column=cells.name,
            value=serial[0],
            date=str(_DAY_ZERO + timedelta(days=int(serial[1]))),
        )
    if bad:
        require(cells, read, expected)


def refuse_day_numbers(cells: Cells) -> None:
    """Refuse a column headed "date" that holds only spreadsheet day numbers."""
    if names_dates(cells.name) and not cells.first(
        lambda text: not _DAY_NUMBER.fullmatch(shown(text).strip())
    ):
        require_dates(cells, lambda text: None, Message("a date"))


def warn_of_dates_as_numbers(cells: Cells, findings: Findings) -> None:
    """20250131 under a name that is no date's, or a day and a month, 3101, under one that is."""
    if names_codes(cells.name) or names_amounts(cells.name):
        return

    def may_be_date(text: str) -> bool:
        if names_dates(cells.name):
            return bool(_DAY_AND_MONTH.fullmatch(text))
        return bool(_COMPACT.fullmatch(text)) and any(_readings(text))

    if not cells.first(lambda text: not may_be_date(shown(text).strip())):
        line, value = cells.first(bool) or (0, "")
        findings.warnings.append(
            Message(
                "Column “%(column)s” was read as numbers, but each could be a date, or a day and "
                "a month, such as “%(value)s” on line %(line)s. Set its type (types): date for "
                "whole dates, string for codes or dates with no year, or integer.",
                column=cells.name,
                value=shown(value),
                line=line,
            )
        )


def date_conversion(
    cells: Cells, profile: DateProfile, order: DateOrder, findings: Findings
) -> Conversion:
    sql_type = max(sorted(profile.sql_types), key=profile.sql_types.__getitem__, default="date")
    if sql_type == "date" and "timestamp" in profile.sql_types:
        sql_type = "timestamp"
    fitting = {sql_type, "date"} if sql_type == "timestamp" else {sql_type}

    def read(text: str) -> str | None:
        moment = read_date(text, order)
        return moment.text if moment and moment.sql_type in fitting else None

    if profile.failures[order] or profile.sql_types.keys() - fitting:
        if sql_type == "time":
            expected = Message("a time of day")
        elif sql_type == "timestamptz":
            expected = Message("a date and time with a time zone")
        elif "timestamptz" in profile.sql_types:
            expected = Message("a date without a time zone")
        elif profile.ordered:
            expected = Message("a date in the order %(order)s", order=order)
        else:
            expected = Message("a date")
        require_dates(cells, read, expected)
    if profile.short_year:
        findings.notes.append(
            Message(
                "The two-digit years in column “%(column)s” were read as %(first)s to %(last)s.",
                column=cells.name,
                first=FIRST_SHORT_YEAR,
                last=FIRST_SHORT_YEAR + 99,
            )
        )
    convert = cell_by_cell(read)
    return Conversion(
        ScalarType.DATE,
        sql_type,
        lambda chunk: chunk if _ISO_TIMESTAMPS.fullmatch(chunk) else convert(chunk),
    )
