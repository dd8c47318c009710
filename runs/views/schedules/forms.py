import re
from collections.abc import Iterable, Mapping
from itertools import starmap
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from macroportal.messages import Invalid, Message, Problem
from macroportal.warehouse.sql.values import ScalarType, Value
from macroportal.web.edits import EditForm
from macroportal.web.notation import shown_alone, typed_alone
from runs.models import Schedule
from runs.services import cron, relative_dates
from runs.services.relative_dates import RelativeDate
from runs.services.schedules import Settings
from runs.views.schedules import presets

# Starts the name of the field in which a variable is given a relative date.
RELATIVE = "relative-"

_AS_STORED = ("time_zone", "changed_only", "mail_on_warnings")


class TimingForm(forms.Form):
    repeat = forms.ChoiceField(
        label=_("Repeat"),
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


class PreviewForm(TimingForm):
    """When it runs, and the dates that each run is given."""

    def offer_relative_dates(self, names: Iterable[str]) -> None:
        """The submitted ones too: a variable may have gone since the form was opened."""
        submitted = (key for key in self.data if key.startswith(RELATIVE) and self.data[key])
        choices = [("", _("A fixed value")), *((d.value, _(d.label)) for d in RelativeDate)]
        for key in dict.fromkeys([*(RELATIVE + name for name in names), *submitted]):
            label = key.removeprefix(RELATIVE)
            self.fields[key] = forms.ChoiceField(label=label, choices=choices, required=False)

    @property
    def relative_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(RELATIVE)]

    def chosen_dates(self) -> dict[str, RelativeDate]:
        return {
            key.removeprefix(RELATIVE): RelativeDate(value)
            for key, value in self.cleaned_data.items()
            if key.startswith(RELATIVE) and value
        }


class ScheduleForm(EditForm, PreviewForm):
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
    mail_on_warnings = forms.BooleanField(
        label=_("Also when a run succeeds with warnings"), required=False
    )

    def __init__(self, data: Any, schedule: Schedule, usual: Mapping[str, Value]) -> None:
        """`usual` has the values of a run that is given none."""
        self.schedule, self.usual = schedule, usual
        self.stored_lines = lines = _fixed_lines(schedule)
        relative = relative_dates.among(schedule.variables)
        stored = {name: getattr(schedule, name) for name in _AS_STORED}
        initial = {
            **presets.fields_of(schedule.cron),
            **stored,
            **{RELATIVE + name: choice.value for name, choice in relative.items()},
            "variables": "\n".join(lines.values()),
            "recipients": ", ".join(schedule.recipients),
        }
        super().__init__(data, initial=initial)
        self.offer_relative_dates(sorted({*relative, *filter(self._may_take_a_date, usual)}))
        self.opened_on(_parts(stored, schedule.cron, lines | relative, schedule.recipients))

    def clean_recipients(self) -> list[str]:
        return re.findall(r"[^\s,;]+", self.cleaned_data["recipients"])

    def wanted(self) -> Settings:
        """The schedule as it is stored now, with what was changed in this form."""
        given = {name: self.cleaned_data[name] for name in _AS_STORED}
        typed = _parts(given, self.expression(), self._lines(), self.cleaned_data["recipients"])
        parts = self.merged(typed) if self.schedule.pk else typed
        return Settings(
            **{name: parts[name] for name in _AS_STORED},
            cron=parts["repeat"],
            variables={name: self._value(name, v) for name, v in _of(parts, "variables").items()},
            recipients=list(_of(parts, "recipients")),
            paused=bool(self.schedule.pk and self.schedule.paused),
        )

    def shown_in_clash(self, key: str, value: Any) -> str:
        if key == "repeat":
            return presets.in_words(value) or value
        if isinstance(value, RelativeDate):
            return _relative_line(key.partition(":")[2], value)
        return super().shown_in_clash(key, value)

    def _may_take_a_date(self, name: str) -> bool:
        value = self.usual[name]
        is_empty_text = value.type_name in (None, ScalarType.STRING) and not value.text
        return is_empty_text or relative_dates.holds_a_date(value)

    def _lines(self) -> dict[str, str]:
        """For each variable, its line or its relative date."""
        lines: dict[str, str] = dict(self.chosen_dates())
        for line in filter(None, map(str.strip, self.cleaned_data["variables"].split("\n"))):
            name, equals, text = map(str.strip, line.partition("="))
            if not equals:
                said = Message("Write “%(line)s” as name = value.", line=line[:100])
                raise Invalid([(("variables",), said)])
            if name in lines:
                said = Message("The name “%(name)s” is used twice.", name=name[:100])
                raise Invalid([(("variables",), said)])
            lines[name] = _line(name, text)
        return lines

    def _value(self, name: str, line: str) -> object:
        """A line that was not touched keeps its value exactly, with its type."""
        if isinstance(line, RelativeDate):
            return line.to_json()
        before = self.schedule.variables[name] if name in self.stored_lines else None
        if line == self.stored_lines.get(name):
            return before
        try:
            text = line.partition("=")[2].strip()
            return typed_alone(text, self.usual.get(name, Value.from_json(before)))
        except Problem as problem:
            said = Message("“%(name)s”: %(reason)s", name=name[:100], reason=problem.message)
            raise Invalid([(("variables",), said)]) from None


def variable_lines(schedule: Schedule) -> list[str]:
    relative = relative_dates.among(schedule.variables)
    return [*starmap(_relative_line, sorted(relative.items())), *_fixed_lines(schedule).values()]


def _fixed_lines(schedule: Schedule) -> dict[str, str]:
    fixed = relative_dates.without(schedule.variables)
    return {name: _line(name, shown_alone(Value.from_json(fixed[name]))) for name in sorted(fixed)}


def _line(name: str, text: str) -> str:
    return f"{name} = {text}".strip()


def _relative_line(name: str, choice: RelativeDate) -> str:
    return _line(name, str(_(choice.label)))


def _parts(
    plain: Mapping[str, object], expression: str, lines: Mapping[str, str], recipients: list[str]
) -> dict[str, Any]:
    """What two people can change apart: the timing as a whole, each variable, each recipient."""
    return {
        **plain,
        "repeat": presets.as_the_form_writes(expression),
        **{f"variables:{name}": line for name, line in lines.items()},
        **{f"recipients:{address}": True for address in recipients},
    }


def _of(parts: Mapping[str, Any], field: str) -> dict[str, Any]:
    prefix = f"{field}:"
    return {key.removeprefix(prefix): v for key, v in parts.items() if key.startswith(prefix)}
