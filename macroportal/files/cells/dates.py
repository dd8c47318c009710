"""Dates and times as people write them, in English and in French."""

import re
from dataclasses import dataclass
from datetime import date, time

from macroportal.files.cells.rows import NUMBER_CELL
from macroportal.files.options import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
FIRST_SHORT_YEAR = 1950

_MONTH_NAMES = (
    "january jan janvier janv",
    "february feb février fevrier févr fevr fév fev",
    "march mar mars",
    "april apr avril avr",
    "may mai",
    "june jun juin",
    "july jul juillet juil",
    "august aug août aout",
    "september sep sept septembre",
    "october oct octobre",
    "november nov novembre",
    "december dec décembre decembre déc",
)
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun|lun|mar|mer|jeu|ven|sam|dim)[a-z]*\.?,? )?"
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})0*)?)?"
    r" ?(?P<half>[ap]m)?"
)
_THEN_TIME = rf"(?:(?:t|,? +){_TIME} ?(?P<zone>z|utc|[-+]\d\d(?::?\d\d){{0,2}})?)?"
_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<s>[-/.])(?P<month>\d\d?)(?P=s)(?P<day>\d\d?)\.?" + _THEN_TIME,
        r"(?P<a>\d\d?)(?P<s>[-/.])(?P<b>\d\d?)(?P=s)(?P<c>\d{4})" + _THEN_TIME,
        r"(?P<a>\d\d?)/(?P<b>\d\d?)/(?P<c>\d\d)" + _THEN_TIME,
        r"(?P<a>\d\d)(?P<s>[-.])(?P<b>\d\d)(?P=s)(?P<c>\d\d)" + _THEN_TIME,
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?(?P<year>\d{{4}}|\d\d)" + _THEN_TIME,
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY},?[- ](?P<year>\d{{4}})" + _THEN_TIME,
        _TIME,
    )
]
_COMPACT = re.compile(NUMBER_CELL + r"?(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)", re.ASCII)
# No date fits both, since no month is 19 or 20.
_COMPACT_ORDERED = re.compile(
    NUMBER_CELL + r"?(?P<a>\d\d?)(?P<b>\d\d)(?P<c>(?:19|20)\d\d)", re.ASCII
)


@dataclass(frozen=True)
class ParsedDate:
    text: str  # In ISO form.
    sql_type: str
    ordered: bool = False  # Its value depends on the date order.
    short_year: bool = False


def _fields(text: str) -> dict[str, str] | None:
    text = " ".join(text.lower().split())
    for form in _FORMS:
        if match := form.fullmatch(text):
            return match.groupdict("")
    return None


def looks_like_date(text: str) -> bool:
    """Whether the text has the form of a date or a time, whatever its digits."""
    return len(text) < 80 and _fields(text) is not None


def is_near_date(text: str) -> bool:
    """Whether an invalid date looks like a typing mistake: 31/02/2025 does, 1234-56-78 not."""
    fields = _fields(text) or {}
    small = [fields[key] for key in ("day", "month", "a", "b") if fields.get(key, "").isdigit()]
    return bool(small) and all(int(number) <= 32 for number in small)


def read_date(text: str, order: DateOrder) -> ParsedDate | None:
    """Read a date, a time or both. Also 20250131 and 31012025, which look like numbers."""
    compact = _COMPACT_ORDERED.fullmatch(text.strip()) or _COMPACT.fullmatch(text.strip())
    if not (fields := compact.groupdict("") if compact else _fields(text)):
        return None
    if ordered := "a" in fields:
        names = {"d": "day", "m": "month", "y": "year"}
        fields |= {names[letter]: fields[key] for letter, key in zip(order, "abc", strict=True)}
        if len(fields["year"]) == 1:
            return None
    try:
        clock = _time(fields)
        if "year" not in fields:
            return ParsedDate(clock.isoformat(), "time")
        year, short = int(fields["year"]), len(fields["year"]) == 2
        if short:
            year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
        day = date(year, _MONTHS.get(fields["month"]) or int(fields["month"]), int(fields["day"]))
    except ValueError:
        return None
    if zone := fields.get("zone"):
        if not re.fullmatch(r"z|utc|[-+](0\d|1[0-5])(:?[0-5]\d)*", zone):
            return None
        return ParsedDate(f"{day} {clock} {zone}", "timestamptz", ordered, short)
    if clock == time.min:
        return ParsedDate(day.isoformat(), "date", ordered, short)
    return ParsedDate(f"{day} {clock}", "timestamp", ordered, short)


def _time(fields: dict[str, str]) -> time:
    if not fields.get("hour"):
        return time.min
    hour = int(fields["hour"])
    if fields["half"]:
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if fields["half"] == "pm" else 0)
    microsecond = int(fields["fraction"].ljust(6, "0"))
    return time(hour, int(fields["minute"]), int(fields["second"] or 0), microsecond)
