"""Where a table comes from, and what uses it."""

from django.http import HttpRequest, HttpResponse

from macroportal.projects.access import get_project
from macroportal.projects.tables import reading_table
from macroportal.warehouse.ledger.writes import last_writes
from macroportal.warehouse.sql.placeholders import could_be
from macroportal.web.responses import render_page
from workflows.definition.document import WorkflowType
from workflows.models import Step

WRITES_SHOWN = 5


def table_lineage(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug)
    with reading_table(project, name) as (session, _):
        writes = last_writes(session, name)[:WRITES_SHOWN]
    runs = project.runs.select_related("user", "firing").defer("content", "callees")
    by_id = runs.in_bulk([write.run for write in writes])
    # A macro's steps see their scratch schema, whatever their tables are called.
    steps = (
        Step.objects.filter(workflow__project=project)
        .exclude(workflow__type=WorkflowType.MACRO)
        .select_related("workflow")
        .defer("workflow__content")
        .order_by("workflow__name", "position")
    )
    context = {
        "project": project,
        "name": name,
        "writes": [(write, by_id.get(write.run)) for write in writes],
        "writers": [(step, found) for step in steps if (found := _match(name, step.writes))],
        "readers": [(step, found) for step in steps if (found := _match(name, step.reads))],
    }
    return render_page(request, "runs/lineage.html", context, "lineage")


def _match(table: str, names: list[str]) -> str | None:
    """The first name that is the table's, or could be once its variables are filled in."""
    fitting = (name for name in names if could_be(name, table))
    return table if table in names else next(fitting, None)
