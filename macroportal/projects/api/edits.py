"""Changing a table's rows by hand, and the history of such changes."""

from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import get_project
from macroportal.projects.api.tables import RowSerializer, TablePart, as_json
from macroportal.projects.api.variables import SCALAR
from macroportal.projects.models import Role
from macroportal.projects.services.editing import edit_table
from macroportal.projects.tables import check_exists, reading_table
from macroportal.warehouse.editing.changes import Change, Outdated
from macroportal.warehouse.editing.history import Edit, History, Kind
from macroportal.warehouse.editing.stored_rows import MAX_ROWS
from macroportal.web.endpoints import validated
from macroportal.web.errors import translated
from macroportal.web.schema import errors


@extend_schema_field(SCALAR)
class CellField(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, list | dict):
            raise serializers.ValidationError(_("Give text, a number, true, false or null."))
        if isinstance(data, bool):
            return str(data).lower()
        return f"{data:f}" if isinstance(data, Decimal) else str(data)


class ChangeSerializer(serializers.Serializer[Any]):
    where = serializers.DictField(
        child=CellField(allow_null=True),
        required=False,
        allow_empty=False,
        help_text="Values that only the row has. Without it, a row is added.",
    )
    set = serializers.DictField(child=CellField(allow_null=True), required=False, allow_empty=False)
    delete = serializers.BooleanField(default=False, help_text="Goes with `where` alone.")

    def to_internal_value(self, data: Any) -> Change:
        given = super().to_internal_value(data)
        # A misspelt `where` would add a row in place of changing one.
        keys = {key for key in data if key != "delete" or given[key]}
        if keys not in ({"set"}, {"where", "set"}, {"where", "delete"}):
            text = _("Give “set” alone, “where” with “set”, or “where” with “delete”.")
            raise serializers.ValidationError([text])
        return Change(given.get("where"), given.get("set", {}), given["delete"])


class ChangesSerializer(serializers.Serializer[Any]):
    changes = serializers.ListField(child=ChangeSerializer(), max_length=2 * MAX_ROWS)


class EditedSerializer(serializers.Serializer[Any]):
    added = serializers.IntegerField()
    changed = serializers.IntegerField()
    deleted = serializers.IntegerField()
    warnings = serializers.ListField(child=serializers.CharField())


class EditSerializer(serializers.Serializer[Any]):
    edited_by = serializers.CharField()
    edited_at = serializers.DateTimeField()
    before = RowSerializer(allow_null=True, help_text="Null for a row that was added.")
    after = RowSerializer(allow_null=True, help_text="Null for a row that was deleted.")
    replaced_since = serializers.BooleanField(
        help_text="Whether a run, an upload or a restore has replaced the whole table since."
    )

    def to_representation(self, edit: Edit) -> dict[str, Any]:
        before = {cell.column: as_json(cell.before) for cell in edit.cells}
        after = {cell.column: as_json(cell.after) for cell in edit.cells}
        return {
            "edited_by": edit.edited_by,
            "edited_at": self.fields["edited_at"].to_representation(edit.edited_at),
            "before": None if edit.kind is Kind.ADDED else before,
            "after": None if edit.kind is Kind.DELETED else after,
            "replaced_since": edit.is_replaced,
        }


@extend_schema(tags=["tables"])
class TableEdits(TablePart):
    @extend_schema(
        operation_id="list_edits", responses={200: EditSerializer(many=True), **errors(404, 409)}
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        """Each row that was added, changed or deleted by hand, newest first."""
        with reading_table(get_project(request.user, slug), name) as (session, table):
            return self.page_of(History(session, table.name), EditSerializer)

    @extend_schema(
        operation_id="edit_table",
        request=ChangesSerializer,
        responses={200: EditedSerializer, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, slug: str, name: str) -> Response:
        """Make all the changes or none. A `where` that finds no row gets 409."""
        project = get_project(request.user, slug, Role.EDITOR)
        check_exists(project, name)
        changes = validated(ChangesSerializer, request.data)["changes"]
        try:
            done = edit_table(request.user, project, name, changes)
        except Outdated as outdated:
            detail = f"changes.{outdated.changes[0]}.where: {translated(outdated.message)}"
            return Response({"detail": detail}, status=409)
        return Response(vars(done) | {"warnings": list(map(translated, done.warnings))})
