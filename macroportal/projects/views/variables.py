from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _

from macroportal.messages import Invalid, Message
from macroportal.projects import services
from macroportal.projects.access import get_project
from macroportal.projects.forms import ValueForm, VariableForm
from macroportal.projects.models import Project, Role
from macroportal.projects.variable_rows import variable_row
from macroportal.web.dialogs import Question, ask, deletion
from macroportal.web.edits import merging
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import finish, render_page


def variable_list(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    page = page_of(request, project.variables.filter(name__icontains=search_text(request)))
    rows = [variable_row(variable.name, variable.typed) for variable in page]
    context = {"project": project, "page": page, "rows": rows}
    return render_page(request, "projects/variable_list.html", context, "listing")


def variable_add(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)

    def add(answer: dict[str, Any]) -> HttpResponse:
        name = answer["name"]
        if project.variables.filter(name=name).exists():
            said = Message("There is already a variable “%(name)s”. Edit that one.", name=name)
            raise Invalid([(("name",), said)])
        return _save(request, project, name, answer)

    return ask(request, Question(_("New variable"), _("Save")), add, VariableForm, project=project)


@transaction.atomic
def variable_edit(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    stored = {"typed": get_object_or_404(project.variables.select_for_update(), name=name).typed}
    return ask(
        request,
        Question(_("Edit “%(name)s”") % {"name": name}, _("Save")),
        lambda answer: _save(request, project, name, answer),
        merging(ValueForm, stored),
        stored,
        project=project,
    )


def variable_delete(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    variable = get_object_or_404(project.variables, name=name)

    def delete(answer: dict[str, Any]) -> HttpResponse:
        services.delete_variable(request.user, variable)
        url = reverse("variable_list", args=[slug])
        return finish(request, url, _("The variable was deleted."))

    warning = _("Steps that use this variable will fail, unless their workflow defines it.")
    return ask(request, deletion(name, warning), delete, project=project)


def _save(
    request: HttpRequest, project: Project, name: str, answer: dict[str, Any]
) -> HttpResponse:
    services.set_variable(request.user, project, name, answer["typed"])
    url = reverse("variable_list", args=[project.slug])
    return finish(request, url, _("The variable was saved."))
