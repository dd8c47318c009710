"""Error responses and paged lists, for `extend_schema`."""

from typing import Any

from rest_framework import serializers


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
