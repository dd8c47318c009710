"""The progress of a large workbook, and then its file."""

from uuid import UUID

from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404

from macroportal.messages import Problem
from macroportal.projects.models import Project
from macroportal.projects.services import workbooks
from macroportal.web.responses import render_page


def workbook_page(request: HttpRequest, project: Project) -> HttpResponseBase:
    try:
        wanted = UUID(request.GET.get("workbook"))
    except ValueError:
        raise Http404 from None
    workbook = get_object_or_404(project.workbooks, pk=wanted, user=request.user.pk)
    problem = None
    try:
        workbooks.look(workbook)
    except Problem as failure:
        problem = failure.message
    if workbook.token and "as" in request.GET:
        return workbooks.finished_file(workbook)
    context = {"project": project, "workbook": workbook, "problem": problem}
    return render_page(request, "projects/workbook.html", context, "workbook")
