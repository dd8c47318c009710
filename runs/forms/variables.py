"""The values with which a run starts."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from macroportal.messages import Problem
from macroportal.projects.forms import VALUE_TYPES
from macroportal.warehouse.sql.placeholders import Variables, is_identifier
from macroportal.warehouse.sql.values import UNTYPED, ScalarType, Value
from macroportal.web.errors import translated
from macroportal.web.notation import shown_alone, shown_text, shown_value, typed_alone, typed_value
from workflows.definition.calling import FanOut, Loop
from workflows.models import Workflow


class ValueField(forms.CharField):
    """Reads a value of the type of `default`. It cleans to None while it holds the default."""

    def __init__(self, name: str, default: Value) -> None:
        self.default, self.kind = default, default.type_name or UNTYPED
        is_alone = self.kind == UNTYPED and default.text is not None
        shown = shown_alone(default) if is_alone else shown_value(default)
        super().__init__(
            label=name,
            required=False,
            strip=False,
            max_length=10_000,
            initial=shown,
            widget=self._widget(),
            help_text=VALUE_TYPES[self.kind],
        )

    def _widget(self) -> forms.Widget:
        if self.kind == ScalarType.BOOLEAN:
            words = [(word, word) for word in (_("true"), _("false"))]
            return forms.Select(choices=[*words, ("", "NULL")])
        if self.kind == ScalarType.DATE:
            # A browser's own date field would follow the browser's language, not the page's.
            example = shown_text(self.kind, "2026-01-31")
            return forms.TextInput({"placeholder": _("Such as %(example)s") % {"example": example}})
        # A single line would drop the line breaks.
        is_long = "\n" in (self.default.text or "")
        return forms.Textarea({"rows": 3}) if is_long else forms.TextInput()

    def clean(self, value: Any) -> Value | None:
        text = super().clean(value).replace("\r\n", "\n")
        if value is None or text == self.initial.replace("\r\n", "\n"):
            return None
        try:
            if self.kind == UNTYPED:
                given = typed_alone(text, self.default)
            else:
                given = typed_value(self.kind, text)
        except Problem as problem:
            raise forms.ValidationError(translated(problem.message)) from None
        return None if given == self.default else given


class VariablesForm(forms.Form):
    """A field for each workflow or project variable, and for each that is used but undefined.

    `given` are the values of an earlier run, which the new one has too unless they are changed.
    """

    prefix = "variable"

    def __init__(self, workflow: Workflow, data: QueryDict | None, given: Variables) -> None:
        super().__init__(data, auto_id="dialog_%s")
        document = workflow.document
        stored = workflow.project.typed_variables()
        # In a step with a driver, a name that nothing defines is one of the driver's columns.
        steps = [step for step in document.steps if not isinstance(step, FanOut | Loop)]
        used = {name for step in steps for _path, name in step.variables_used()}
        used = set(filter(is_identifier, used))
        known = set(stored).union(document.variables, *(s.variables_set for s in document.steps))
        own = {**dict.fromkeys(sorted(used - known), Value(UNTYPED, None)), **document.variables}
        own |= {name: value for name, value in given.items() if name not in stored}
        self.given = given
        self.own = self._add(own)
        self.inherited = self._add({n: value for n, value in stored.items() if n not in own})

    def _add(self, defaults: Mapping[str, Value]) -> list[forms.BoundField]:
        for name, value in defaults.items():
            self.fields[name] = ValueField(name, self.given.get(name, value))
        return [self[name] for name in defaults]

    @property
    def changes(self) -> dict[str, Value]:
        """Only the changed values. A run's variable would override a sub-workflow's own."""
        changed = {name: value for name, value in self.cleaned_data.items() if value is not None}
        return {**self.given, **changed}
