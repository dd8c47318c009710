import json
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from macroportal.warehouse.browsing.cells import read_cell
from macroportal.web.templatetags.web import local
from runs.models import State

register = template.Library()

CELL_CHARACTERS = 300


@register.filter
def badge(state: str) -> SafeString:
    return _badge(State(state), get_language())


@cache
def _badge(state: State, language: str) -> SafeString:
    return format_html('<span class="state state-{}">{}</span>', state.value, state.label)


@register.filter
def turn_of(number: int, total: int | None) -> str:
    """A loop that repeats until a condition holds has no total before its end."""
    shown = {"turn": local(number), "total": local(total)}
    return (_("Turn %(turn)s of %(total)s") if total else _("Turn %(turn)s")) % shown


@register.filter
def typed(pairs: Iterable[Any], types: Mapping[str, str] | None) -> list[tuple[str, object]]:
    """A record's names and values, each value as the table grid would have read it."""
    return [(name, _read((types or {}).get(name), value)) for name, value in pairs]


@register.filter
def typed_rows(sample: Mapping[str, Any], types: Mapping[str, str] | None) -> list[list[object]]:
    kinds = [(types or {}).get(name) for name in sample["columns"]]
    return [list(map(_read, kinds, row)) for row in sample["rows"]]


def _read(sql_type: str | None, value: object) -> object:
    return read_cell(sql_type, str(value)) if sql_type and type(value) in (str, int) else value


@register.filter
def shown(value: object) -> str:
    """A value from a record, with NULL and empty text told apart."""
    if value is None or value == "":
        return mark_safe(f'<span class="null">{"NULL" if value is None else "“”"}</span>')
    is_json = isinstance(value, dict | list)
    return json.dumps(value, ensure_ascii=False) if is_json else local(value)


@register.filter
def cell(value: object) -> SafeString:
    # A decimal whose type was not recorded is still its text.
    is_number = type(value) in (int, float, Decimal) or re.fullmatch(r"-?\d+\.\d+", str(value))
    text = shown(value)
    if len(text) > CELL_CHARACTERS:
        text = Truncator(text).chars(CELL_CHARACTERS)
    return format_html('<td class="num">{}</td>' if is_number else "<td>{}</td>", text)
