from collections.abc import Hashable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from django import forms, template
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.urls import get_script_prefix, reverse
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from macroportal.messages import Message
from macroportal.web.errors import translated
from macroportal.web.notation import is_french

register = template.Library()


@register.simple_tag
@cache
def icon(name: str, css: str = "") -> SafeString:
    return format_html(
        '<svg class="icon {}" aria-hidden="true"><use href="{}#{}"/></svg>',
        css,
        static("vendor/tabler-icons/sprite.svg"),
        name,
    )


@register.simple_tag
def url(name: str, *arguments: object) -> str:
    """In place of Django's tag, which works each address out anew: a long list has hundreds."""
    return _address(get_script_prefix(), name, *map(str, arguments))


@lru_cache(maxsize=8192)
def _address(prefix: str, name: str, *arguments: str) -> str:
    return reverse(name, args=arguments)


@register.simple_tag
def repeated(name: str, /, **values: Hashable) -> SafeString:
    """A template that needs only these values, for a part that is shown time after time."""
    return _rendered(get_language(), get_script_prefix(), name, **values)


@lru_cache(maxsize=8192)
def _rendered(language: str, prefix: str, name: str, /, **values: Hashable) -> SafeString:
    return render_to_string(name, values)


@register.inclusion_tag("web/field.html")
def field(bound: forms.BoundField, css: str = "mb-3", hide_label: bool = False) -> dict[str, Any]:
    widget = bound.field.widget
    is_check = isinstance(widget, forms.CheckboxInput)
    is_group = isinstance(widget, forms.RadioSelect)
    if is_check or is_group:
        style = "form-check-input"
    else:
        style = "form-select" if isinstance(widget, forms.Select) else "form-control"
    classes = [style, widget.attrs.get("class", ""), "is-invalid" if bound.errors else ""]
    attrs: dict[str, Any] = {"class": " ".join(filter(None, classes))}
    return {
        "field": bound,
        "control": bound.subwidgets if is_group else bound.as_widget(attrs=attrs),
        "is_check": is_check,
        "is_group": is_group,
        "css": css,
        "hide_label": hide_label,
    }


@register.filter
def message(stored: Message | dict[str, Any] | None) -> str:
    """A `Message`, or its JSON, in the reader's language."""
    if not stored:
        return ""
    return translated(Message.from_json(stored) if isinstance(stored, dict) else stored)


@register.filter
def duration(length: timedelta | float | None) -> str:
    """A timedelta, or a number of seconds, in its two largest units."""
    if not isinstance(length, timedelta | int | float):
        return ""
    seconds = max(length.total_seconds() if isinstance(length, timedelta) else length, 0)
    if round(seconds * 1000) < 1000:
        return _("%(ms)s ms") % {"ms": round(seconds * 1000)}
    if round(seconds, 1) < 60:
        return _("%(s)s s") % {"s": formats.number_format(f"{seconds:.1f}")}
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return _("%(min)s min %(s)s s") % {"min": minutes, "s": f"{rest:02}"}
    return _("%(h)s h %(min)s min") % {"h": minutes // 60, "min": f"{minutes % 60:02}"}


@register.filter
def number(value: Any) -> str:
    """A number with the local marks and every one of its digits."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return "" if value is None else str(value)
    if isinstance(value, int) and abs(value) < 1000:
        return str(value)
    return f"{Decimal(str(value)):,f}".translate(_number_marks(get_language()))


@cache
def _number_marks(language: str) -> dict[int, str]:
    marks = {",": "THOUSAND_SEPARATOR", ".": "DECIMAL_SEPARATOR"}
    return {ord(mark): formats.get_format(name, language) for mark, name in marks.items()}


@register.filter
def local(value: Any) -> str:
    """Any value from a table or a variable. Integers are not grouped: many are years or codes."""
    if type(value) in (str, int):
        return str(value)
    if isinstance(value, bool):
        return _("true") if value else _("false")
    if isinstance(value, float | Decimal):
        return number(value)
    if isinstance(value, datetime):
        return f"{local(value.date())} {value.timetz().isoformat()}"
    if isinstance(value, date):
        # English readers differ on day and month order, so they get the ISO form.
        day_first = f"{value.day:02}/{value.month:02}/{value.year:04}"
        return day_first if is_french() else value.isoformat()
    return "" if value is None else str(value)


@register.filter
def moment(value: datetime | None) -> str:
    """When something happened, which `web.js` puts in the browser's time zone."""
    if not value:
        return ""
    here = timezone.localtime(value)
    text = f"{local(here.date())} {here:%H:%M %Z}"
    return format_html('<time datetime="{}" data-moment>{}</time>', here.isoformat(), text)


@register.filter
def section(path: str) -> str:
    """The tab that a path is under: `tables` for /projects/sales/tables/, `runs` for /runs/…."""
    segments = path.strip("/").split("/")
    return "".join(segments[2:3] if segments[0] == "projects" else segments[:1])
