"""The page of one run."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from macroportal.projects.access import get_project


def run_detail(request: HttpRequest, slug: str, id: UUID) -> HttpResponse:
    project = get_project(request.user, slug)
    run = get_object_or_404(project.runs, id=id)
    return render(request, "runs/detail.html", {"project": project, "run": run})
