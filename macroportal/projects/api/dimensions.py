from typing import Any

from django.http import Http404
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import get_project
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.dimensions.members import (
    MOST_FOUND,
    children,
    list_dimensions,
    named_like,
)
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.schema import errors


class DimensionSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    member_count = serializers.IntegerField()
    levels = serializers.IntegerField()
    version = serializers.IntegerField(help_text="Rises with every write.")


class DimensionMemberSerializer(serializers.Serializer[Any]):
    member = serializers.CharField()
    parent = serializers.CharField(allow_null=True)  # type: ignore[assignment]
    depth = serializers.IntegerField(help_text="0 for a root.")
    is_leaf = serializers.BooleanField()
    path = serializers.ListField(child=serializers.CharField())


class BranchSerializer(serializers.Serializer[Any]):
    parent = serializers.CharField(required=False, trim_whitespace=False)  # type: ignore[assignment]
    search = serializers.CharField(
        required=False, help_text=f"Part of a name, in any case. It finds at most {MOST_FOUND}."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if len(attrs) > 1:
            raise serializers.ValidationError(_("Give either parent or search."))
        return attrs


class DimensionList(Endpoint):
    @extend_schema(
        operation_id="list_dimensions",
        responses={200: DimensionSerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, slug: str) -> Response:
        with sessions.reading(get_project(request.user, slug).database) as session:
            return self.page_of(list_dimensions(session), DimensionSerializer)


class DimensionMembers(Endpoint):
    @extend_schema(
        operation_id="list_dimension_members",
        parameters=[BranchSerializer],
        responses={200: DimensionMemberSerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        """The members directly under `parent`, those that `search` finds, or the roots."""
        project = get_project(request.user, slug)
        given = validated(BranchSerializer, request.query_params)
        with sessions.reading(project.database) as session:
            if "search" in given:
                members = named_like(session, name, given["search"])
            else:
                members = children(session, name, given.get("parent"))
            if not members and all(d.name != name for d in list_dimensions(session)):
                raise Http404(_("The project has no dimension “%(name)s”.") % {"name": name})
        return self.page_of(members, DimensionMemberSerializer)
