"""The port editor: a form for each port, and for each column that it declares.

The page posts the keys of its rows in their order, so it can add, move and remove rows freely.
"""

import re
from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext_lazy as _

from macroportal.messages import Invalid, Problem
from macroportal.projects.access import Actor
from macroportal.projects.forms import SCALAR_TYPES, VALUE_TYPES
from macroportal.warehouse.sql.values import DIMENSION, ScalarType, Value
from macroportal.web.errors import add_problem, translated
from macroportal.web.notation import shown_text, typed_value
from workflows.definition.document import Document
from workflows.definition.merging import Clashing
from workflows.definition.ports import Direction, Port, PortKind
from workflows.forms.clashes import choices_in, stopped_by
from workflows.forms.consent import Unseen, save_ports
from workflows.forms.workflow import LinesField
from workflows.models import DIRECTIONS, KINDS, Workflow
from workflows.services.merged_saving import Edit, Opened


class ColumnForm(forms.Form):
    name = forms.CharField(label=_("Column"), required=False, strip=False)
    type = forms.ChoiceField(
        label=_("Column type"), required=False, choices=[("", _("any type")), *SCALAR_TYPES.items()]
    )


class PortForm(forms.Form):
    use_required_attribute = False

    name = forms.CharField(label=_("Name"), required=False)
    direction = forms.ChoiceField(label=_("Direction"), choices=list(DIRECTIONS.items()))
    kind = forms.ChoiceField(label=_("Kind"), choices=list(KINDS.items()))
    type = forms.ChoiceField(label=_("Type"), choices=list(SCALAR_TYPES.items()), required=False)
    default = forms.CharField(label=_("Default"), required=False, strip=False, max_length=10_000)
    required = forms.BooleanField(label=_("Required"), required=False, initial=True)
    memo = LinesField(label=_("Memo"), required=False, widget=forms.Textarea({"rows": 1}))

    def __init__(self, key: str, data: QueryDict | None = None, port: Port | None = None) -> None:
        super().__init__(data, prefix=key, initial=_shown(port) if port else None)
        self.columns = [
            *(ColumnForm(data, prefix=column) for column in _keys(data, f"{key}-column")),
            *(
                ColumnForm(prefix=f"{key}c{index}", initial=dict(column))
                for index, column in enumerate(port.columns if port else [])
            ),
        ]

    @property
    def summary(self) -> list[object]:
        """A short description of a saved port, for viewers."""
        port = self.initial
        labels = [DIRECTIONS[port["direction"]], KINDS[port["kind"]], VALUE_TYPES.get(port["type"])]
        return [label for label in (*labels, port["required"] and _("Required")) if label]

    def read(self, old: Port | None) -> dict[str, Any]:
        """Read the fields of the chosen kind of port. The page hides the others, but posts them."""
        typed = self.cleaned_data
        port = {key: typed[key] for key in ("name", "direction", "kind", "required", "memo")}
        if typed["kind"] == PortKind.TABLE:
            columns = [form.cleaned_data for form in self.columns]
            return port | {"columns": [c | {"type": c["type"] or None} for c in columns]}
        kind = (
            DIMENSION if typed["kind"] == PortKind.DIMENSION else typed["type"] or ScalarType.STRING
        )
        if kind != DIMENSION:
            port["type"] = old.type if old and old.value_type == kind else kind
        if typed["direction"] == Direction.INPUT:
            port["default"] = self._default(kind, old)
        return port

    def _default(self, kind: str, old: Port | None) -> Value | None:
        text = self.cleaned_data["default"]
        # The field can show neither a line break nor that a default is empty text.
        if old and old.value_type == kind and text == _shown(old)["default"]:
            return old.default
        try:
            return typed_value(kind, text) if text else None
        except Problem as problem:
            self.add_error("default", translated(problem.message))
            return None


class PortsForm(forms.Form):
    def __init__(self, document: Document, data: QueryDict | None = None) -> None:
        super().__init__(data)
        self.document = document
        # By the key of its row, which a port keeps whatever is typed as its name.
        self._saved = {f"p{index}": port for index, port in enumerate(document.ports)}
        if data is None:
            self.ports = [PortForm(key, port=port) for key, port in self._saved.items()]
        else:
            self.ports = [PortForm(key, data) for key in _keys(data, "port")]
        # For the page, after a save that stopped at a clash or at what it would break.
        self.questions: dict[str, Any] = {}
        self.blank_port = PortForm("__key__")
        self.blank_column = ColumnForm(prefix="__key__")

    @property
    def _renamed(self) -> dict[str, str]:
        """The new name of each port that was given one. Needs valid rows."""
        rows = ((self._saved.get(str(row.prefix)), row.cleaned_data["name"]) for row in self.ports)
        return {str(port.name): name for port, name in rows if port and port.name != name}

    def save(
        self, request: HttpRequest, user: Actor, macro: Workflow, opened: Opened
    ) -> Workflow | None:
        """None when nothing was saved, and then the form has errors or `questions`."""
        if not (document := self._changed_document()):
            return None
        edit = Edit(opened, document, {"ports": self._renamed}, choices_in(request))
        try:
            return save_ports(request, user, macro, edit)
        except Unseen as unseen:
            self.questions = unseen.context
        except Clashing as clashing:
            self.questions = {"stale": stopped_by(clashing, request, macro, opened.number)}
        except Invalid as invalid:
            self._place_errors(invalid)
        except Problem as problem:
            add_problem(self, problem)
        return None

    def _changed_document(self) -> Document | None:
        """None when something is wrong, and then each error is beside its field."""
        rows: Sequence[forms.Form] = [
            self,
            *self.ports,
            *(c for p in self.ports for c in p.columns),
        ]
        if not all(row.is_valid() for row in rows):
            return None
        ports = [form.read(self._saved.get(str(form.prefix))) for form in self.ports]
        try:
            document = self.document.changed(ports=ports)
        except Invalid as invalid:
            self._place_errors(invalid)
            return None
        return None if any(form.errors for form in self.ports) else document

    def _place_errors(self, invalid: Invalid) -> None:
        for path, message in invalid.errors:
            form: forms.Form = self
            match path:
                case ("ports", int(port), "columns", int(column), *_):
                    form = self.ports[port].columns[column]
                case ("ports", int(port), *_):
                    form = self.ports[port]
            add_problem(form, Invalid([(path, message)]))


def _shown(port: Port) -> dict[str, Any]:
    default = shown_text(port.value_type, (port.default and port.default.text) or "")
    return dict(port) | {"default": re.sub("[\r\n]", "", default)}


def _keys(data: QueryDict | None, name: str) -> list[str]:
    return list(dict.fromkeys(data.getlist(name))) if data else []
