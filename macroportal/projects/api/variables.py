from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects import services
from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.warehouse.sql.values import DIMENSION, ScalarType, Value
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.errors import at_field
from macroportal.web.schema import errors

SCALAR = {"type": ["string", "number", "boolean", "null"]}


# `allow_null` adds the last type.
@extend_schema_field({"type": SCALAR["type"][:-1]})
class ScalarField(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> Any:
        return data

    def to_representation(self, value: Any) -> Any:
        return value


class VariableSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(read_only=True)
    type = serializers.ChoiceField(
        [*(scalar.value for scalar in ScalarType), DIMENSION],
        source="typed.type_name",
        required=False,
        allow_null=True,
        help_text="Without one, the value has its JSON type, and text takes that of its context.",
    )
    value = ScalarField(
        source="typed.plain", allow_null=True, help_text="Decimals come back as strings."
    )


class VariableList(Endpoint):
    @extend_schema(
        operation_id="list_variables", responses={200: VariableSerializer(many=True), **errors(404)}
    )
    def get(self, request: Request, slug: str) -> Response:
        return self.page_of(get_project(request.user, slug).variables.all(), VariableSerializer)


class VariableDetail(Endpoint):
    @extend_schema(operation_id="get_variable", responses={200: VariableSerializer, **errors(404)})
    def get(self, request: Request, slug: str, name: str) -> Response:
        variables = get_project(request.user, slug).variables
        return Response(VariableSerializer(get_object_or_404(variables, name=name)).data)

    @extend_schema(
        operation_id="set_variable",
        request=VariableSerializer,
        responses={200: VariableSerializer, 201: VariableSerializer, **errors(403, 404, 415)},
    )
    def put(self, request: Request, slug: str, name: str) -> Response:
        project = get_project(request.user, slug, Role.EDITOR)
        given = validated(VariableSerializer, request.data)["typed"]
        with at_field("value"):
            value = Value.from_json(given["plain"])
            value = value.converted(given["type_name"]) if given.get("type_name") else value
        variable, created = services.set_variable(request.user, project, name, value)
        return Response(VariableSerializer(variable).data, 201 if created else 200)

    @extend_schema(operation_id="delete_variable", responses={204: None, **errors(403, 404)})
    def delete(self, request: Request, slug: str, name: str) -> Response:
        variables = get_project(request.user, slug, Role.EDITOR).variables
        services.delete_variable(request.user, get_object_or_404(variables, name=name))
        return Response(status=204)
