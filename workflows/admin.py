"""Workflows in the admin. Each is one document, so its ports are saved as a new revision."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from macroportal.messages import Conflict, Invalid
from macroportal.projects.admin.base import (
    ReadOnly,
    ReadOnlyInline,
    ServiceAdmin,
    actor,
    time_column,
)
from macroportal.projects.forms import SCALAR_TYPES
from macroportal.web.errors import add_problem
from workflows.definition import ports
from workflows.definition.document import MAX_PORTS, dump_step
from workflows.definition.library import calling_steps
from workflows.definition.merging import Clashing
from workflows.forms.clashes import choices_in, stopped_by
from workflows.forms.consent import Unseen, save_ports
from workflows.models import DIRECTIONS, KINDS, Revision, Step, Workflow
from workflows.services import merged_saving, saving, yaml_text
from workflows.services.merged_saving import Edit, Opened


class PortForm(forms.Form):
    # The port's name when the form was opened, which finds what the form does not show.
    was = forms.CharField(required=False, widget=forms.HiddenInput)
    name = forms.CharField(label=_("Name"))
    direction = forms.ChoiceField(label=_("Direction"), choices=DIRECTIONS, initial="input")
    kind = forms.ChoiceField(label=_("Kind"), choices=KINDS, initial="table")
    type = forms.ChoiceField(
        label=_("Type"),
        required=False,
        choices={"": "", **SCALAR_TYPES},
    )
    required = forms.BooleanField(label=_("Required"), required=False, initial=True)
    default = forms.CharField(label=_("Default"), required=False, strip=False)
    memo = forms.CharField(label=_("Memo"), required=False, widget=forms.Textarea({"rows": 1}))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.widget.attrs["aria-label"] = field.label or False

    @staticmethod
    def shown(port: ports.Port) -> dict[str, Any]:
        default = port.default.text if port.default else None
        return port.model_dump(mode="json") | {"was": port.name, "default": default or ""}

    def port(self, known: dict[str, ports.Port]) -> dict[str, Any]:
        data = {name: self.cleaned_data[name] for name in self.base_fields}
        data |= {name: data[name] or None for name in ("type", "default")}
        if old := known.get(data.pop("was")):
            if self.cleaned_data["default"] == self.shown(old)["default"]:
                data["default"] = old.default
            if data["kind"] == ports.PortKind.TABLE:
                data["columns"] = old.columns
        return data


PortForms = forms.formset_factory(PortForm, extra=2, can_delete=True, max_num=MAX_PORTS)


class BasisForm(forms.Form):
    based_on = forms.IntegerField(widget=forms.HiddenInput)


def _edit(request: HttpRequest, opened: Opened, rows: list[PortForm]) -> Edit:
    known = {str(port.name): port for port in opened.document.ports}
    document = opened.document.changed(ports=[row.port(known) for row in rows])
    names = {row.cleaned_data["was"]: row.cleaned_data["name"] for row in rows}
    renamed = {old: new for old, new in names.items() if old in known}
    return Edit(opened, document, {"ports": renamed}, choices_in(request))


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
        data = request.POST if request.method == "POST" else None
        basis = BasisForm(data, initial={"based_on": workflow.revision})
        shown = [PortForm.shown(port) for port in workflow.document.ports]
        # Bound rows get no initial values: they would be matched by place, in a list that changes.
        rows = PortForms(data) if data else PortForms(initial=shown)
        stale, asked = None, {}
        if data and basis.is_valid() and rows.is_valid():
            kept = [row for row in rows if row.cleaned_data and not row.cleaned_data["DELETE"]]
            try:
                opened = merged_saving.opened(workflow, basis.cleaned_data["based_on"])
                save_ports(request, actor(request), workflow, _edit(request, opened, kept))
            except Unseen as unseen:
                asked = unseen.context
            except Clashing as clashing:
                stale = stopped_by(clashing, request, workflow, opened.number)
            except Conflict as conflict:
                add_problem(basis, conflict)
            except Invalid as invalid:
                for where, message in invalid.errors:
                    match where:
                        case ("ports", int(index), *inner):
                            add_problem(kept[index], Invalid([(tuple(inner), message)]))
                        case _:
                            add_problem(basis, Invalid([((), message)]))
            else:
                messages.success(request, gettext("The ports were saved."))
                return redirect("admin:workflows_workflow_change", pk)
        title = gettext("Ports of “%(name)s”") % {"name": workflow.name}
        context = {"title": title, "workflow": workflow, "basis": basis, "rows": rows}
        context |= {"stale": stale, **asked}
        return render(request, "admin/ports.html", self.admin_site.each_context(request) | context)
