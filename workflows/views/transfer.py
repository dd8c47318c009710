"""Downloading workflows as YAML, and importing them after showing what would change."""

from hashlib import sha256
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from macroportal.messages import Invalid, Problem
from macroportal.projects.access import get_project
from macroportal.projects.models import Project, Role
from macroportal.web.responses import as_attachment, finish, render_page
from workflows.models import TYPES, stored
from workflows.services import consequences, transfer
from workflows.services.transfer import Outcome, Report

OUTCOMES = {
    Outcome.CREATED: _("Will be created"),
    Outcome.REPLACED: _("Will be replaced"),
    Outcome.UNCHANGED: _("Unchanged"),
}


class ImportForm(forms.Form):
    file = forms.FileField(
        label=_("YAML file"),
        help_text=_("One workflow or several, as Export writes them."),
        widget=forms.FileInput(
            {
                "accept": ".yaml,.yml,.json",
                "data-max-bytes": transfer.MAX_FILE_BYTES,
                "data-too-large": _("This file is too large. Split it into several files."),
            }
        ),
    )
    # The fingerprint of the changes that were shown.
    seen = forms.CharField(required=False)


def workflow_export(request: HttpRequest, slug: str) -> HttpResponse:
    names = request.GET.getlist("name")
    text = transfer.export(get_project(request.user, slug), names)
    response = HttpResponse(text, content_type="application/yaml; charset=utf-8")
    return as_attachment(response, f"{names[0] if len(names) == 1 else slug}.yaml")


def workflow_import(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    context: dict[str, Any] = {"project": project, "form": form}
    try:
        report = _import_if_seen(request, project, form.cleaned_data) if form.is_valid() else None
    except Invalid as invalid:
        context["reasons"] = [message for _path, message in invalid.errors]
    except Problem as problem:
        context["reasons"] = [problem.message]
    else:
        imported = report.workflows if report else []
        changes = sum(
            item.outcome is not Outcome.UNCHANGED or bool(item.added) for item in imported
        )
        if report and form.cleaned_data["seen"] == _fingerprint(report):
            said = ngettext(
                "%(count)s workflow was imported.", "%(count)s workflows were imported.", changes
            )
            return finish(request, reverse("workflow_list", args=[slug]), said % {"count": changes})
        if report:
            # Keep a valid file selected. Clear an invalid one, or picking it again fires no event.
            form.fields["file"].widget.attrs["hx-preserve"] = "true"
            context |= {
                "rows": [(i, TYPES[i.document.type], OUTCOMES[i.outcome]) for i in imported],
                "changes": changes,
                "consequences": report.consequences,
                "seen": _fingerprint(report),
                "outdated": bool(form.cleaned_data["seen"]),
            }
    return render_page(request, "workflows/transfer_import.html", context, "import")


def _import_if_seen(request: HttpRequest, project: Project, answer: dict[str, Any]) -> Report:
    """Import only if the file and the project have not changed since the preview."""
    content = answer["file"].read(transfer.MAX_FILE_BYTES + 1)
    return transfer.import_file(
        request.user, project, content, lambda report: answer["seen"] == _fingerprint(report)
    )


def _fingerprint(report: Report) -> str:
    saved = [(*map(stored, [i.document, *i.added]), i.based_on) for i in report.workflows]
    return sha256(repr((saved, consequences.fingerprint(report.consequences))).encode()).hexdigest()
