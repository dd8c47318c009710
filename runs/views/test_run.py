"""The form of a test run."""

from dataclasses import asdict
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from macroportal.messages import Problem
from macroportal.projects.models import Role
from macroportal.web.controls import Control, Slot
from macroportal.web.responses import finish, render_page
from runs.forms.test_run import TestRunInputs, of_call, of_test_run
from runs.models import Call
from runs.services.previews import latest_test_run
from runs.services.starting import start_test
from workflows.definition.ports import Direction, PortKind
from workflows.models import Workflow
from workflows.views.revising import find_workflow
from workflows.views.step_forms.bindings import Bindings
from workflows.views.step_forms.definitions import DefinitionForm
from workflows.views.step_forms.starting_values import starting_inputs
from workflows.views.step_forms.suggestions import suggestions


class TestRunForm(DefinitionForm[TestRunInputs]):
    def __init__(self, macro: Workflow, first: TestRunInputs, request: HttpRequest) -> None:
        self._ports = macro.document.inputs
        fitting = {
            port.name: binding
            for port in self._ports
            if (binding := first.inputs.get(port.name))
            and (binding.table is None) == (port.kind is not PortKind.TABLE)
        }
        posted = {key: request.POST.get(key, "") for key in request.POST}
        super().__init__(TestRunInputs, dict(first) | {"inputs": fitting}, posted)

    def control(self, slot: Slot) -> Control:
        if slot.name == "inputs":
            return Bindings(self, slot, self._ports, Direction.INPUT)
        return super().control(slot)


def test_run(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    macro = find_workflow(request, slug, name, Role.EDITOR)
    project = macro.project
    macro.check_is_macro()
    known, call = suggestions(project), _call(request, macro)
    if call:
        first = of_call(call)
    elif previous := latest_test_run(macro):
        first = of_test_run(previous)
    else:
        first = TestRunInputs(inputs=starting_inputs(macro.document.ports, known))
    form = TestRunForm(macro, first, request)
    if request.method == "POST" and "action" not in request.POST and (given := form.validated()):
        try:
            given.check_against(macro.document)
            run = start_test(request.user, macro, given.inputs, given.variables)
        except Problem as problem:
            form.add_problem(problem)
        else:
            return finish(request, run.get_absolute_url())
    context = {
        "project": project,
        "workflow": macro,
        "form": form,
        "call": call,
        "suggestions": asdict(known),
    }
    return render_page(request, "runs/test_run.html", context, "fields")


def _call(request: HttpRequest, macro: Workflow) -> Call | None:
    if "call" not in request.GET:
        return None
    calls = Call.objects.filter(run__project=macro.project).select_related("run")
    try:
        return calls.get(id=UUID(request.GET.get("call", "")))
    except (ValueError, Call.DoesNotExist):
        raise Http404(_("The project has no such call.")) from None
