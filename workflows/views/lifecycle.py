"""The dialogs that make, rename, convert, duplicate and delete a workflow."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from macroportal.projects.access import Actor, get_project
from macroportal.projects.forms import NameForm
from macroportal.projects.models import Role
from macroportal.web.dialogs import Question, ask, deletion
from macroportal.web.responses import finish
from workflows.definition.document import Document
from workflows.definition.rules import forbidden_in_macro
from workflows.definition.validation import validate
from workflows.forms.workflow import DescribeForm, NewWorkflowForm
from workflows.models import Workflow
from workflows.services import converting, saving
from workflows.services.consequences import of_deleting
from workflows.services.references import calls_in_use
from workflows.views.revising import ask_and_merge, ask_and_save, details_url, find_workflow


def workflow_create(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)

    def create(answer: dict[str, Any]) -> HttpResponse:
        workflow = saving.create(request.user, project, validate(Document, answer))
        return finish(request, details_url(workflow), _("The workflow was created."))

    question = Question(_("New workflow"), _("Create workflow"))
    return ask(request, question, create, NewWorkflowForm, project=project)


def workflow_rename(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)

    def change(document: Document, answer: dict[str, Any]) -> Document:
        return document.changed(**answer)

    question = Question(_("Name and description"), _("Save"), _("Callers follow a new name."))
    initial = {"name": workflow.name, "description": workflow.description}
    success = _("The workflow was saved.")
    return ask_and_merge(request, workflow, question, change, success, DescribeForm, initial)


def workflow_duplicate(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)

    def duplicate(answer: dict[str, Any]) -> HttpResponse:
        twin = saving.duplicate(request.user, workflow, answer["name"])
        return finish(request, details_url(twin), _("The workflow was duplicated."))

    question = Question(
        _("Duplicate “%(name)s”") % {"name": workflow.name},
        _("Duplicate"),
        _("The copy has the same steps, ports and variables, and no runs or schedules."),
    )
    initial = {"name": _("%(name)s (copy)") % {"name": workflow.name[:90]}}
    context: dict[str, Any] = {"project": workflow.project, "workflow": workflow}
    return ask(
        request, question, duplicate, NameForm, initial, "workflows/question.html", **context
    )


def workflow_delete(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)

    def delete(answer: dict[str, Any]) -> HttpResponse:
        saving.delete(request.user, workflow)
        url = reverse("workflow_list", args=[slug])
        return finish(request, url, _("The workflow was deleted."))

    warning = _(
        "Its revisions and schedules go with it. Its runs, and the tables that it wrote, stay."
    )
    question = deletion(workflow.name, warning)
    context: dict[str, Any] = {
        "project": workflow.project,
        "workflow": workflow,
        "consequences": of_deleting(workflow),
        "callers": calls_in_use(workflow),
    }
    return ask(request, question, delete, template="workflows/delete.html", **context)


def workflow_to_advanced(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    question = Question(
        _("Convert “%(name)s” to advanced?") % {"name": workflow.name},
        _("Convert to Advanced"),
        _("Its steps are connected one after another, so they run in the same order."),
    )
    success = _("The workflow is now advanced.")
    return _convert(request, workflow, question, converting.convert_to_advanced, success)


def workflow_to_macro(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    question = Question(
        _("Convert “%(name)s” to a macro?") % {"name": workflow.name},
        _("Convert to Macro"),
        _(
            "A macro is called by other workflows, and no longer runs by itself. It sees only "
            "the tables that its ports bring in."
        ),
    )
    return _convert(
        request,
        workflow,
        question,
        converting.convert_to_macro,
        _("The workflow is now a macro."),
        obstacles=[(s.name, forbidden_in_macro(s)) for s in workflow.document.steps if s.effect],
    )


def workflow_demote(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    question = Question(
        _("Demote “%(name)s” to advanced?") % {"name": workflow.name},
        _("Demote to Advanced"),
        _("It can no longer be called as a macro. Its ports return if you convert it again."),
        danger=True,
    )
    success = _("The workflow is now advanced.")
    return _convert(request, workflow, question, converting.demote, success)


def _convert(
    request: HttpRequest,
    workflow: Workflow,
    question: Question,
    convert: Callable[[Actor, Workflow], Workflow],
    success: str,
    **context: Any,
) -> HttpResponse:
    def save(shown: int) -> Workflow:
        # It is the latest revision that is converted, so no one's change is lost.
        return convert(request.user, workflow)

    template = "workflows/convert.html"
    return ask_and_save(request, workflow, question, save, success, template=template, **context)
