"""`on_break`: what a request does where its change would break a caller or a schedule."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.messages import Conflict
from macroportal.projects.models import Project
from macroportal.web.endpoints import validated
from macroportal.web.errors import translated
from workflows.api.etags import document_response
from workflows.models import Workflow
from workflows.services.consequences import Consequence, refuses, tried

COUNT = OpenApiParameter(
    "Consequences",
    int,
    OpenApiParameter.HEADER,
    description="How many things `on_break=refuse` would have listed.",
    required=True,
    response=[200, 201, 204],
)


class OnBreakSerializer(serializers.Serializer[Any]):
    on_break = serializers.ChoiceField(
        ["refuse", "allow"],
        required=False,
        help_text="`refuse` gives 409, with all that the change would break. If left out, a "
        "change is refused only where it could alter figures with no run failing, or breaks "
        "something by a change of type that was not asked for.",
    )


class ConsequenceSerializer(serializers.Serializer[Any]):
    workflow = serializers.CharField()
    step = serializers.CharField(allow_blank=True)
    message = serializers.SerializerMethodField()

    def get_message(self, consequence: Consequence) -> str:
        return translated(consequence.message)


def check_consent(request: Request, consequences: list[Consequence]) -> Literal[True]:
    on_break = validated(OnBreakSerializer, request.query_params.dict()).get("on_break")
    if refuses(on_break, consequences):
        raise Conflict(
            "Nothing was saved. %(consequences)s To go ahead, send on_break=allow.",
            consequences=[one.placed for one in consequences],
        )
    return True


def saved_response(
    request: Request,
    project: Project,
    name: str,
    save: Callable[[], Workflow],
    *,
    converts: bool = True,
) -> Response:
    """Save the named workflow as `on_break` allows, and answer with its document."""
    accept = partial(check_consent, request)
    trial = tried(request.user, project, [name], save, accept, converts=converts)
    response = document_response(trial.result)
    response[COUNT.name] = len(trial.consequences)
    return response
