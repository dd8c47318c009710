from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import require
from macroportal.projects.api.snapshots import NewSnapshotSerializer, SnapshotSerializer, texts
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.schema import errors
from runs.services import control
from runs.services.snapshots import take_run_snapshot


class NewRunSnapshotSerializer(NewSnapshotSerializer):
    skip_changed = serializers.BooleanField(
        default=False, help_text="Leave out the tables that have changed since, and do not refuse."
    )


class RunSnapshotSerializer(serializers.Serializer[Any]):
    snapshots = SnapshotSerializer(many=True)
    changed = texts(help_text="Tables left out because they have changed since the run.")
    views = texts(help_text="Left out because a view shows today's rows.")


@extend_schema(tags=["snapshots"])
class RunSnapshots(Endpoint):
    @extend_schema(
        operation_id="take_run_snapshot",
        request=NewRunSnapshotSerializer,
        responses={201: RunSnapshotSerializer, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, id: UUID) -> Response:
        """Keep each table that the run wrote under one name, all or none."""
        run = control.get_run(request.user, id)
        require(request.user, run.project, Role.EDITOR)
        given = validated(NewRunSnapshotSerializer, request.data)
        taken, tables = take_run_snapshot(request.user, run, **given)
        return Response(RunSnapshotSerializer({"snapshots": taken, **vars(tables)}).data, 201)
