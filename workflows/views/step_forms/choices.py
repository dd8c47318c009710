"""What the values of the steps' enumerations are called."""

from typing import Any

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from macroportal.projects.forms import VALUE_TYPES

LABELS = {
    **VALUE_TYPES,
    "replace": _("Replace"),
    "append": _("Append"),
    "replace_matching": _("Replace the rows with this tag"),
    "continue": _("Go on"),
    "stop": _("Stop"),
    "fail": _("Fail"),
    "warn": _("Warn"),
    "standard": _("Standard"),
    "french": _("French"),
    "dmy": _("Day, month, year"),
    "mdy": _("Month, day, year"),
    "ymd": _("Year, month, day"),
    ".": _("Point"),
    ",": _("Comma"),
    " ": _("Space"),
    "'": _("Apostrophe"),
    ";": _("Semicolon"),
    "\t": _("Tab"),
    "": _("None"),
}


def label_of(value: Any, otherwise: str = "") -> str:
    key = str(getattr(value, "value", value))
    return str(LABELS.get(key) or otherwise or gettext(key.replace("_", " ").capitalize()))
