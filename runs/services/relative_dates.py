"""A schedule's variables that follow the due time, such as the first day of the month before."""

import re
from calendar import monthrange
from collections.abc import Mapping
from datetime import date, datetime, timedelta

from macroportal.messages import Invalid, LabelledEnum, Message, translatable
from macroportal.warehouse.sql.values import ScalarType, Value
from runs.services.cron import day_due

KEY = "relative"


class RelativeDate(LabelledEnum):
    DUE_DATE = "due_date", translatable("The day it is due")
    PREVIOUS_DAY = "previous_day", translatable("The day before")
    MONTH_START = "month_start", translatable("First day of that month")
    MONTH_END = "month_end", translatable("Last day of that month")
    PREVIOUS_MONTH_START = "previous_month_start", translatable("First day of the month before")
    PREVIOUS_MONTH_END = "previous_month_end", translatable("Last day of the month before")

    def on(self, day: date) -> date:
        previous_month_end = day.replace(day=1) - timedelta(days=1)
        return {
            RelativeDate.DUE_DATE: day,
            RelativeDate.PREVIOUS_DAY: day - timedelta(days=1),
            RelativeDate.MONTH_START: day.replace(day=1),
            RelativeDate.MONTH_END: day.replace(day=monthrange(day.year, day.month)[1]),
            RelativeDate.PREVIOUS_MONTH_START: previous_month_end.replace(day=1),
            RelativeDate.PREVIOUS_MONTH_END: previous_month_end,
        }[self]

    def to_json(self) -> dict[str, str]:
        return {KEY: self.value}


def among(variables: Mapping[str, object]) -> dict[str, RelativeDate]:
    """Those of a schedule's variables that are written as `{"relative": …}`."""
    found = {}
    for name, value in variables.items():
        if isinstance(value, dict) and KEY in value:
            if len(value) > 1 or value[KEY] not in list(RelativeDate):
                said = Message(
                    "A relative date has the one key “relative”, with one of: %(choices)s.",
                    choices=", ".join(RelativeDate),
                )
                raise Invalid([(("variables", name), said)])
            found[name] = RelativeDate(value[KEY])
    return found


def without(variables: Mapping[str, object]) -> dict[str, object]:
    relative = among(variables)
    return {name: value for name, value in variables.items() if name not in relative}


def dates_at(
    due: datetime, cron: str, time_zone: str, variables: Mapping[str, object]
) -> dict[str, date]:
    day = day_due(due, cron, time_zone)
    return {name: relative.on(day) for name, relative in among(variables).items()}


def holds_a_date(value: Value) -> bool:
    """JSON has no dates, so a variable that holds one is often text."""
    is_text = value.type_name in (None, ScalarType.STRING)
    looks_so = re.fullmatch(r"\d{4}-\d\d-\d\d", value.label)
    return value.type_name == ScalarType.DATE or bool(is_text and looks_so)


def given_for(name: str, day: date, usual: Value | None) -> Value:
    """The date in the type that the workflow's steps were written for."""
    if usual is None:
        return Value.from_json(day)
    if usual.type_name not in (None, ScalarType.DATE, ScalarType.STRING):
        said = Message(
            "“%(name)s” has the type %(type)s, so it cannot take a date. Use a date variable: "
            "{month:%%Y} then gives its year.",
            name=name,
            type=Message(usual.type_name or ""),
        )
        raise Invalid([(("variables", name), said)])
    return Value.from_json(day.isoformat()).in_place_of(usual)
