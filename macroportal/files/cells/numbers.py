"""Numbers as people write them."""

import re
from decimal import Decimal
from typing import NamedTuple

from macroportal.files.cells.rows import NUMBER_CELL
from macroportal.files.options import DecimalMark

MARKS: tuple[DecimalMark, ...] = (".", ",")

_LOOKALIKES = str.maketrans("\u00a0\u202f\u2009’−–", "   '--")
_CURRENCY = r"[€$£¥₹]|EUR|USD|GBP|CHF|CAD"
_DECORATED = re.compile(
    rf"(?P<before>(?:(?:[-+(]|{_CURRENCY}) *){{0,3}})"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9])?)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<after>(?: *(?:[-)%]|{_CURRENCY})){{0,3}})"
)
# Excel's accounting format shows zero as a dash beside the currency.
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY}) *[-—]|[-—] *({_CURRENCY})")
_UNIT = re.compile(f"%|{_CURRENCY}")
_SIGNS = {("", ""): "", ("+", ""): "", ("-", ""): "-", ("", "-"): "-", ("(", ")"): "-"}
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{other}' ])(?:[0-9]{{3}}(?P=group))*"
        rf"[0-9]{{3}}|[1-9][0-9]?(?P<lakh>,)(?:[0-9]{{2}},)+[0-9]{{3}})"
        rf"(?:[{mark}](?P<fraction>[0-9]+))?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = re.compile(f"{NUMBER_CELL}?-?[0-9.,' \u00a0\u202f]*[0-9]")


class NumberFormat(NamedTuple):
    """How a number is written. Changing one non-zero digit for another never alters it."""

    thousands: str
    unit: str
    fractional: bool
    long: bool  # It may not fit a bigint.
    code: bool  # Reading it as a number would lose something: 007, 1E5, +33612345678.
    plain: bool  # PostgreSQL reads it once its thousands and decimal marks are fixed.
    native: bool  # It is a number cell of a workbook.


def read_number(text: str, mark: DecimalMark) -> tuple[str, NumberFormat] | None:
    """The number in PostgreSQL's notation, if the text is one with this decimal mark."""
    if len(text) > 1_000:
        return None
    if text.startswith(NUMBER_CELL):
        value = text[1:]
        return value, NumberFormat("", "", "." in value, len(value) > 18, False, True, True)
    bare = text.strip().translate(_LOOKALIKES)
    outer = _DECORATED.fullmatch(bare)
    if not outer and (zero := _ACCOUNTING_ZERO.fullmatch(bare)):
        return "0", NumberFormat("", zero[1] or zero[2], False, False, False, False, False)
    if not outer or not (inner := _DIGITS[mark].fullmatch(outer["digits"])):
        return None
    before, after = (_UNIT.sub("", outer[side]).replace(" ", "") for side in ("before", "after"))
    units = _UNIT.findall(outer["before"] + outer["after"])
    thousands = inner["group"] or inner["lakh"] or ""
    if (before, after) not in _SIGNS or len(units) > 1 or thousands == mark:
        return None
    whole, fraction = inner["whole"].replace(thousands, ""), inner["fraction"]
    exponent, unit = outer["exponent"] or "", "".join(units)
    value = _SIGNS[before, after] + (whole or "0") + (f".{fraction}" if fraction else "") + exponent
    if unit == "%":
        sign, digits, power = Decimal(value).as_tuple()
        value = str(Decimal((sign, digits, int(power) - 2)))
    # Zeros before a number make it a code, such as 01.10, unless it is written as only amounts are.
    is_amount = (
        unit
        or _SIGNS[before, after]
        or (fraction and (mark == "," or (len(fraction) == 2 and len(whole) > 4)))
    )
    return value, NumberFormat(
        thousands=thousands,
        unit=unit,
        fractional=bool(fraction or exponent or unit == "%"),
        long=len(whole) > 18,
        code=(len(whole) > 1 and whole[0] == "0" and not is_amount)
        or (not fraction and (exponent[1:].isdigit() or (before == "+" and len(whole) > 8)))
        or (unit.isalpha() and " " not in text.translate(_LOOKALIKES)),
        plain=bool(_PLAIN.fullmatch(text)) and bool(whole) and text == text.strip(),
        native=False,
    )


def is_number(text: str) -> bool:
    return any(read_number(text, mark) for mark in MARKS)


def as_integer(value: str) -> str | None:
    number = Decimal(value)
    return str(int(number)) if -(2**63) <= number < 2**63 and number == int(number) else None
