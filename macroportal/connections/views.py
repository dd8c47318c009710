"""The outside tables, in the form of an Import query step."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from macroportal.connections.grants import Grants
from macroportal.messages import Problem
from macroportal.outside import browsing
from macroportal.outside.failures import no_answer
from macroportal.projects.access import get_project
from macroportal.projects.models import Project, Role
from macroportal.warehouse.connection import clients
from macroportal.warehouse.connection.stopping import Interrupted
from macroportal.web.errors import translated

SECONDS = 15
MAX_TABLES = 100


@require_POST
def outside_tables(request: HttpRequest, slug: str) -> HttpResponse:
    """The tables of the form's connection that match its search, or the columns of `?table=`."""
    project = get_project(request.user, slug, Role.EDITOR)
    name = request.POST.get("connection", "")
    try:
        context = _browse(request, project, name)
    except Problem as problem:
        context = {"problem": translated(problem.message)}
    except Interrupted:
        context = {"problem": translated(no_answer(name, SECONDS))}
    return render(request, "connections/tables.html", context | {"project": project})


def _browse(request: HttpRequest, project: Project, name: str) -> dict[str, Any]:
    if not name:
        raise Problem("Choose a connection to see its tables.")
    database = Grants(project).database(name)
    with clients.time_limit(project.database, SECONDS) as stop, database.opened(stop) as driver:
        if table := request.GET.get("table"):
            return {"layout": browsing.layout(driver, request.GET.get("schema", ""), table)}
        found = browsing.tables(driver, request.POST.get("table_search", "").strip())
    return {"tables": found[:MAX_TABLES], "has_more": len(found) > MAX_TABLES}
