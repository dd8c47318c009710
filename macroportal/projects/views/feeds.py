from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from macroportal.projects.access import get_project
from macroportal.projects.feeds import Feed
from macroportal.projects.tables import reading_table
from macroportal.projects.views.tables import frame


def table_connect(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug)
    with reading_table(project, name) as (session, table):
        feed, context = Feed.of(session, table), frame(session, name)
        origin = settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"
        context |= {
            "project": project,
            "table": table,
            "table_tab": "connect",
            "left_out": [label for _, label in feed.total_rows],
            "address": feed.address(origin, project),
            "power_query": feed.power_query(origin, project),
        }
        return render(request, "projects/table_connect.html", context)
