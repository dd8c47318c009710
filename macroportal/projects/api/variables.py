from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import get_project
from macroportal.warehouse.sql.values import DIMENSION, ScalarType
from macroportal.web.endpoints import Endpoint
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
