import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from macroportal.messages import Invalid, Message, Problem
from macroportal.warehouse.sql.values import Value
from macroportal.web.notation import shown_alone, typed_alone
from runs.models import Schedule
from runs.services import cron
from runs.views.schedules import presets


class TimingForm(forms.Form):
    repeat = forms.ChoiceField(
        label=_("Repeat"),
        initial="day",
        choices=[
            *((name, preset[0]) for name, preset in presets.PRESETS.items()),
            (presets.CUSTOM, _("By a cron expression")),
        ],
    )
    weekday = forms.ChoiceField(
        label=_("Weekday"), choices=list(presets.DAY_NAMES.items()), required=False
    )
    day = forms.ChoiceField(
        label=_("Day of the month"),
        choices=[(day, day) for day in range(1, presets.LAST_DAY + 1)],
        required=False,
    )
    time = forms.TimeField(
        label=_("Time"), initial="06:00", required=False, widget=forms.TimeInput({"type": "time"})
    )
    cron = forms.CharField(
        label=_("Cron expression"),
        initial="0 6 * * *",
        max_length=200,
        required=False,
        widget=forms.TextInput({"class": "font-monospace", "spellcheck": "false"}),
        help_text=_("Minute, hour, day, month, weekday. 0 6 1 1,4,7,10 * is once a quarter."),
    )
    time_zone = forms.CharField(
        label=_("Time zone"),
        max_length=64,
        widget=forms.TextInput({"list": "time-zones", "autocomplete": "off"}),
    )

    @property
    def time_zones(self) -> list[str]:
        return cron.time_zones()

    def expression(self) -> str:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        try:
            return presets.expression(given)
        except KeyError as error:
            raise Invalid([((error.args[0],), Message("This is required."))]) from None


class ScheduleForm(TimingForm):
    variables = forms.CharField(
        label=_("Variables"),
        required=False,
        max_length=100_000,
        widget=forms.Textarea({"rows": 2, "class": "font-monospace", "spellcheck": "false"}),
        help_text=_("One on each line, as name = value. The others keep their usual values."),
    )
    changed_only = forms.BooleanField(
        label=_("Run what changed"),
        required=False,
        help_text=_("Pass over the steps and calls that are up to date."),
    )
    recipients = forms.CharField(
        label=_("On failure, send an e-mail to"),
        required=False,
        max_length=3000,
        help_text=_("Separate addresses with commas."),
    )

    def clean_recipients(self) -> list[str]:
        return re.findall(r"[^\s,;]+", self.cleaned_data["recipients"])

    def values(self, before: Mapping[str, Any], usual: Mapping[str, Value]) -> dict[str, object]:
        """A line that was not touched keeps its value exactly, with its type."""
        untouched = {_line(name, value).strip(): value for name, value in before.items()}
        values: dict[str, object] = {}
        for line in filter(None, map(str.strip, self.cleaned_data["variables"].split("\n"))):
            name, equals, text = map(str.strip, line.partition("="))
            if not equals:
                said = Message("Write “%(line)s” as name = value.", line=line[:100])
                raise Invalid([(("variables",), said)])
            if name in values:
                said = Message("The name “%(name)s” is used twice.", name=name[:100])
                raise Invalid([(("variables",), said)])
            like = usual.get(name, Value.from_json(before.get(name)))
            try:
                values[name] = untouched[line] if line in untouched else typed_alone(text, like)
            except Problem as problem:
                said = Message("“%(name)s”: %(reason)s", name=name[:100], reason=problem.message)
                raise Invalid([(("variables",), said)]) from None
        return values


def initial_of(schedule: Schedule) -> dict[str, Any]:
    return {
        **presets.fields_of(schedule.cron),
        "time_zone": schedule.time_zone,
        "variables": "\n".join(variable_lines(schedule)),
        "changed_only": schedule.changed_only,
        "recipients": ", ".join(schedule.recipients),
    }


def variable_lines(schedule: Schedule) -> list[str]:
    return [_line(name, value) for name, value in sorted(schedule.variables.items())]


def _line(name: str, value: object) -> str:
    return f"{name} = {shown_alone(Value.from_json(value))}"
