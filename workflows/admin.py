"""Workflows in the admin. Each is one document, so its ports are saved as a new revision."""

import secrets
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from macroportal.projects.admin.base import (
    ReadOnly,
    ReadOnlyInline,
    ServiceAdmin,
    actor,
    time_column,
)
from workflows.definition.document import dump_step
from workflows.definition.library import calling_steps
from workflows.forms.clashes import opened_revision
from workflows.forms.ports import PortForm, PortsForm
from workflows.models import Revision, Step, Workflow
from workflows.services import saving, yaml_text


def _with_kept_rows(posted: QueryDict) -> QueryDict:
    """The page has no script to add and remove ports: it has spare rows, and a box to tick."""

    def is_kept(key: str) -> bool:
        is_spare = key.startswith("n") and not any(
            posted.get(f"{key}-{field}") for field in ("name", "default", "memo")
        )
        return not is_spare and key not in posted.getlist("removed")

    data = posted.copy()
    data.setlist("port", [key for key in posted.getlist("port") if is_kept(key)])
    return data


class StepInline(ReadOnlyInline):
    model = Step
    fields = ["name", "type", "tables_read", "tables_written"]

    @admin.display(description=_("reads"))
    def tables_read(self, step: Step) -> str:
        return ", ".join(step.reads)

    @admin.display(description=_("writes"))
    def tables_written(self, step: Step) -> str:
        return ", ".join(step.writes)


class RevisionInline(ReadOnlyInline):
    model = Revision
    fields = ["number", "user", "created"]
    created = staticmethod(time_column("created_at", _("created")))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Revision]:
        return Revision.objects.select_related("user", "workflow").defer(
            "content", "workflow__content"
        )


def _as_yaml(items: list[dict[str, Any]]) -> str:
    return format_html("<pre>{}</pre>", yaml_text.write(items)) if items else "-"


@admin.register(Workflow)
class WorkflowAdmin(ReadOnly, ServiceAdmin):
    list_display = ["name", "project", "type", "revision", "changed"]
    list_filter = ["type", "project"]
    search_fields = ["name", "project__name"]
    fields = ["project", "type", "description", "revision", "changed", "port_list", "calls"]
    change_form_template = "admin/workflow.html"
    delete_service = staticmethod(saving.delete)
    delete_warning = _("Their revisions and schedules go too. Their runs and tables stay.")
    changed = staticmethod(time_column("updated_at", _("changed")))

    @admin.display(description=_("ports"))
    def port_list(self, workflow: Workflow) -> str:
        return _as_yaml(workflow.document.to_json(brief=True).get("ports", []))

    @admin.display(description=_("calls"))
    def calls(self, workflow: Workflow) -> str:
        return _as_yaml([dump_step(s, brief=True) for s in calling_steps(workflow.document)])

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workflow]:
        return Workflow.objects.select_related("project").defer("content")

    def get_inlines(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        inlines: list[Any] = [StepInline, RevisionInline]
        return [inline for inline in inlines if inline.model.objects.filter(workflow=obj).exists()]

    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(self.edit_ports)
        return [path("<int:pk>/ports/", view, name="workflows_workflow_ports"), *super().get_urls()]

    def edit_ports(self, request: HttpRequest, pk: int) -> HttpResponse:
        workflow = get_object_or_404(Workflow, pk=pk, type="macro")
        opened = opened_revision(request, workflow)
        data = _with_kept_rows(request.POST) if request.method == "POST" else None
        form = PortsForm(opened.document, data)
        if form.is_bound and form.save(request, actor(request), workflow, opened):
            messages.success(request, gettext("The ports were saved."))
            return redirect("admin:workflows_workflow_change", pk)
        context = {
            "title": gettext("Ports of “%(name)s”") % {"name": workflow.name},
            "workflow": workflow,
            "revision": opened.number,
            "form": form,
            "rows": [*form.ports, *(PortForm(f"n{secrets.token_hex(4)}") for _ in range(2))],
            **form.questions,
        }
        return render(request, "admin/ports.html", self.admin_site.each_context(request) | context)
