from typing import Any

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects import services
from macroportal.projects.access import require_unlimited
from macroportal.projects.services.tokens import MAX_DAYS
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.schema import errors


class TokenFieldsSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=100)

    def get_fields(self) -> dict[str, Any]:
        # A serializer has an attribute of this name.
        read_only = serializers.BooleanField(default=False, help_text="A viewer's rights at most.")
        return {**super().get_fields(), "read_only": read_only}


class NewTokenSerializer(TokenFieldsSerializer):
    project = serializers.SlugField(required=False, allow_null=True, help_text="A slug.")
    days = serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=MAX_DAYS
    )

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        # A misspelt limit would otherwise give a token without it.
        if unknown := self.initial_data.keys() - self.fields.keys():
            raise serializers.ValidationError(dict.fromkeys(unknown, _("There is no such field.")))
        return given


class TokenSerializer(TokenFieldsSerializer):
    id = serializers.IntegerField()
    prefix = serializers.CharField(help_text="How the token starts.")
    project = serializers.SlugField(source="project.slug", allow_null=True)
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)
    last_used_at = serializers.DateTimeField(allow_null=True)


class CreatedTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="It is not shown again.")


class TokenList(Endpoint):
    @extend_schema(
        operation_id="list_tokens", responses={200: TokenSerializer(many=True), **errors(403)}
    )
    def get(self, request: Request) -> Response:
        """Your tokens that are not revoked. A limited token cannot use these endpoints."""
        return self.page_of(services.tokens_of(request.user), TokenSerializer)

    @extend_schema(
        operation_id="create_token",
        request=NewTokenSerializer,
        responses={201: CreatedTokenSerializer, **errors(403, 415)},
    )
    def post(self, request: Request) -> Response:
        """Create a token, which is revoked when the one that sends this request is."""
        require_unlimited(request.user)
        asked = validated(NewTokenSerializer, request.data)
        token, secret = services.create_token(request.user, **asked)
        answer = {**TokenSerializer(token).data, "token": secret}
        return Response(answer, 201, headers={"Cache-Control": "no-store"})


class TokenDetail(Endpoint):
    @extend_schema(operation_id="revoke_token", responses={204: None, **errors(403, 404)})
    def delete(self, request: Request, id: int) -> Response:
        token = get_object_or_404(services.tokens_of(request.user), pk=id)
        services.revoke_token(request.user, token)
        return Response(status=204)
