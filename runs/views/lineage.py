"""Where a table comes from, and what uses it."""

from django.http import HttpRequest, HttpResponse

from macroportal.projects.access import get_project
from macroportal.projects.tables import reading_table
from macroportal.warehouse.ledger.writes import last_writes
from macroportal.web.responses import render_page
from runs.models import Run
from runs.services.marks.lineage import lineage

WRITES_SHOWN = 5


def table_lineage(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug)
    with reading_table(project, name) as (session, _):
        writes = last_writes(session, name)[:WRITES_SHOWN]
        found = lineage(project, session, name)
    runs = project.runs.select_related("user", "firing").defer(*Run.LARGE_FIELDS)
    by_id = runs.in_bulk([write.run for write in writes])
    context = {
        "project": project,
        "name": name,
        "writes": [(write, by_id.get(write.run)) for write in writes],
        **vars(found),
    }
    return render_page(request, "runs/lineage.html", context, "lineage")
