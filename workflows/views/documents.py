"""Renaming or moving a document or a folder. It is here because it looks at the workflows."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from macroportal.projects import services
from macroportal.projects.access import get_project
from macroportal.projects.forms import PathForm
from macroportal.projects.models import Role
from macroportal.projects.views.documents import back_to
from macroportal.web.dialogs import Question, ask
from workflows.services.document_uses import uses_of


def document_rename(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    source = request.GET.get("path", "")

    def rename(answer: dict[str, Any]) -> HttpResponse:
        services.rename_document(request.user, project, source, answer["path"])
        return back_to(request, slug, answer["path"].rpartition("/")[0], _("It was renamed."))

    question, template = (
        Question(_("Rename or move"), _("Rename")),
        "workflows/document_rename.html",
    )
    context = {"project": project, "uses": uses_of(project, source)}
    return ask(request, question, rename, PathForm, {"path": source}, template, **context)
