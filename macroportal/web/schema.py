"""What the OpenAPI schema says of every endpoint: its errors, its summary, its parameters."""

from typing import Any

from drf_spectacular import openapi
from rest_framework import serializers

MEANINGS = {
    "200": "Done.",
    "201": "Created.",
    "202": "Accepted. Follow the run to learn how it ends.",
    "204": "Done, with nothing to say.",
    "400": "The input is invalid. `errors` has the path of each bad field.",
    "401": "The token is missing, unknown, expired or revoked.",
    "403": "Your role in the project, or a limit of your token, does not allow this.",
    "404": "There is no such thing, or you are not a member of its project.",
    "409": "The present state forbids this.",
    "415": "The body is not of a type that this endpoint reads.",
}


class ErrorSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField()


class FieldErrorSerializer(serializers.Serializer[Any]):
    path = serializers.CharField(
        allow_blank=True, help_text="Such as `steps.0.target`; empty for the request as a whole."
    )
    message = serializers.CharField()


class BadRequestSerializer(ErrorSerializer):
    errors = FieldErrorSerializer(many=True)  # type: ignore[assignment]


def errors(*statuses: int) -> dict[Any, Any]:
    """The given error responses, and the 400 and 401 that any endpoint may give."""
    return {400: BadRequestSerializer} | dict.fromkeys((401, *statuses), ErrorSerializer)


class AutoSchema(openapi.AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            operation.setdefault("summary", operation["operationId"].replace("_", " ").capitalize())
            for status, response in operation["responses"].items():
                if response["description"] in ("", "No response body"):
                    response["description"] = MEANINGS[status]
        return operation

    def get_tags(self) -> list[str]:
        """An endpoint that gives no `tags` is listed under its module's name."""
        return [self.view.__module__.rpartition(".")[2]]

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> dict[str, Any]:
        described: dict[str, Any] = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        if direction == "response" and "properties" in described:
            # A response has every key, including those that are optional in a request.
            described["required"] = list(described["properties"])
        return described
