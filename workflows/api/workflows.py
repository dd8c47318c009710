from collections.abc import Callable
from typing import Any, ClassVar

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.messages import Invalid, Message
from macroportal.projects.access import Actor, get_project
from macroportal.projects.models import Role
from macroportal.web.endpoints import Endpoint
from macroportal.web.schema import errors
from workflows.api.etags import ETAG, IF_MATCH, based_on, document_response
from workflows.api.schema import WorkflowRequest
from workflows.definition.document import Document, read_document
from workflows.models import Workflow
from workflows.services import converting, saving
from workflows.services.finding import get_workflow


class WorkflowEntrySerializer(serializers.ModelSerializer[Workflow]):
    class Meta:
        model = Workflow
        fields = ["name", "type", "description", "revision", "updated_at"]


class WorkflowList(Endpoint):
    @extend_schema(
        operation_id="list_workflows",
        responses={200: WorkflowEntrySerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, slug: str) -> Response:
        workflows = get_project(request.user, slug).workflows.defer("content")
        return self.page_of(workflows, WorkflowEntrySerializer)


class WorkflowDetail(Endpoint):
    @extend_schema(
        operation_id="get_workflow", parameters=[ETAG], responses={200: Document, **errors(404)}
    )
    def get(self, request: Request, slug: str, name: str) -> Response:
        return document_response(get_workflow(get_project(request.user, slug), name))

    @extend_schema(
        operation_id="put_workflow",
        request=WorkflowRequest,
        parameters=[IF_MATCH, ETAG],
        responses={200: Document, 201: Document, **errors(403, 404, 409, 415)},
    )
    def put(self, request: Request, slug: str, name: str) -> Response:
        project = get_project(request.user, slug, Role.EDITOR)
        data: Any = request.data
        document = read_document({"name": name, **data} if isinstance(data, dict) else data)
        if document.name != name:
            message = Message("This must be “%(name)s”, as in the address.", name=name)
            raise Invalid([(("name",), message)])
        if "ports" not in data and not document.is_macro:
            present = project.workflows.filter(name=name).first()
            document = document.changed(ports=present.document.ports) if present else document
        workflow, created = saving.put(request.user, project, document, based_on(request))
        return document_response(workflow, 201 if created else 200)

    @extend_schema(operation_id="delete_workflow", responses={204: None, **errors(403, 404, 409)})
    def delete(self, request: Request, slug: str, name: str) -> Response:
        project = get_project(request.user, slug, Role.EDITOR)
        saving.delete(request.user, get_workflow(project, name))
        return Response(status=204)


@extend_schema(request=None, parameters=[ETAG], responses={200: Document, **errors(403, 404, 409)})
class Conversion(Endpoint):
    convert: ClassVar[Callable[[Actor, Workflow], Workflow]]

    def post(self, request: Request, slug: str, name: str) -> Response:
        workflow = get_workflow(get_project(request.user, slug, Role.EDITOR), name)
        return document_response(type(self).convert(request.user, workflow))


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
