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
from workflows.forms.clashes import opened_revision
from workflows.views.revising import ask_and_merge, find_workflow


def variable_rows(document: Document) -> list[VariableRow]:
    return [variable_row(name, value) for name, value in document.variables.items()]


def workflow_variable_add(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)

    def add(document: Document, answer: dict[str, Any]) -> Document:
        variable = answer["name"]
        with at_field("name"):
            Identifier(variable).check()
        if variable in document.variables:
            said = Message("There is already a variable “%(name)s”. Edit that one.", name=variable)
            raise Invalid([(("name",), said)])
        return _set(document, variable, answer)

    question = Question(_("New variable"), _("Save"))
    return ask_and_merge(
        request, workflow, question, add, _("The variable was saved."), VariableForm
    )


def workflow_variable_edit(request: HttpRequest, slug: str, name: str, key: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    value = _variable(opened_revision(request, workflow).document, key)
    return ask_and_merge(
        request,
        workflow,
        Question(_("Edit “%(name)s”") % {"name": key}, _("Save")),
        lambda document, answer: _set(document, key, answer),
        _("The variable was saved."),
        ValueForm,
        {"typed": value},
    )


def workflow_variable_delete(request: HttpRequest, slug: str, name: str, key: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    _variable(opened_revision(request, workflow).document, key)

    def delete(document: Document, answer: dict[str, Any]) -> Document:
        kept = {other: value for other, value in document.variables.items() if other != key}
        return document.changed(variables=kept)

    warning = _("Steps that use it will take the project’s variable of that name, or fail.")
    question = deletion(key, warning)
    return ask_and_merge(request, workflow, question, delete, _("The variable was deleted."))


def _variable(document: Document, key: str) -> Value:
    if key not in document.variables:
        raise Http404(_("The workflow has no such variable."))
    return document.variables[key]


def _set(document: Document, key: str, answer: dict[str, Any]) -> Document:
    return document.changed(variables=document.variables | {key: answer["typed"]})
