from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects import services
from macroportal.projects.access import get_project, projects_of, require_all_rights
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.schema import errors


class ProjectSerializer(serializers.Serializer[Any]):
    slug = serializers.SlugField(read_only=True)
    name = serializers.CharField(max_length=100)
    role = serializers.ChoiceField(Role.choices, read_only=True, help_text="Yours.")
    created_at = serializers.DateTimeField(read_only=True)


class ProjectList(Endpoint):
    @extend_schema(
        operation_id="list_projects", responses={200: ProjectSerializer(many=True), **errors()}
    )
    def get(self, request: Request) -> Response:
        """The projects of which you are a member."""
        return self.page_of(projects_of(request.user), ProjectSerializer)

    @extend_schema(
        operation_id="create_project",
        request=ProjectSerializer,
        responses={201: ProjectSerializer, **errors(403, 409, 415)},
    )
    def post(self, request: Request) -> Response:
        """Create a project, with you as its owner. Names need not be unique; slugs are."""
        require_all_rights(request.user)
        name = validated(ProjectSerializer, request.data)["name"]
        return Response(ProjectSerializer(services.create_project(request.user, name)).data, 201)


class ProjectDetail(Endpoint):
    @extend_schema(operation_id="get_project", responses={200: ProjectSerializer, **errors(404)})
    def get(self, request: Request, slug: str) -> Response:
        return Response(ProjectSerializer(get_project(request.user, slug)).data)

    @extend_schema(
        operation_id="rename_project",
        request=ProjectSerializer,
        responses={200: ProjectSerializer, **errors(403, 404, 415)},
    )
    def put(self, request: Request, slug: str) -> Response:
        """Rename a project. Its slug stays."""
        project = get_project(request.user, slug, Role.OWNER)
        name = validated(ProjectSerializer, request.data)["name"]
        services.rename_project(request.user, project, name)
        return Response(ProjectSerializer(project).data)

    @extend_schema(operation_id="delete_project", responses={204: None, **errors(403, 404, 409)})
    def delete(self, request: Request, slug: str) -> Response:
        """Delete a project, with its tables, documents, workflows and runs."""
        services.delete_project(request.user, get_project(request.user, slug, Role.OWNER))
        return Response(status=204)
