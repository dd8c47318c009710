"""One of the project's variables, which its workflows and schedules may need."""

from functools import partial

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects import services
from macroportal.projects.access import get_project
from macroportal.projects.api.variables import VariableSerializer
from macroportal.projects.models import Role
from macroportal.warehouse.sql.values import Value
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.errors import at_field
from macroportal.web.schema import errors
from workflows.api.breaking import COUNT, OnBreakSerializer, check_consent
from workflows.services.project_variables import tried


class VariableDetail(Endpoint):
    @extend_schema(operation_id="get_variable", responses={200: VariableSerializer, **errors(404)})
    def get(self, request: Request, slug: str, name: str) -> Response:
        variables = get_project(request.user, slug).variables
        return Response(VariableSerializer(get_object_or_404(variables, name=name)).data)

    @extend_schema(
        operation_id="set_variable",
        request=VariableSerializer,
        parameters=[OnBreakSerializer, COUNT],
        responses={200: VariableSerializer, 201: VariableSerializer, **errors(403, 404, 409, 415)},
    )
    def put(self, request: Request, slug: str, name: str) -> Response:
        project = get_project(request.user, slug, Role.EDITOR)
        given = validated(VariableSerializer, request.data)["typed"]
        with at_field("value"):
            value = Value.from_json(given["plain"])
            value = value.converted(given["type_name"]) if given.get("type_name") else value
        change = partial(services.set_variable, request.user, project, name, value)
        trial = tried(request.user, project, change, partial(check_consent, request))
        (variable, created), count = trial.result, {COUNT.name: str(len(trial.consequences))}
        return Response(VariableSerializer(variable).data, 201 if created else 200, headers=count)

    @extend_schema(
        operation_id="delete_variable",
        parameters=[OnBreakSerializer, COUNT],
        responses={204: None, **errors(403, 404, 409)},
    )
    def delete(self, request: Request, slug: str, name: str) -> Response:
        project = get_project(request.user, slug, Role.EDITOR)
        variable = get_object_or_404(project.variables, name=name)
        change = partial(services.delete_variable, request.user, variable)
        trial = tried(request.user, project, change, partial(check_consent, request))
        return Response(status=204, headers={COUNT.name: str(len(trial.consequences))})
