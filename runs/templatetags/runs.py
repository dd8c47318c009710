import json
import re
from decimal import Decimal

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator

from macroportal.web.templatetags.web import local
from runs.models import State

register = template.Library()

CELL_CHARACTERS = 300


@register.filter
def badge(state: str) -> SafeString:
    return format_html('<span class="state state-{}">{}</span>', str(state), State(state).label)


@register.filter
def shown(value: object) -> str:
    """A value from a record, with NULL and empty text told apart."""
    if value is None or value == "":
        return mark_safe(f'<span class="null">{"NULL" if value is None else "“”"}</span>')
    is_json = isinstance(value, dict | list)
    return json.dumps(value, ensure_ascii=False) if is_json else local(value)


@register.filter
def cell(value: object) -> SafeString:
    # A record keeps a decimal as its text.
    is_number = type(value) in (int, Decimal) or re.fullmatch(r"-?\d+\.\d+", str(value))
    text = shown(value)
    if len(text) > CELL_CHARACTERS:
        text = Truncator(text).chars(CELL_CHARACTERS)
    return format_html('<td class="num">{}</td>' if is_number else "<td>{}</td>", text)
