"""What the values of the steps' enumerations are called."""

from typing import Any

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
    "no_rows": _("No rows"),
    "some_rows": _("At least one row"),
    "allow": _("Allow"),
    "all": _("All of them"),
    "any": _("At least one"),
    "equals": _("equals"),
    "not_equals": _("does not equal"),
    "less_than": _("is less than"),
    "at_most": _("is at most"),
    "greater_than": _("is greater than"),
    "at_least": _("is at least"),
    "one_of": _("is one of"),
    "not_one_of": _("is none of"),
    "contains": _("contains"),
    "starts_with": _("starts with"),
    "is_blank": _("is blank"),
    "is_not_blank": _("is not blank"),
    "in_month": _("is in the month of"),
    "within": _("is within the dimension"),
    "add": _("plus"),
    "subtract": _("minus"),
    "multiply": _("multiplied by"),
    "divide": _("divided by"),
    "round": _("rounded to decimals"),
    "if_blank": _("or, if blank"),
    "month": _("first day of its month"),
    "quarter": _("first day of its quarter"),
    "year": _("its year"),
    "trim": _("without outer spaces"),
    "upper": _("in capitals"),
    "as_text": _("as text"),
    "sum": _("Sum"),
    "count": _("Count"),
    "count_distinct": _("Count of distinct values"),
    "average": _("Average"),
    "minimum": _("Minimum"),
    "maximum": _("Maximum"),
    "ascending": _("Ascending"),
    "descending": _("Descending"),
    "inner": _("Inner: rows that match"),
    "left": _("Left: all left rows"),
    "full": _("Full: all rows of both"),
    "anti": _("Anti: left rows with no match"),
    "cross": _("Cross: every pair of rows"),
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


def label_of(value: Any) -> str:
    key = str(getattr(value, "value", value))
    return str(LABELS.get(key, key))
