from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects import services
from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.schema import errors


class MemberSerializer(serializers.Serializer[Any]):
    username = serializers.CharField(source="user.username", read_only=True)
    role = serializers.ChoiceField(Role.choices)


class MemberList(Endpoint):
    @extend_schema(
        operation_id="list_members", responses={200: MemberSerializer(many=True), **errors(404)}
    )
    def get(self, request: Request, slug: str) -> Response:
        members = get_project(request.user, slug).members.select_related("user")
        return self.page_of(members.order_by("user__username"), MemberSerializer)


class MemberDetail(Endpoint):
    @extend_schema(operation_id="get_member", responses={200: MemberSerializer, **errors(404)})
    def get(self, request: Request, slug: str, username: str) -> Response:
        members = get_project(request.user, slug).members
        return Response(MemberSerializer(get_object_or_404(members, user__username=username)).data)

    @extend_schema(
        operation_id="set_member",
        request=MemberSerializer,
        responses={200: MemberSerializer, 201: MemberSerializer, **errors(403, 404, 409, 415)},
    )
    def put(self, request: Request, slug: str, username: str) -> Response:
        """Add a member or change their role. A project always keeps an owner."""
        project = get_project(request.user, slug, Role.OWNER)
        role = validated(MemberSerializer, request.data)["role"]
        member, created = services.set_member(request.user, project, username, role)
        return Response(MemberSerializer(member).data, 201 if created else 200)

    @extend_schema(operation_id="remove_member", responses={204: None, **errors(403, 404, 409)})
    def delete(self, request: Request, slug: str, username: str) -> Response:
        members = get_project(request.user, slug, Role.OWNER).members
        services.remove_member(request.user, get_object_or_404(members, user__username=username))
        return Response(status=204)
