"""The dialog that shares a macro, and the library of those that other projects share."""

from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from macroportal.projects.access import get_project, projects_of
from macroportal.projects.models import Role
from macroportal.web.dialogs import Question, ask
from macroportal.web.edits import merging
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import finish, render_page
from workflows.forms.ports import PortsForm
from workflows.forms.sharing import SharingForm
from workflows.services.sharing import catalogue, owners
from workflows.services.transfer import to_yaml
from workflows.views.revising import details_url, find_workflow, revision_number


def workflow_share(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    macro = find_workflow(request, slug, name, Role.OWNER)
    now = owners.sharing_of(request.user, macro)

    def share(answer: dict[str, Any]) -> HttpResponse:
        owners.share(request.user, macro, **answer)
        return finish(request, details_url(macro), _("The sharing was saved."))

    question = Question(
        _("Share “%(name)s”") % {"name": macro.name},
        _("Save"),
        _(
            "The projects that you choose can call it, and read each of its revisions with the "
            "macros that it calls. They see nothing else of this project. If you stop sharing it, "
            "the workflows that already call it go on working."
        ),
    )
    own = list(projects_of(request.user).exclude(pk=macro.project_id))
    initial = {
        "everyone": now.everyone,
        "projects": [project.slug for project in now.projects],
        "keep_others": now.other_projects > 0,
    }
    form = partial(merging(SharingForm, initial), own=own, others=now.other_projects)
    context: dict[str, Any] = {"project": macro.project, "workflow": macro}
    return ask(request, question, share, form, initial, "workflows/question.html", **context)


def library(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    page = page_of(request, catalogue.search(project, search_text(request)))
    context = {"project": project, "page": page, "entries": catalogue.entries(page)}
    return render_page(request, "workflows/library.html", context, "listing")


def library_macro(request: HttpRequest, slug: str, source: str, macro: str) -> HttpResponse:
    """Shows `?revision=`, or else the latest."""
    project = get_project(request.user, slug)
    number = revision_number(request.GET.get("revision", ""))
    found = catalogue.look_up(project, source, macro, number)
    context = {
        "project": project,
        "entry": found,
        "ports": PortsForm(found.document),
        "definitions": [(one, to_yaml(one.document)) for one in found.bundle.macros],
    }
    return render(request, "workflows/library_macro.html", context)
