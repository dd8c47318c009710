"""Forms for the kinds of field that a workflow is written with."""

from collections.abc import Iterable
from typing import Any

from django.utils.translation import gettext as _

from macroportal.messages import Invalid
from macroportal.warehouse.sql.values import Value
from macroportal.web.controls import Control, Group, Line, Lines, Slot
from macroportal.web.pydantic_forms import M, PydanticForm
from workflows.definition import fields
from workflows.definition.bindings import Renaming
from workflows.definition.paths import FolderPath, WildcardPath
from workflows.definition.validation import validate
from workflows.steps.export_workbook import NumberFormat
from workflows.steps.import_query import OutsideQuery
from workflows.steps.mail_document import Paragraphs
from workflows.views.step_forms.expected import table_of
from workflows.views.step_forms.values import Expected, TypedValue

# The datalist that `step_form.js` fills for each kind of text.
LISTS = {
    fields.TableName: "table-list",
    fields.ColumnName: "column-list",
    WildcardPath: "wildcard-list",
    FolderPath: "folder-list",
    NumberFormat: "format-list",
    fields.DocumentPath: "document-list",
    fields.DimensionName: "dimension-list",
    fields.Identifier: "variable-list",
}
# In the `extra` of a binding's slot.
PORT_TYPE = "x-port-type"


class DefinitionForm(PydanticForm[M]):
    def control(self, slot: Slot) -> Control:
        if slot.holds(Value):
            return TypedValue(slot, self.expected(slot))
        if slot.holds(fields.Sql):
            size = "short" if slot.holds(fields.Expression) else "long"
            return Lines(slot, **{"data-sql": size}, **_columns_of(slot))
        if slot.holds(OutsideQuery):
            return Lines(slot, **{"data-sql": "long", "data-outside": ""})
        if slot.holds(Paragraphs):
            return Lines(slot, rows="5")
        if slot.holds(fields.ColumnName) and slot.name.endswith(".key"):
            slot = slot.but(label=_("Column"))
        for kind, name in LISTS.items():
            if slot.holds(kind):
                read = slot.holds(fields.SourceTable | fields.ChangedTable)
                marks = {"data-source": ""} if read else _columns_of(slot)
                return Line(slot, list=name, **marks)
        return super().control(slot)

    def expected(self, slot: Slot) -> Expected:
        """What the value in this slot is for."""
        return Expected.declared(slot.extra[PORT_TYPE]) if PORT_TYPE in slot.extra else Expected()

    def group(self, slot: Slot, keys: Iterable[str] | None = None) -> Group:
        if not slot.holds(Renaming):
            return _with_conditions(super().group(slot, keys))
        # An empty new name follows the column when another is picked.
        if slot.initial and slot.initial.source == slot.initial.target:
            slot = slot.but(initial={"source": slot.initial.source})
        group = super().group(slot)
        group.parts["target"].attributes["placeholder"] = _("The same name")
        return group

    def validated(self, **fixed: Any) -> M | None:
        """The model, or None with the errors on their controls."""
        data = self.data()
        try:
            return None if data is None else validate(self.model, data | fixed)
        except Invalid as invalid:
            self.add_problem(invalid)
            return None


def _with_conditions(group: Group) -> Group:
    """Tells `step_form_choices.js` which fields go with some choices only."""
    for key, control in group.parts.items():
        own = group.slot.type.model_fields[key].json_schema_extra or {}
        for name, choices in own.get("x-shown-if", {}).items():
            control.attributes["data-shown-if"] = group.parts[name].name
            if choices is not None:
                control.attributes["data-choices"] = " ".join(choices)
    return group


def _columns_of(slot: Slot) -> dict[str, str]:
    table = table_of(slot)
    return {"data-columns-of": table.name} if table else {}
