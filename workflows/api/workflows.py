from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.messages import Invalid, Message
from macroportal.projects.access import Actor, get_project
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint, MomentField
from macroportal.web.schema import errors
from workflows.api.breaking import (
    COUNT,
    ConsequenceSerializer,
    OnBreakSerializer,
    check_consent,
    saved_response,
)
from workflows.api.etags import ETAG, IF_MATCH, based_on, check_not_moved, document_response
from workflows.api.schema import WorkflowRequest
from workflows.definition.document import Document, read_document
from workflows.definition.fields import Identifier, Model, Name, field
from workflows.definition.validation import validate
from workflows.models import TYPES, Workflow
from workflows.services import converting, ports, saving
from workflows.services.calls import broken_calls
from workflows.services.consequences import Consequence, of_deleting
from workflows.services.finding import get_workflow


class WorkflowEntrySerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    type = serializers.ChoiceField(list(TYPES))
    description = serializers.CharField()
    revision = serializers.IntegerField()
    updated_at = MomentField()
    broken_calls = serializers.SerializerMethodField(help_text="Its calling steps that would fail.")

    @extend_schema_field(ConsequenceSerializer(many=True))
    def get_broken_calls(self, workflow: Workflow) -> Any:
        found = self.context["broken"][workflow.pk]
        listed = [Consequence(workflow.name, one.step, one.message) for one in found]
        return ConsequenceSerializer(listed, many=True).data if listed else []


class RenameRequest(Model):
    name: Name = field("Name")


class RenamePortRequest(Model):
    port: Identifier = field("Port")
    name: Identifier = field("Name")


class WorkflowList(Endpoint):
    @extend_schema(
        operation_id="list_workflows",
        responses={200: WorkflowEntrySerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, slug: str) -> Response:
        project = get_project(request.user, slug)
        page = list(self.paginate_queryset(Workflow.objects.filter(project=project)) or [])
        context = {"broken": broken_calls(project, page)}
        entries = WorkflowEntrySerializer(page, many=True, context=context)
        return self.get_paginated_response(entries.data)


class WorkflowDetail(Endpoint):
    @extend_schema(
        operation_id="get_workflow", parameters=[ETAG], responses={200: Document, **errors(404)}
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        return document_response(get_workflow(get_project(request.user, slug), name))

    @extend_schema(
        operation_id="put_workflow",
        request=WorkflowRequest,
        parameters=[IF_MATCH, ETAG, OnBreakSerializer, COUNT],
        responses={200: Document, 201: Document, **errors(403, 404, 409, 415)},
    )
    def put(self, request: Request, slug: str, name: str) -> Response:
        project = get_project(request.user, slug, Role.EDITOR)
        data: Any = request.data
        document = read_document({"name": name, **data} if isinstance(data, dict) else data)
        if document.name != name:
            message = Message("This must be “%(name)s”, as in the address.", name=name)
            raise Invalid([(("name",), message)])
        with saving.exclusively(request.user, project):
            present = project.workflows.filter(name=name).first()
            if present:
                check_not_moved(request, present)
            if present and not document.is_macro:
                kept = {"ports", "tests"} - data.keys()
                document = document.changed(**{k: getattr(present.document, k) for k in kept})
            response = saved_response(
                request,
                project,
                name,
                lambda: saving.put(request.user, project, document, based_on(request))[0],
            )
        response.status_code = 200 if present else 201
        return response

    @extend_schema(
        operation_id="delete_workflow",
        parameters=[OnBreakSerializer],
        responses={204: None, **errors(403, 404, 409)},
    )
    def delete(self, request: Request, slug: str, name: str) -> Response:
        project = get_project(request.user, slug, Role.EDITOR)
        workflow = get_workflow(project, name)
        check_consent(request, of_deleting(workflow))
        saving.delete(request.user, workflow)
        return Response(status=204)


class Rename(Endpoint):
    @extend_schema(
        operation_id="rename_workflow",
        request=RenameRequest,
        parameters=[IF_MATCH, ETAG],
        responses={200: Document, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, slug: str, name: str) -> Response:
        """Its callers follow, in every revision."""
        workflow = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        document = workflow.document.changed(name=validate(RenameRequest, request.data).name)
        read = based_on(request) or workflow.revision
        return document_response(saving.update(request.user, workflow, document, read))


class RenamePort(Endpoint):
    @extend_schema(
        operation_id="rename_port",
        request=RenamePortRequest,
        parameters=[IF_MATCH, ETAG, OnBreakSerializer, COUNT],
        responses={200: Document, **errors(403, 404, 409, 415)},
    )
    def post(self, request: Request, slug: str, name: str) -> Response:
        """The macro's steps and its callers' bindings follow."""
        macro = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        asked = validate(RenamePortRequest, request.data)
        return saved_response(
            request,
            macro.project,
            name,
            lambda: ports.rename(request.user, macro, asked.port, asked.name, based_on(request)),
        )


@extend_schema(
    request=None,
    parameters=[ETAG, OnBreakSerializer, COUNT],
    responses={200: Document, **errors(403, 404, 409)},
)
class Conversion(Endpoint):
    convert: ClassVar[Callable[[Actor, Workflow], Workflow]]

    def post(self, request: Request, slug: str, name: str) -> Response:
        workflow = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        convert = partial(type(self).convert, request.user, workflow)
        return saved_response(request, workflow.project, name, convert)


@extend_schema_view(post=extend_schema(operation_id="convert_to_advanced"))
class ConvertToAdvanced(Conversion):
    """Chains a standard workflow's steps, so that their order holds."""

    convert = converting.convert_to_advanced


@extend_schema_view(post=extend_schema(operation_id="convert_to_macro"))
class ConvertToMacro(Conversion):
    """Refused, naming each step, while the workflow holds a step that a macro may not."""

    convert = converting.convert_to_macro


@extend_schema_view(post=extend_schema(operation_id="demote_to_advanced"))
class Demote(Conversion):
    """The ports stay stored. Callers fail with “not a macro” until the next conversion."""

    convert = converting.demote
