"""The variables that all of a project's workflows share."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from macroportal.messages import Invalid, Message
from macroportal.projects import services
from macroportal.projects.access import get_project
from macroportal.projects.forms import ValueForm, VariableForm
from macroportal.projects.models import Project, Role
from macroportal.projects.variable_rows import variable_row
from macroportal.web.dialogs import Question, deletion
from macroportal.web.edits import merging
from macroportal.web.errors import problems_on
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import finish, render_page
from workflows.forms.consent import Unseen, change_project_variable
from workflows.services import saving


def variable_list(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    page = page_of(request, project.variables.filter(name__icontains=search_text(request)))
    rows = [variable_row(variable.name, variable.typed) for variable in page]
    context = {"project": project, "page": page, "rows": rows}
    return render_page(request, "projects/variable_list.html", context, "listing")


def variable_add(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)

    def add(answer: dict[str, Any]) -> None:
        name = answer["name"]
        if project.variables.filter(name=name).exists():
            said = Message("There is already a variable “%(name)s”. Edit that one.", name=name)
            raise Invalid([(("name",), said)])
        services.set_variable(request.user, project, name, answer["typed"])

    question = Question(_("New variable"), _("Save"))
    return _ask(request, project, question, add, _("The variable was saved."), VariableForm)


def variable_edit(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)

    def edit(answer: dict[str, Any]) -> None:
        services.set_variable(request.user, project, name, answer["typed"])

    question = Question(_("Edit “%(name)s”") % {"name": name}, _("Save"))
    with saving.exclusively(request.user, project):
        stored = {"typed": get_object_or_404(project.variables, name=name).typed}
        form_class, success = merging(ValueForm, stored), _("The variable was saved.")
        return _ask(request, project, question, edit, success, form_class, stored)


def variable_delete(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    variable = get_object_or_404(project.variables, name=name)

    def delete(answer: dict[str, Any]) -> None:
        services.delete_variable(request.user, variable)

    question = deletion(name, _("If a step or a schedule needs it, you are asked again."))
    return _ask(request, project, question, delete, _("The variable was deleted."))


def _ask(
    request: HttpRequest,
    project: Project,
    question: Question,
    change: Callable[[dict[str, Any]], None],
    success: str,
    form_class: type[forms.Form] = forms.Form,
    initial: dict[str, Any] | None = None,
) -> HttpResponse:
    """A dialog that makes `change(answer)`, once its author has seen what that would break."""
    data = request.POST if request.method == "POST" else None
    form = form_class(data, initial=initial, auto_id="dialog_%s")
    context = {"project": project, "form": form, **vars(question)}
    if form.is_valid():
        try:
            with problems_on(form):
                change_project_variable(request, project, partial(change, form.cleaned_data))
                return finish(request, reverse("variable_list", args=[project.slug]), success)
        except Unseen as unseen:
            context |= unseen.context
    return render(request, "projects/variable_question.html", context)
