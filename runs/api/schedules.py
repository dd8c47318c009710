import hashlib
import json
from typing import Any

from django.db import transaction
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import (
    OpenApiParameter,
    extend_schema,
    extend_schema_field,
    extend_schema_view,
)
from pydantic import SkipValidation
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.messages import Conflict
from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.warehouse.sql.values import Value
from macroportal.web.endpoints import Endpoint
from macroportal.web.errors import translated
from macroportal.web.schema import errors
from runs.api.serializers import MessageField
from runs.models import Firing, Schedule
from runs.services import relative_dates, schedules
from runs.services.relative_dates import RelativeDate
from runs.services.schedule_checks import why_not_start
from workflows.definition.fields import Given, Key, Model, Text, field
from workflows.definition.validation import validate
from workflows.services.finding import get_workflow

CHANGE_ERRORS = errors(403, 404, 409, 415)
ETAG = OpenApiParameter(
    "ETag",
    location=OpenApiParameter.HEADER,
    description="Stands for the schedule's settings, in `If-Match`.",
    required=True,
    response=[200, 201],
)
IF_MATCH = OpenApiParameter(
    "If-Match",
    location=OpenApiParameter.HEADER,
    description="The ETag that the schedule was read with. A change since then gives 409.",
)


class Relative(Model):
    relative: RelativeDate = field("Relative date", "By the due time, in the schedule's zone.")


class ScheduleRequest(Model):
    # Saving checks the values, with one error for each where a union would give two.
    variables: dict[Key, SkipValidation[Given | Relative]] = field(
        "Variables", default={}, max_length=500
    )
    cron: Text = field(
        "Cron expression", "Minute, hour, day, month and weekday.", examples=["0 6 L * *"]
    )
    time_zone: Text = field("Time zone", default=Text("UTC"), examples=["Europe/Paris"])
    recipients: list[Text] = field(
        "Recipients",
        "The e-mail addresses that are told of a failure.",
        default=[],
        max_length=schedules.MAX_RECIPIENTS,
    )
    mail_on_warnings: bool = field(
        "E-mail on warnings",
        "Also tell the recipients of a run that succeeds with warnings.",
        default=False,
        strict=True,
    )
    paused: bool = field("Paused", default=False, strict=True)
    changed_only: bool = field(
        "Run what changed",
        "Pass over the steps and calls that are up to date.",
        default=False,
        strict=True,
    )


class FiringSerializer(serializers.ModelSerializer[Firing]):
    run = serializers.UUIDField(source="run_id", allow_null=True)
    error = MessageField(help_text="Why no run could start, or empty.")

    class Meta:
        model = Firing
        fields = ["due_at", "run", "error"]


class ScheduleSerializer(serializers.ModelSerializer[Schedule]):
    author = serializers.CharField(source="user.username", allow_null=True)
    variables = serializers.DictField()
    recipients = serializers.ListField(child=serializers.CharField())
    paused = serializers.BooleanField()
    next_times = serializers.SerializerMethodField()
    next_variables = serializers.SerializerMethodField(help_text="One for each of `next_times`.")
    obstacle = serializers.SerializerMethodField(
        help_text="Why a run could not start now, or empty."
    )
    recent = FiringSerializer(many=True, help_text="The latest due times, newest first.")

    class Meta:
        model = Schedule
        fields = [
            *("id", "cron", "time_zone", "variables", "recipients", "paused", "changed_only"),
            *("mail_on_warnings", "author", "language", "next_times", "next_variables"),
            *("obstacle", "recent"),
        ]

    @extend_schema_field(serializers.ListField(child=serializers.DateTimeField()))
    def get_next_times(self, schedule: Schedule) -> list[Any]:
        shown = serializers.DateTimeField().to_representation
        return list(map(shown, schedules.next_times(schedule)))

    def get_next_variables(self, schedule: Schedule) -> list[dict[str, Any]]:
        zone, variables = schedule.time_zone, schedule.variables
        given = (
            variables | relative_dates.dates_at(time, schedule.cron, zone, variables)
            for time in schedules.next_times(schedule)
        )
        return [{name: Value.from_json(v).plain for name, v in each.items()} for each in given]

    def get_obstacle(self, schedule: Schedule) -> str:
        obstacle = why_not_start(schedule)
        return translated(obstacle) if obstacle else ""


