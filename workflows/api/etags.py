"""A workflow's revision as its ETag, so that a stale save is refused."""

from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.messages import Problem
from workflows.models import Workflow

ETAG = OpenApiParameter(
    "ETag",
    location=OpenApiParameter.HEADER,
    description="The revision's number, for `If-Match`.",
    required=True,
    response=[200, 201],
)
IF_MATCH = OpenApiParameter(
    "If-Match",
    location=OpenApiParameter.HEADER,
    description="The ETag that the workflow was read with. A newer revision gives 409.",
)


def document_response(workflow: Workflow, status: int = 200) -> Response:
    return Response(workflow.document.to_json(), status, headers={"ETag": f'"{workflow.revision}"'})


def based_on(request: Request) -> int | None:
    tag = request.headers.get("If-Match", "*").removeprefix("W/").strip('"')
    if tag != "*" and not (tag.isascii() and tag.isdigit() and len(tag) < 10):
        raise Problem("If-Match takes the ETag that came with the workflow.")
    return None if tag == "*" else int(tag)
