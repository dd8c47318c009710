from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint
from macroportal.web.schema import errors
from runs.api.serializers import MessageField
from runs.models import Firing, Schedule
from runs.services import schedules, starting
from workflows.definition.fields import Text, field
from workflows.definition.validation import validate
from workflows.services.finding import get_workflow

CHANGE_ERRORS = errors(403, 404, 409, 415)


class ScheduleRequest(starting.Variables):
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
    recent = FiringSerializer(many=True, help_text="The latest due times, newest first.")

    class Meta:
        model = Schedule
        fields = [
            *("id", "cron", "time_zone", "variables", "recipients", "paused", "changed_only"),
            *("author", "language", "next_times", "recent"),
        ]

    @extend_schema_field(serializers.ListField(child=serializers.DateTimeField()))
    def get_next_times(self, schedule: Schedule) -> list[Any]:
        shown = serializers.DateTimeField().to_representation
        return list(map(shown, schedules.next_times(schedule)))


class ScheduleList(Endpoint):
    @extend_schema(
        operation_id="list_schedules", responses={200: ScheduleSerializer(many=True), **errors(404)}
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        workflow = get_workflow(get_project(request.user, slug), name)
        return self.page_of(schedules.schedules_of(workflow), ScheduleSerializer)

    @extend_schema(
        operation_id="create_schedule",
        request=ScheduleRequest,
        responses={201: ScheduleSerializer, **CHANGE_ERRORS},
    )
    def post(self, request: Request, slug: str, name: str) -> Response:
        """Its runs are made in the caller's name, and its mail is in the request's language."""
        workflow = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        return _answer(schedules.create(request.user, workflow, _settings(request)), 201)


class ScheduleDetail(Endpoint):
    @extend_schema(operation_id="get_schedule", responses={200: ScheduleSerializer, **errors(404)})
    def get(self, request: Request, slug: str, name: str, id: int) -> Response:
        return _answer(_schedule(request, slug, name, id, Role.VIEWER))

    @extend_schema(
        operation_id="put_schedule",
        request=ScheduleRequest,
        responses={200: ScheduleSerializer, **CHANGE_ERRORS},
    )
    def put(self, request: Request, slug: str, name: str, id: int) -> Response:
        """The caller becomes its author."""
        schedule = _schedule(request, slug, name, id)
        return _answer(schedules.update(request.user, schedule, _settings(request)))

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
    asked = validate(ScheduleRequest, request.data)
    return schedules.Settings(**dict(asked), origin=request.build_absolute_uri("/").rstrip("/"))


def _answer(schedule: Schedule, status: int = 200) -> Response:
    shown = get_object_or_404(schedules.schedules_of(schedule.workflow), pk=schedule.pk)
    return Response(ScheduleSerializer(shown).data, status)
