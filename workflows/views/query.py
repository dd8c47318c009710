"""The Query tab."""

from dataclasses import asdict
from time import monotonic
from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from macroportal.files.options import ExportOptions
from macroportal.messages import Problem
from macroportal.projects.access import get_project
from macroportal.projects.models import Role
from macroportal.projects.views.tables import row_cells
from macroportal.warehouse.tables.column_types import NUMBERS
from macroportal.web.dialogs import Question, ask
from macroportal.web.responses import finish, render_page
from workflows.definition.validation import validate
from workflows.services import querying
from workflows.services.querying import TypedQuery
from workflows.views.step_forms.suggestions import suggestions

SHOWN_ROWS = 200


class StepForm(forms.Form):
    workflow = forms.CharField(
        label=gettext_lazy("Workflow"),
        help_text=gettext_lazy("The step goes at its end. A new name makes a workflow."),
        widget=forms.TextInput({"list": "workflow-list", "autocomplete": "off"}),
    )
    name = forms.CharField(label=gettext_lazy("Name of the step"))
    target = forms.CharField(
        label=gettext_lazy("Target table"),
        help_text=gettext_lazy("It is made, or replaced, when the workflow runs."),
    )


def query_page(request: HttpRequest, slug: str) -> HttpResponseBase:
    project = get_project(request.user, slug, Role.EDITOR)
    text = _posted(request)
    context: dict[str, Any] = {"project": project, "query": text, "seconds": settings.QUERY_SECONDS}
    try:
        if kind := request.POST.get("download"):
            options = ExportOptions(conventions="french" if kind == "french" else "standard")
            return querying.download(request.user, project, _typed(text), kind, options)
        if request.method == "POST":
            began = monotonic()
            answer = querying.first_rows(request.user, project, _typed(text), SHOWN_ROWS)
            context |= {
                "answer": answer,
                "headings": [(column, column.base_type in NUMBERS) for column in answer.columns],
                "rows": [row_cells(answer.columns, row) for row in answer.rows],
                "took": monotonic() - began,
            }
    except Problem as problem:
        context["problem"] = problem.message
    if request.headers.get("HX-Target") != "answer":
        context["suggestions"] = asdict(suggestions(project))
    return render_page(request, "workflows/query.html", context, "answer")


def query_save(request: HttpRequest, slug: str) -> HttpResponse:
    """A query may be too long for an address, so the dialog is opened by posting it."""
    project = get_project(request.user, slug, Role.EDITOR)
    question = Question(_("Save as a step"), _("Save"))
    template = "workflows/query_step.html"
    names = [one.name for one in project.workflows.all() if not one.is_macro]
    context = {"project": project, "query": _posted(request), "workflows": names}
    if "workflow" not in request.POST:
        form = StepForm(auto_id="dialog_%s")
        return render(request, template, {"form": form, **vars(question), **context})

    def save(answer: dict[str, Any]) -> HttpResponse:
        typed = _typed(_posted(request))
        name = answer.pop("workflow")
        workflow = querying.save_as_step(request.user, project, name, query=typed.query, **answer)
        return finish(request, workflow.get_absolute_url(), _("The step was saved."))

    return ask(request, question, save, StepForm, None, template, **context)


def _posted(request: HttpRequest) -> str:
    return request.POST.get("query", "").replace("\r\n", "\n")


def _typed(text: str) -> TypedQuery:
    if not text.strip():
        raise Problem("Write a query first.")
    return validate(TypedQuery, {"query": text})
