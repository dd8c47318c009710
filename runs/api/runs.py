"""The endpoints that follow, stop and retry a run."""

from typing import Any
from uuid import UUID

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.messages import Conflict
from macroportal.projects.access import get_project, require
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.schema import errors
from runs.api.serializers import (
    CallDetailSerializer,
    CallSerializer,
    RetryPlanSerializer,
    RunEntrySerializer,
    RunSerializer,
    RunStepSerializer,
)
from runs.models import State
from runs.services import control, retrying

MAX_WAIT_SECONDS = 30


class WaitSerializer(serializers.Serializer[Any]):
    wait = serializers.FloatField(
        default=0, min_value=0, help_text="Seconds to wait for the run to end; 30 at most."
    )


class StateSerializer(serializers.Serializer[Any]):
    state = serializers.ChoiceField(State.values, required=False)


class RetrySerializer(serializers.Serializer[Any]):
    latest = serializers.BooleanField(
        default=False, help_text="Use the latest revisions, not the original ones."
    )
    keep_finished = serializers.BooleanField(
        default=False, help_text="Keep finished work even where it is out of date, with a warning."
    )


class RunList(Endpoint):
    @extend_schema(
        operation_id="list_runs",
        parameters=[StateSerializer],
        responses={200: RunEntrySerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, slug: str) -> Response:
        runs = control.runs_of(request.user).filter(project=get_project(request.user, slug))
        chosen = runs.filter(**validated(StateSerializer, request.query_params))
        return self.page_of(chosen, RunEntrySerializer)


class RunDetail(Endpoint):
    @extend_schema(
        operation_id="get_run",
        parameters=[WaitSerializer],
        responses={200: RunSerializer, **errors(404)},
    )
    def get(self, request: Request, id: UUID) -> Response:
        run = control.get_run(request.user, id)
        seconds = min(MAX_WAIT_SECONDS, validated(WaitSerializer, request.query_params)["wait"])
        if seconds and run.is_active:
            control.wait(id, seconds)
            control.refresh(run)
        return Response(RunSerializer(run).data)


class RunSteps(Endpoint):
    @extend_schema(
        operation_id="list_run_steps", responses={200: RunStepSerializer(many=True), **errors(404)}
    )
    def get(self, request: Request, id: UUID) -> Response:
        """All its steps, those of the workflows that it ran included."""
        steps = control.get_run(request.user, id).steps.order_by("depth", "started_at", "path")
        return self.page_of(steps, RunStepSerializer)


class RunCalls(Endpoint):
    @extend_schema(
        operation_id="list_calls",
        parameters=[StateSerializer],
        responses={200: CallSerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, id: UUID) -> Response:
        """One for each macro call that has started, nested ones included."""
        calls = control.get_run(request.user, id).calls.defer("detail")
        chosen = calls.filter(**validated(StateSerializer, request.query_params))
        return self.page_of(chosen, CallSerializer)


class CallDetail(Endpoint):
    @extend_schema(operation_id="get_call", responses={200: CallDetailSerializer, **errors(404)})
    def get(self, request: Request, id: UUID, run_id: str) -> Response:
        call = get_object_or_404(control.get_run(request.user, id).calls, id=run_id)
        return Response(CallDetailSerializer(call).data)


class StopRun(Endpoint):
    @extend_schema(
        operation_id="stop_run",
        request=None,
        responses={202: RunSerializer, **errors(403, 404, 409)},
    )
    def post(self, request: Request, id: UUID) -> Response:
        control.stop(request.user, control.get_run(request.user, id))
        return Response(RunSerializer(control.get_run(request.user, id)).data, 202)


class RetryRun(Endpoint):
    @extend_schema(
        operation_id="plan_retry",
        parameters=[RetrySerializer],
        responses={200: RetryPlanSerializer, **errors(403, 404, 409)},
    )
    def get(self, request: Request, id: UUID) -> Response:
        """What a retry would keep and do now, or why it would be refused. It needs an editor."""
        run = control.get_run(request.user, id)
        asked = validated(RetrySerializer, request.query_params)
        if (plan := retrying.plan(request.user, run, **asked)) is None:
            raise Conflict(
                "The plan takes too long to work out here. The retry makes its own, and stops "
                "before it changes anything if it would mix figures."
            )
        return Response(RetryPlanSerializer(plan).data)

    @extend_schema(
        operation_id="retry_run",
        request=RetrySerializer,
        responses={202: RunSerializer, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, id: UUID) -> Response:
        """Start a run that leaves what a clean run would, and keeps what is up to date.

        Where it would mix figures, or undo a later run's, the answer is 409 with the reason.
        """
        run = control.get_run(request.user, id)
        require(request.user, run.project, Role.EDITOR)
        again = retrying.retry(request.user, run, **validated(RetrySerializer, request.data))
        return Response(RunSerializer(again).data, 202)
