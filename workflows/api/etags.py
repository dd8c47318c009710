"""A workflow's revision as its ETag, so that a stale save is refused.

A move on the canvas makes no revision, so after one the ETag goes on with a dot and a number.
"""

import re

from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.messages import Conflict, Problem
from workflows.models import Workflow
from workflows.services.history import last_move

ETAG = OpenApiParameter(
    "ETag",
    location=OpenApiParameter.HEADER,
    description="Stands for the revision and its layout, in `If-Match`.",
    required=True,
    response=[200, 201],
)
IF_MATCH = OpenApiParameter(
    "If-Match",
    location=OpenApiParameter.HEADER,
    description="The ETag that the workflow was read with. A newer revision gives 409.",
)


def document_response(workflow: Workflow, status: int = 200) -> Response:
    return Response(workflow.document.to_json(), status, headers={"ETag": f'"{_etag(workflow)}"'})


def based_on(request: Request) -> int | None:
    tag = _given(request)
    return None if tag == "*" else int(tag.partition(".")[0])


def check_not_moved(request: Request, workflow: Workflow) -> None:
    """For a request that replaces the steps' positions."""
    if based_on(request) == workflow.revision and _given(request) != _etag(workflow):
        raise Conflict(
            "Steps of “%(name)s” were moved on the canvas since you read it. Nothing was "
            "overwritten: read it again, and send its new ETag.",
            name=workflow.name,
        )


def _given(request: Request) -> str:
    tag = request.headers.get("If-Match", "*").removeprefix("W/").strip('"')
    if not re.fullmatch(r"\*|[0-9]{1,9}(\.[0-9]+)?", tag):
        raise Problem("If-Match takes the ETag that came with the workflow.")
    return tag


def _etag(workflow: Workflow) -> str:
    move = last_move(workflow)
    return f"{workflow.revision}.{move}" if move else str(workflow.revision)
