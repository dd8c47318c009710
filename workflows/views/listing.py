"""The project's workflows, and the details of the selected one."""

from contextlib import suppress
from typing import Any

from django.db.models import Exists, OuterRef, Subquery
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from macroportal.projects.access import get_project
from macroportal.projects.models import Project, Role
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import render_page, with_toast
from workflows.forms.clashes import opened_revision
from workflows.forms.ports import PortsForm
from workflows.models import TYPES, MacroTestResult, Verdict, Workflow
from workflows.services.calls import broken_calls, checked_callers
from workflows.services.finding import get_workflow
from workflows.services.sharing import owners
from workflows.views.graph import STATES
from workflows.views.revising import details_url, find_workflow
from workflows.views.variables import variable_rows


@never_cache
def workflow_list(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    selected = None
    if name := request.GET.get("selected"):
        with suppress(Http404):
            selected = get_workflow(project, name, or_former=True)
    context = _listing(request, project) | {"workflow": selected}
    if selected and request.headers.get("HX-Target") != "listing":
        context |= _details(request, selected)
    return render_page(request, "workflows/workflow_list.html", context, "listing", "workflows")


def workflow_ports(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    if request.method != "POST":
        return redirect(details_url(workflow))
    opened = opened_revision(request, workflow)
    form = PortsForm(opened.document, request.POST)
    if saved := form.save(request, request.user, workflow, opened):
        details = _details(request, saved)
        page = render(request, "workflows/details.html", details)
        if details["broken"]:
            said = _("The ports were saved, and some callers no longer fit them.")
            return with_toast(page, said, "error")
        return with_toast(page, _("The ports were saved."))
    context = {"ports": form, "revision": opened.number, **form.questions}
    return render(request, "workflows/details.html", _details(request, workflow) | context)


def _listing(request: HttpRequest, project: Project) -> dict[str, Any]:
    runs = Workflow.runs.field.model._default_manager.filter(workflow=OuterRef("pk"))
    last = runs.order_by("-created_at")[:1]
    found = project.workflows.filter(name__icontains=search_text(request))
    page = page_of(request, found.values_list("pk", flat=True))
    blocked = found.filter(pk=OuterRef("pk"), schedules__obstacle__isnull=False)
    failing = MacroTestResult.objects.filter(
        revision__workflow=OuterRef("pk"),
        revision__number=OuterRef("revision"),
        verdict=Verdict.FAILED,
    )
    rows = found.filter(pk__in=list(page)).annotate(
        has_failing_tests=Exists(failing),
        has_blocked_schedule=Exists(blocked),
        last_state=Subquery(last.values("state")),
        last_at=Subquery(last.values("created_at")),
    )
    broken = broken_calls(project, rows)
    types = {key: str(label) for key, label in TYPES.items()}
    labelled = [(row, types[row.type], STATES.get(row.last_state), broken[row.pk]) for row in rows]
    return {"project": project, "page": page, "rows": labelled}


def _details(request: HttpRequest, workflow: Workflow) -> dict[str, Any]:
    callers = checked_callers(workflow)
    is_shared = workflow.is_macro and workflow.shares.exists()
    shows_sharing = workflow.is_macro and workflow.project.can_manage
    return {
        "project": workflow.project,
        "workflow": workflow,
        "revision": workflow.revision,
        "last_run": workflow.runs.only("workflow", "state", "created_at").first(),
        "ports": PortsForm(workflow.document),
        "broken_calls": broken_calls(workflow.project, [workflow])[workflow.pk],
        "callers": callers,
        "broken": sum(bool(caller.problems) for caller in callers),
        "is_shared": is_shared,
        "fault_if_shared": owners.fault_if_shared(workflow) if is_shared else None,
        "sharing": owners.sharing_of(request.user, workflow) if shows_sharing else None,
        "variables": variable_rows(workflow.document),
    }
