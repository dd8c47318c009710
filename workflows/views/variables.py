"""A workflow's own variables."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from macroportal.messages import Invalid, Message
from macroportal.projects.forms import ValueForm, VariableForm
from macroportal.projects.models import Role
from macroportal.projects.variable_rows import VariableRow, variable_row
from macroportal.warehouse.sql.values import Value
from macroportal.web.dialogs import Question, deletion
from macroportal.web.errors import at_field
from workflows.definition.document import Document
from workflows.definition.fields import Identifier
from workflows.models import Workflow
from workflows.services import saving
from workflows.views.revising import ask_and_save, find_workflow


def variable_rows(document: Document) -> list[VariableRow]:
    return [variable_row(name, value) for name, value in document.variables.items()]


def workflow_variable_add(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)

    def add(answer: dict[str, Any], shown: int) -> Workflow:
        variable = answer["name"]
        with at_field("name"):
            Identifier(variable).check()
        if variable in workflow.document.variables:
            said = Message("There is already a variable “%(name)s”. Edit that one.", name=variable)
            raise Invalid([(("name",), said)])
        return _set(request, workflow, variable, answer, shown)

    question = Question(_("New variable"), _("Save"))
    return ask_and_save(
        request, workflow, question, add, _("The variable was saved."), VariableForm
    )


def workflow_variable_edit(request: HttpRequest, slug: str, name: str, key: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    # On POST a deleted variable is not a 404: the save is stale, and keeps what was typed.
    posted = request.method == "POST"
    value = workflow.document.variables.get(key) if posted else _variable(workflow, key)
    return ask_and_save(
        request,
        workflow,
        Question(_("Edit “%(name)s”") % {"name": key}, _("Save")),
        lambda answer, shown: _set(request, workflow, key, answer, shown),
        _("The variable was saved."),
        ValueForm,
        {"typed": value},
    )


def workflow_variable_delete(request: HttpRequest, slug: str, name: str, key: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    _variable(workflow, key)

    def delete(answer: dict[str, Any], shown: int) -> Workflow:
        document = workflow.document
        kept = {other: value for other, value in document.variables.items() if other != key}
        return saving.update(request.user, workflow, document.changed(variables=kept), shown)

    warning = _("Steps that use it will take the project’s variable of that name, or fail.")
    question = deletion(key, warning)
    return ask_and_save(request, workflow, question, delete, _("The variable was deleted."))


def _variable(workflow: Workflow, key: str) -> Value:
    if key not in workflow.document.variables:
        raise Http404(_("The workflow has no such variable."))
    return workflow.document.variables[key]


def _set(
    request: HttpRequest, workflow: Workflow, key: str, answer: dict[str, Any], shown: int
) -> Workflow:
    variables = workflow.document.variables | {key: answer["typed"]}
    document = workflow.document.changed(variables=variables)
    return saving.update(request.user, workflow, document, shown)
