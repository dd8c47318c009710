"""Values as people type and read them. Every form and the grid go through here.

What is stored, and what the API takes and gives, is in standard notation: 1000.5, 2026-01-31, true.
"""

import json
import re
from contextlib import suppress

from django.utils.translation import get_language
from django.utils.translation import gettext as _

from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import DIMENSION, TIMESTAMP, UNTYPED, ScalarType, Value

# The field or parameter in which a page says what language it was shown in.
NOTATION = "notation"

_TEXTS = (ScalarType.STRING, DIMENSION, UNTYPED)
_TIME = r"([ T]\d\d?:\d\d.*)?"


def is_french() -> bool:
    return (get_language() or "").startswith("fr")


def standard(text: str) -> str:
    """A number, date or boolean typed as the pages show it, rewritten as `Value.parse` reads it.

    Anything else comes back as it is, to be accepted or refused there: `1,5` in English is not 15.
    """
    if is_french():
        if found := re.fullmatch(rf"(\d\d?)/(\d\d?)/(\d{{4}}){_TIME}", text):
            return f"{found[3]}-{found[2]:0>2}-{found[1]:0>2}{found[4] or ''}"
        if re.fullmatch(r"[+-]?(\d+|[1-9]\d{0,2}(\s\d{3})+)(,\d+)?", text):
            return "".join(text.split()).replace(",", ".")
    elif re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
        return text.replace(",", "")
    return {_("true"): "true", _("false"): "false"}.get(text.lower(), text)


def typed_value(kind: str, text: str, *, empty_is_null: bool = True) -> Value:
    """Read what was typed as a value of this type. An empty string stays a string, not NULL."""
    if kind not in _TEXTS:
        text = text.strip()
    if empty_is_null and not text and kind != ScalarType.STRING:
        return Value.from_json(None) if kind == UNTYPED else Value.parse(kind, None)
    if kind != UNTYPED:
        return Value.parse(kind, typed_text(kind, text))
    if _needs_type(text):
        raise Problem(
            "“%(value)s” may be text or a value of another type. Choose its type.", value=text[:200]
        )
    return Value.from_json(text)


def typed_text(kind: str, text: str) -> str:
    """What was typed for this type, in standard notation."""
    if kind in _TEXTS:
        return text
    text = text.strip()
    if kind in (ScalarType.INTEGER, ScalarType.DECIMAL):
        check_marks(text)
    rewritten = standard(text)
    if not _fits(kind, rewritten):
        raise Problem("“%(value)s” is not %(expected)s.", value=text[:200], expected=_example(kind))
    return rewritten


def check_marks(text: str) -> None:
    if _has_unclear_point(text):
        raise Problem(
            "In “%(value)s” the point may mark decimals or thousands. Write %(decimal)s or "
            "%(whole)s.",
            value=text,
            decimal=text.replace(".", ","),
            whole=text.replace(".", ""),
        )


def shown_value(value: Value | None) -> str:
    """What `typed_value` reads back as this value. NULL is empty."""
    return shown_text(value.type_name or UNTYPED, value.text or "") if value else ""


def shown_text(kind: str, text: str) -> str:
    """Standard notation in the reader's. Text that does not fit the type comes back as it is."""
    if kind in _TEXTS or not is_french() or not _fits(kind, text):
        return text
    if kind == ScalarType.BOOLEAN:
        return _("true") if text.strip().lower() == "true" else _("false")
    if kind in (ScalarType.DATE, TIMESTAMP):
        return re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", text, count=1)
    return Value.parse(kind, text).label.replace(".", ",")


def shown_alone(value: Value) -> str:
    """For a line with no choice of type beside it. Text that could be mistaken is in quotes."""
    if value.text is None:
        return "NULL"
    text, kind = shown_value(value), value.type_name or UNTYPED
    is_plain = text == text.strip() and text.isprintable() and text != "NULL" and text[:1] != '"'
    if kind in _TEXTS and (not is_plain or (kind == UNTYPED and (not text or _needs_type(text)))):
        return json.dumps(text, ensure_ascii=False)
    return text


def typed_alone(text: str, usual: Value | None) -> Value:
    """Read what `shown_alone` writes, for a variable that would otherwise have this value."""
    kind = (usual and usual.type_name) or UNTYPED
    if text == "NULL":
        return Value.from_json(None).in_place_of(usual)
    if kind in _TEXTS and re.fullmatch(r'".*"', text):
        with suppress(json.JSONDecodeError):
            return Value.from_json(json.loads(text)).in_place_of(usual)
    if kind != UNTYPED or not _needs_type(text):
        return typed_value(kind, text)
    # JSON has no dates, so a variable that holds 2026-01-31 often has no type.
    for like in (ScalarType.DATE, ScalarType.BOOLEAN, ScalarType.DECIMAL):
        if usual and _fits(like, usual.label) and not usual.label.isdecimal():
            return Value(UNTYPED, typed_text(like, text))
    raise Problem(
        'The variable has no type, so “%(value)s” is unclear. Write "%(value)s" with its quotes '
        "for that text, or give the variable a type in the workflow.",
        value=text[:200],
    )


def _needs_type(text: str) -> bool:
    """Whether it would be stored one way as text, and another way as a number, date or boolean."""
    text = text.strip()
    return standard(text).lower() != text.lower() or _has_unclear_point(text)


def _has_unclear_point(text: str) -> bool:
    return is_french() and bool(re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", text))


def _fits(kind: str, text: str) -> bool:
    if kind == TIMESTAMP:
        day = re.fullmatch(rf"(.{{10}}){_TIME}", text)
        return day is not None and _fits(ScalarType.DATE, day[1])
    with suppress(Problem):
        return bool(Value.parse(kind, text))
    return False


def _example(kind: str) -> Message:
    match kind:
        case ScalarType.INTEGER:
            return Message("an integer, such as 12")
        case ScalarType.DECIMAL:
            return Message("a decimal, such as %(example)s", example=shown_text(kind, "12.5"))
        case ScalarType.BOOLEAN:
            return Message("a boolean: %(yes)s or %(no)s", yes=_("true"), no=_("false"))
    return Message("a date, such as %(example)s", example=shown_text(kind, "2026-01-31"))
