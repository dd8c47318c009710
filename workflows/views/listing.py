from django.http import HttpRequest, HttpResponse

from macroportal.projects.access import get_project
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import render_page


def workflow_list(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    page = page_of(request, project.workflows.filter(name__icontains=search_text(request)))
    context = {"project": project, "page": page}
    return render_page(request, "workflows/workflow_list.html", context, "listing")
