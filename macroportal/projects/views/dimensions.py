from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from macroportal.projects.access import get_project
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.dimensions.members import (
    MOST_FOUND,
    children,
    list_dimensions,
    named_like,
)
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import is_htmx, render_page

BRANCH_SIZE = 200


def dimension_list(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    with sessions.reading(project.database) as session:
        found = list_dimensions(session)
    wanted = search_text(request).casefold()
    page = page_of(request, [d for d in found if wanted in d.name.casefold()])
    context = {"project": project, "page": page}
    return render_page(request, "projects/dimension_list.html", context, "listing")


def dimension_tree(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """The roots, the members that a search finds, or for HTMX those under `?parent=`."""
    project = get_project(request.user, slug)
    parent, wanted = request.GET.get("parent"), search_text(request)
    with sessions.reading(project.database) as session:
        members = named_like(session, name, wanted) if wanted else children(session, name, parent)
        context = {"project": project, "name": name, "page": page_of(request, members, BRANCH_SIZE)}
        if is_htmx(request) and request.headers.get("HX-Target") != "listing":
            return render(request, "projects/dimension_tree.html#branch", context)
        dimension = next((d for d in list_dimensions(session) if d.name == name), None)
    if dimension is None:
        raise Http404
    context |= {"dimension": dimension, "wanted": wanted, "most_found": MOST_FOUND}
    return render_page(request, "projects/dimension_tree.html", context, "listing")
