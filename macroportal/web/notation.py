"""Values as people type and read them."""

import re

from django.utils.translation import get_language
from django.utils.translation import gettext as _

from macroportal.warehouse.sql.values import DIMENSION, UNTYPED, ScalarType, Value


def is_french() -> bool:
    return (get_language() or "").startswith("fr")


def standard(text: str) -> str:
    """A number, date or boolean typed as the pages show it, rewritten as `Value.parse` reads it.

    Anything else comes back as it is, to be accepted or refused there: `1,5` in English is not 15.
    """
    if is_french():
        if found := re.fullmatch(r"(\d\d?)/(\d\d?)/(\d{4})", text):
            return f"{found[3]}-{found[2]:0>2}-{found[1]:0>2}"
        if re.fullmatch(r"[+-]?(\d+|\d{1,3}(\s\d{3})+)(,\d+)?", text):
            return "".join(text.split()).replace(",", ".")
    elif re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
        return text.replace(",", "")
    return {_("true"): "true", _("false"): "false"}.get(text.lower(), text)


def typed_value(kind: str, text: str, *, empty_is_null: bool = True) -> Value:
    """Parse text typed in the local notation. An empty string stays a string, not NULL."""
    if kind not in (ScalarType.STRING, DIMENSION, UNTYPED):
        text = standard(text.strip())
    given = None if empty_is_null and not text and kind != ScalarType.STRING else text
    return Value.from_json(given) if kind == UNTYPED else Value.parse(kind, given)
