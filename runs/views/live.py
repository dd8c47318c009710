"""What the pages of one run share."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django_htmx.http import reswap

from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.web.responses import render_page
from runs.models import Run
from runs.services.marks.old_runs import Since


def get_run(request: HttpRequest, slug: str, id: UUID, role: Role = Role.VIEWER) -> Run:
    runs = get_project(request.user, slug, role).runs.defer("callees")
    return get_object_or_404(runs.select_related("user", "workflow", "firing"), id=id)


def render_live(
    request: HttpRequest, run: Run, template: str, context: Mapping[str, Any]
) -> HttpResponse:
    """Polling, searching and paging all replace `#listing`."""
    context = {"project": run.project, "run": run, "since": Since(run), **context}
    swap: Any = "morph settle:0ms show:none"
    return reswap(render_page(request, template, context, "listing"), swap)
