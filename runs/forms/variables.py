"""The values with which a run starts."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from macroportal.messages import Problem
from macroportal.projects.forms import VALUE_TYPES
from macroportal.warehouse.sql.values import UNTYPED, ScalarType, Value
from macroportal.web.errors import translated
from macroportal.web.notation import typed_value
from workflows.definition.calling import FanOut, Loop
from workflows.models import Workflow


class ValueField(forms.CharField):
    """Reads a value of the type of `default`. It cleans to None while it holds the default."""

    def __init__(self, name: str, default: Value) -> None:
        self.default, self.kind = default, default.type_name or UNTYPED
        super().__init__(
            label=name,
            required=False,
            strip=False,
            max_length=10_000,
            initial=default.text,
            widget=self._widget(),
            help_text=VALUE_TYPES[self.kind],
        )

    def _widget(self) -> forms.Widget:
        if self.kind == ScalarType.BOOLEAN:
            return forms.Select(choices=[("true", _("true")), ("false", _("false")), ("", "NULL")])
        if self.kind == ScalarType.DATE:
            return forms.DateInput({"type": "date"})
        # A single line would drop the line breaks.
        is_long = "\n" in (self.default.text or "")
        return forms.Textarea({"rows": 3}) if is_long else forms.TextInput()

    def clean(self, value: Any) -> Value | None:
        text = super().clean(value).replace("\r\n", "\n")
        if value is None or text == (self.default.text or "").replace("\r\n", "\n"):
            return None
        try:
            return typed_value(self.kind, text)
        except Problem as problem:
            raise forms.ValidationError(translated(problem.message)) from None


class VariablesForm(forms.Form):
    """A field for each workflow or project variable, and for each that is used but undefined."""

    prefix = "variable"

    def __init__(self, workflow: Workflow, data: QueryDict | None) -> None:
        super().__init__(data, auto_id="dialog_%s")
        document = workflow.document
        stored = {variable.name: variable.typed for variable in workflow.project.variables.all()}
        # In a step with a driver, a name that nothing defines is one of the driver's columns.
        steps = [step for step in document.steps if not isinstance(step, FanOut | Loop)]
        used = {name for step in steps for _path, name in step.variables_used()}
        known = set(stored).union(document.variables, *(s.variables_set for s in document.steps))
        own = {**dict.fromkeys(sorted(used - known), Value(UNTYPED, None)), **document.variables}
        self.own = self._add(own)
        self.inherited = self._add({n: value for n, value in stored.items() if n not in own})

    def _add(self, defaults: Mapping[str, Value]) -> list[forms.BoundField]:
        self.fields.update({name: ValueField(name, value) for name, value in defaults.items()})
        return [self[name] for name in defaults]

    @property
    def changes(self) -> dict[str, Value]:
        """Only the changed values. A run's variable would override a sub-workflow's own."""
        return {name: value for name, value in self.cleaned_data.items() if value is not None}
