from django.http import HttpRequest, HttpResponse

from macroportal.projects.access import get_project
from macroportal.web.responses import render_page
from workflows.services.finding import get_workflow
from workflows.views.graph import graph_data


def workflow_editor(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug)
    workflow = get_workflow(project, name)
    context = {"project": project, "workflow": workflow, "graph": graph_data(workflow.document, {})}
    return render_page(request, "workflows/editor.html", context)
