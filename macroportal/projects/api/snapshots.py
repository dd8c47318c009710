from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import get_project
from macroportal.projects.api import tables
from macroportal.projects.api.tables import TablePart
from macroportal.projects.models import Role
from macroportal.projects.services import snapshots as services
from macroportal.projects.snapshots import get_snapshot, snapshots_of
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.snapshots import records
from macroportal.warehouse.snapshots.records import MAX_NAME_LENGTH, Cause
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.errors import translated
from macroportal.web.schema import errors


def texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(trim_whitespace=False), **options)


class SnapshotSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    table = serializers.CharField()
    reference = serializers.CharField(
        help_text="The table name by which steps, `rows/` and `download/` read it."
    )
    cause = serializers.ChoiceField(
        list(Cause), allow_null=True, help_text="Null unless it is automatic."
    )
    run = serializers.UUIDField(allow_null=True)
    taken_by = serializers.CharField()
    taken_at = serializers.DateTimeField()
    row_count = serializers.IntegerField()
    size = serializers.IntegerField(help_text="In bytes.")
    table_exists = serializers.BooleanField()


class NewSnapshotSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=MAX_NAME_LENGTH)


class WholeRunSerializer(serializers.Serializer[Any]):
    whole_run = serializers.BooleanField(
        default=False, help_text="Also the other tables of the same run's snapshot, all or none."
    )


class RestoredSerializer(serializers.Serializer[Any]):
    restored = SnapshotSerializer(many=True)
    warnings = texts(help_text="One for each table whose earlier rows were not kept.")


@extend_schema(tags=["snapshots"])
class SnapshotList(Endpoint):
    @extend_schema(
        operation_id="list_snapshots", responses={200: SnapshotSerializer(many=True), **errors(404)}
    )
    def get(self, request: Request, slug: str) -> Response:
        """Of all tables, dropped ones included, newest first."""
        with sessions.reading(get_project(request.user, slug).database) as session:
            return self.page_of(records.listed(session), SnapshotSerializer)


@extend_schema(tags=["snapshots"])
class TableSnapshots(TablePart):
    @extend_schema(
        operation_id="list_table_snapshots",
        responses={200: SnapshotSerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        """Newest first."""
        with sessions.reading(get_project(request.user, slug).database) as session:
            return self.page_of(snapshots_of(session, name), SnapshotSerializer)

    @extend_schema(
        operation_id="take_snapshot",
        request=NewSnapshotSerializer,
        responses={201: SnapshotSerializer, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, slug: str, name: str) -> Response:
        project = get_project(request.user, slug, Role.EDITOR)
        # What is not there gets a 404, whatever the body.
        with sessions.reading(project.database) as session:
            snapshots_of(session, name)
        given = validated(NewSnapshotSerializer, request.data)
        taken = services.take_snapshot(request.user, project, name, given["name"])
        return Response(SnapshotSerializer(taken).data, 201)


class OfSnapshot(Endpoint):
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        """`a%2Fsnapshots/rows/` is the rows of the table `a/snapshots`, as the raw URL shows."""
        raw_path = request.META.get("RAW_URI", request.path).partition("?")[0]
        if "/snapshots/" in raw_path.partition("/tables/")[2]:
            return super().dispatch(request, *args, **kwargs)
        name = request.path.partition(f"/projects/{kwargs['slug']}/tables/")[2][:-1]
        table, _, part = name.rpartition("/")
        parts = {"rows": tables.TableRows, "download": tables.TableDownload}
        if part in parts:
            return parts[part].as_view()(request, slug=kwargs["slug"], name=table)
        return tables.as_table(request, kwargs["slug"], name)


@extend_schema(tags=["snapshots"])
class SnapshotDetail(OfSnapshot):
    @extend_schema(operation_id="get_snapshot", responses={200: SnapshotSerializer, **errors(404)})
    def get(self, request: Request, slug: str, name: str, snapshot: str) -> Response:
        """`snapshot` is its name or its id."""
        with sessions.reading(get_project(request.user, slug).database) as session:
            return Response(SnapshotSerializer(get_snapshot(session, name, snapshot)).data)

    @extend_schema(
        operation_id="delete_snapshot",
        parameters=[WholeRunSerializer],
        responses={204: None, **errors(403, 404, 409)},
    )
    def delete(self, request: Request, slug: str, name: str, snapshot: str) -> Response:
        project = get_project(request.user, slug, Role.EDITOR)
        given = validated(WholeRunSerializer, request.query_params)
        services.delete_snapshot(request.user, project, name, snapshot, **given)
        return Response(status=204)


@extend_schema(tags=["snapshots"])
class RestoreSnapshot(OfSnapshot):
    @extend_schema(
        operation_id="restore_snapshot",
        request=WholeRunSerializer,
        responses={200: RestoredSerializer, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, slug: str, name: str, snapshot: str) -> Response:
        """Replace the table, whose state before becomes an automatic snapshot."""
        project = get_project(request.user, slug, Role.EDITOR)
        with sessions.reading(project.database) as session:
            found = get_snapshot(session, name, snapshot)
        given = validated(WholeRunSerializer, request.data or {})
        restored, warnings = services.restore_snapshot(
            request.user, project, name, str(found.id), **given
        )
        answer = {
            "restored": [vars(one) | {"table_exists": True} for one in restored],
            "warnings": list(map(translated, warnings)),
        }
        return Response(RestoredSerializer(answer).data)