class ScheduleList(Endpoint):
    @extend_schema(
        operation_id="list_schedules", responses={200: ScheduleSerializer(many=True), **errors(404)}
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        workflow = get_workflow(get_project(request.user, slug), name)
        return self.page_of(schedules.schedules_of(workflow), ScheduleSerializer)

    @extend_schema(
        operation_id="create_schedule",
        parameters=[ETAG],
        request=ScheduleRequest,
        responses={201: ScheduleSerializer, **CHANGE_ERRORS},
    )
    def post(self, request: Request, slug: str, name: str) -> Response:
        """Its runs are made in the caller's name, and its mail is in the request's language."""
        workflow = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        return _answer(schedules.create(request.user, workflow, _settings(request)), 201)


class ScheduleDetail(Endpoint):
    @extend_schema(
        operation_id="get_schedule",
        parameters=[ETAG],
        responses={200: ScheduleSerializer, **errors(404)},
    )
    def get(self, request: Request, slug: str, name: str, id: int) -> Response:
        return _answer(_schedule(request, slug, name, id, Role.VIEWER))

    @extend_schema(
        operation_id="put_schedule",
        parameters=[ETAG, IF_MATCH],
        request=ScheduleRequest,
        responses={200: ScheduleSerializer, **CHANGE_ERRORS},
    )
    def put(self, request: Request, slug: str, name: str, id: int) -> Response:
        """The caller becomes its author."""
        schedule, wanted = _schedule(request, slug, name, id), _settings(request)
        with transaction.atomic():
            read_as = request.headers.get("If-Match", "*").removeprefix("W/")
            if read_as not in ("*", _etag(schedules.locked(request.user, schedule))):
                raise Conflict("The schedule has changed since it was read. Read it again.")
            return _answer(schedules.update(request.user, schedule, wanted))

    @extend_schema(operation_id="delete_schedule", responses={204: None, **errors(403, 404, 409)})
    def delete(self, request: Request, slug: str, name: str, id: int) -> Response:
        schedules.delete(request.user, _schedule(request, slug, name, id))
        return Response(status=204)


@extend_schema(request=None, responses={200: ScheduleSerializer, **errors(403, 404, 409)})
@extend_schema_view(post=extend_schema(operation_id="pause_schedule"))
class PauseSchedule(Endpoint):
    """The times that pass during a pause are not made up for."""

    paused = True

    def post(self, request: Request, slug: str, name: str, id: int) -> Response:
        schedule = _schedule(request, slug, name, id)
        return _answer(schedules.set_paused(request.user, schedule, self.paused))


@extend_schema_view(post=extend_schema(operation_id="resume_schedule"))
class ResumeSchedule(PauseSchedule):
    """It goes on from its next time."""

    paused = False


def _schedule(
    request: Request, slug: str, name: str, id: int, role: Role = Role.EDITOR
) -> Schedule:
    workflow = get_workflow(get_project(request.user, slug, role), name)
    return get_object_or_404(workflow.schedules, pk=id)


def _settings(request: Request) -> schedules.Settings:
    asked = dict(validate(ScheduleRequest, request.data))
    return schedules.Settings(**asked, origin=request.build_absolute_uri("/").rstrip("/"))


def _etag(schedule: Schedule) -> str:
    settings = [getattr(schedule, name) for name in ScheduleRequest.model_fields]
    return f'"{hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]}"'


def _answer(schedule: Schedule, status: int = 200) -> Response:
    shown = get_object_or_404(schedules.schedules_of(schedule.workflow), pk=schedule.pk)
    return Response(ScheduleSerializer(shown).data, status, headers={"ETag": _etag(shown)})
