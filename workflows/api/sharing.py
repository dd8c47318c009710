"""Sharing a macro, and the library of those that other projects share."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.schema import errors
from workflows.definition.document import Document
from workflows.definition.fields import Model, ProjectSlug, field
from workflows.definition.validation import validate
from workflows.models import Verdict
from workflows.services.finding import get_workflow
from workflows.services.sharing import catalogue, owners


class SharingRequest(Model):
    projects: list[ProjectSlug] = field("Projects of yours", default=[], max_length=1000)
    everyone: bool = field("Everyone", default=False, strict=True)
    keep_others: bool = field(
        "Keep the others",
        "Go on sharing it with the projects that you are not in.",
        default=False,
        strict=True,
    )


class SlugsField(serializers.ListField):
    child = serializers.CharField()

    def to_representation(self, data: Any) -> list[Any]:
        return [project.slug for project in data]


class SharingSerializer(serializers.Serializer[Any]):
    everyone = serializers.BooleanField()
    projects = SlugsField(help_text="Those of yours that it is shared with.")
    other_projects = serializers.IntegerField(help_text="How many more, which you are not in.")
    calling_workflows = serializers.IntegerField(help_text="In all other projects.")
    calling_projects = SlugsField(help_text="Those of yours that call it.")
    other_calling_projects = serializers.IntegerField(help_text="How many more call it.")


@extend_schema_field(Document)  # type: ignore[arg-type]
class DocumentField(serializers.Field[Any, Any, Any, Any]):
    def to_representation(self, value: Document) -> dict[str, Any]:
        return value.to_json()


class CalledMacroSerializer(serializers.Serializer[Any]):
    revision = serializers.IntegerField()
    document = DocumentField(help_text="Without its tests.")


class LibraryEntrySerializer(serializers.Serializer[Any]):
    project = serializers.CharField()
    name = serializers.CharField(source="document.name")
    description = serializers.CharField(source="document.description", allow_blank=True)
    revision = serializers.IntegerField()
    verdict = serializers.ChoiceField(
        Verdict.choices, allow_null=True, help_text="Of its tests. Null once it is not shared."
    )
    test_count = serializers.IntegerField()


class LibraryMacroSerializer(LibraryEntrySerializer):
    revisions = serializers.ListField(child=serializers.IntegerField(), help_text="Newest first.")
    document = DocumentField(help_text="Without its tests.")
    calls = CalledMacroSerializer(source="bundle.called", many=True, help_text="Pinned with it.")


class LibraryQuerySerializer(serializers.Serializer[Any]):
    revision = serializers.IntegerField(
        required=False, min_value=1, max_value=2**31 - 1, help_text="The latest if left out."
    )


@extend_schema(tags=["workflows"])
class SharingDetail(Endpoint):
    @extend_schema(
        operation_id="get_sharing", responses={200: SharingSerializer, **errors(403, 404)}
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        """Whom a macro is shared with, and who calls it. For owners."""
        macro = get_workflow(get_project(request.user, slug, Role.OWNER), name)
        return Response(SharingSerializer(owners.sharing_of(request.user, macro)).data)

    @extend_schema(
        operation_id="put_sharing",
        request=SharingRequest,
        responses={200: SharingSerializer, **errors(403, 404, 409, 415)},
    )
    def put(self, request: Request, slug: str, name: str) -> Response:
        """Share it with these projects and no others. Those that call it already keep working."""
        macro = get_workflow(get_project(request.user, slug, Role.OWNER), name)
        owners.share(request.user, macro, **dict(validate(SharingRequest, request.data)))
        return self.get(request, slug, name)


@extend_schema(tags=["workflows"])
class LibraryList(Endpoint):
    @extend_schema(
        operation_id="list_library",
        responses={200: LibraryEntrySerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, slug: str) -> Response:
        """The macros that other projects share with this one, each at its latest revision."""
        page = self.paginate_queryset(catalogue.search(get_project(request.user, slug))) or []
        entries = LibraryEntrySerializer(catalogue.entries(page), many=True)
        return self.get_paginated_response(entries.data)


@extend_schema(tags=["workflows"])
class LibraryMacro(Endpoint):
    @extend_schema(
        operation_id="get_library_macro",
        parameters=[LibraryQuerySerializer],
        responses={200: LibraryMacroSerializer, **errors(404)},
    )
    def get(self, request: Request, slug: str, source: str, macro: str) -> Response:
        """A revision that is shared with this project, or that it pins."""
        project = get_project(request.user, slug)
        number = validated(LibraryQuerySerializer, request.query_params.dict()).get("revision")
        found = catalogue.look_up(project, source, macro, number)
        return Response(LibraryMacroSerializer(found).data)
