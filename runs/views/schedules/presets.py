"""The usual schedules in plain words, and the cron expression of each."""

import re
from typing import Any

from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext_lazy as _

CUSTOM = "cron"
# For each preset: its label, its cron expression and its description.
PRESETS = {
    "day": (_("Every day"), "{minute} {hour} * * *", _("Every day at %(time)s")),
    "workdays": (
        _("Monday to Friday"),
        "{minute} {hour} * * 1-5",
        _("Monday to Friday at %(time)s"),
    ),
    "week": (_("Every week"), "{minute} {hour} * * {weekday}", _("Every %(weekday)s at %(time)s")),
    "month": (
        _("Every month"),
        "{minute} {hour} {day} * *",
        _("On day %(day)s of each month at %(time)s"),
    ),
    "month_end": (
        _("On the last day of each month"),
        "{minute} {hour} L * *",
        _("On the last day of each month at %(time)s"),
    ),
    "last_workday": (
        _("On the last weekday of each month"),
        "{minute} {hour} LW * *",
        _("On the last weekday of each month at %(time)s"),
    ),
    "hour": (_("Every hour"), "0 * * * *", _("Every hour, on the hour")),
}
# Numbered as in cron, from Monday.
DAY_NAMES = {str(number + 1): name for number, name in WEEKDAYS.items()}
# Later days need a cron expression, since some months do not have them.
LAST_DAY = 28

_PARTS = {
    "minute": r"(?P<minute>\d\d?)",
    "hour": r"(?P<hour>\d\d?)",
    "weekday": r"(?P<weekday>[1-7])",
    "day": r"(?P<day>1?\d|2[0-8])",
}


def expression(answer: dict[str, Any]) -> str:
    """The cron expression for a preset. A `KeyError` names a field that is missing."""
    if answer["repeat"] == CUSTOM:
        return str(answer["cron"])
    template = PRESETS[answer["repeat"]][1]
    if "{hour}" in template:
        answer = answer | {"minute": answer["time"].minute, "hour": answer["time"].hour}
    return template.format_map(answer)


def fields_of(cron: str) -> dict[str, str]:
    """The form's values for an expression."""
    for name, (_label, template, _reading) in PRESETS.items():
        if found := re.fullmatch(template.replace("*", r"\*").format_map(_PARTS), cron):
            parts = found.groupdict()
            if "hour" in parts:
                parts["time"] = f"{parts['hour']:0>2}:{parts['minute']:0>2}"
            return {"repeat": name, "cron": cron, **parts}
    return {"repeat": CUSTOM, "cron": cron}


def as_the_form_writes(cron: str) -> str:
    """`00 06 * * *` opens as a preset, and comes back from the form as `0 6 * * *`."""
    values = fields_of(" ".join(cron.split()))
    if values["repeat"] == CUSTOM:
        return values["cron"]
    numbers = {name: int(values[name]) for name in _PARTS if name in values}
    return PRESETS[values["repeat"]][1].format_map(numbers)


def in_words(cron: str) -> str:
    """The expression in words, or "" if it matches no preset."""
    values = fields_of(cron)
    if values["repeat"] == CUSTOM:
        return ""
    weekday = DAY_NAMES.get(values.get("weekday", ""))
    return PRESETS[values["repeat"]][2] % {**values, "weekday": weekday}
