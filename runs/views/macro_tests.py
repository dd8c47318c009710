"""A macro's tests: the page that shows how they ended, and their form."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from macroportal.messages import Conflict, Message, Problem
from macroportal.projects.models import Role
from macroportal.warehouse.browsing.cells import Cell, read_cell
from macroportal.warehouse.tables.cell_types import CellType
from macroportal.web.dialogs import ask, deletion
from macroportal.web.responses import finish, render_page
from runs.engine.testing.outcomes import DifferingRows, Outcome
from runs.forms.macro_test import MacroTestForm, Mistake
from runs.services import macro_tests
from runs.services.tests_from_runs import as_test
from workflows.definition.document import Document
from workflows.definition.macro_tests import MAX_COLUMNS, MAX_ROWS, MacroTest
from workflows.definition.merging import Clashing
from workflows.definition.renames import Renames
from workflows.forms.clashes import choices_in, opened_revision, stopped_by
from workflows.models import Workflow
from workflows.services import history
from workflows.services.merged_saving import Edit, Opened, opened
from workflows.views.revising import find_workflow

MOST_MISTAKES = 10


@dataclass(frozen=True)
class ShownRow:
    is_expected: bool
    # Each with whether it differs from the row beside it.
    cells: list[tuple[Cell, bool]]
    starts_difference: bool


@never_cache
def test_list(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    macro = _macro(request, slug, name, Role.VIEWER)
    result = macro_tests.result_of(macro)
    if request.headers.get("HX-Target") == "tests-link":
        return render(
            request, "runs/tests_link.html", {"workflow": macro, "verdict": result.verdict}
        )
    outcomes = {outcome.name: outcome for outcome in result.outcomes}
    tests = [_shown(macro.document, test, outcomes.get(test.name)) for test in macro.document.tests]
    context = {"project": macro.project, "workflow": macro, "result": result, "tests": tests}
    return render_page(request, "runs/tests.html", context, "listing")


def test_view(request: HttpRequest, slug: str, name: str, test: str) -> HttpResponse:
    """A viewer gets the form with nothing to change."""
    macro = _macro(request, slug, name, Role.EDITOR if request.method == "POST" else Role.VIEWER)
    shown = opened_revision(request, macro)
    old = _named(shown.document, test)
    return _form_page(request, macro, shown, MacroTestForm(shown.document, old), old)


def test_add(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """It starts from nothing, from the test `?copy=`, or from the test run `?run=`."""
    macro = _macro(request, slug, name, Role.EDITOR)
    shown, first = opened_revision(request, macro), None
    if "copy" in request.GET:
        first = _named(shown.document, request.GET["copy"])
    elif "run" in request.GET and request.method != "POST":
        try:
            run = get_object_or_404(macro.runs, id=request.GET["run"])
        except ValidationError:
            raise Http404 from None
        first = as_test(request.user, run, macro.name)
    return _form_page(request, macro, shown, MacroTestForm(shown.document, first), None)


def test_delete(request: HttpRequest, slug: str, name: str, test: str) -> HttpResponse:
    macro = _macro(request, slug, name, Role.EDITOR)
    gone = _named(macro.document, test)

    def delete(answer: dict[str, Any]) -> HttpResponse:
        document = macro.document.changed(tests=[t for t in macro.document.tests if t is not gone])
        edit = Edit(opened(macro, macro.revision), document)
        label = Message("Delete the test “%(name)s”", name=test)
        try:
            saved = history.change_steps(request.user, macro, edit, label)
        except Clashing:
            raise Conflict("Someone has just changed this test. Look at it first.") from None
        return finish(request, _list_url(saved), _("The test was deleted."))

    return ask(request, deletion(test, _("Undo, in the editor, brings it back.")), delete)


@require_POST
def tests_start(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    run = macro_tests.start(request.user, _macro(request, slug, name, Role.EDITOR))
    return finish(request, run.get_absolute_url())


def _form_page(
    request: HttpRequest, macro: Workflow, shown: Opened, form: MacroTestForm, old: MacroTest | None
) -> HttpResponse:
    context: dict[str, Any] = {"project": macro.project, "workflow": macro, "old": old}
    if request.method == "POST":
        try:
            if test := form.read(request.POST):
                saved = _save(request, macro, shown, old, test)
                return finish(request, _list_url(saved), _("The test was saved."))
        except Clashing as clashing:
            context["stale"] = stopped_by(clashing, request, macro, shown.number)
        except Problem as problem:
            form.mistakes.append(Mistake(problem.message))
    sheet = {
        "grids": {name: grid.model_dump() for name, grid in form.grids.items()},
        "mostRows": MAX_ROWS,
        "mostColumns": MAX_COLUMNS,
    }
    context |= {
        "form": form,
        "mistakes": form.mistakes[:MOST_MISTAKES],
        "revision": shown.number,
        "sheet": sheet,
        "types": [(kind.value, _(kind.label)) for kind in CellType],
    }
    return render_page(request, "runs/test_form.html", context, "refusal")


def _save(
    request: HttpRequest, macro: Workflow, shown: Opened, old: MacroTest | None, test: MacroTest
) -> Workflow:
    tests, renames = list(shown.document.tests), Renames()
    if old:
        tests[tests.index(old)], renames["tests"] = test, {old.name: test.name}
        label = Message("Change the test “%(name)s”", name=test.name)
    else:
        tests.append(test)
        label = Message("Add the test “%(name)s”", name=test.name)
    edit = Edit(shown, shown.document.changed(tests=tests), renames, choices_in(request))
    return history.change_steps(request.user, macro, edit, label)


def _shown(macro: Document, test: MacroTest, outcome: Outcome | None) -> dict[str, Any]:
    unchecked = [port.name for port in macro.outputs if port.name not in test.outputs]
    return {
        "test": test,
        "outcome": outcome,
        "tables": [(table, _rows(table)) for table in outcome.tables] if outcome else [],
        "unchecked": [] if test.fails_with else unchecked,
    }


def _rows(table: DifferingRows) -> list[ShownRow]:
    return [
        ShownRow(
            is_expected,
            [
                (read_cell(_exact(table.types[n]), text), n in one.cells)
                for n, text in enumerate(row)
            ],
            is_expected or one.expected is None,
        )
        for one in table.first
        for is_expected, row in ((True, one.expected), (False, one.given))
        if row is not None
    ]


def _exact(sql_type: str) -> str:
    """A float would round the digits in which an expected figure differs."""
    return "numeric" if CellType.of(sql_type) is CellType.FLOAT else sql_type


def _macro(request: HttpRequest, slug: str, name: str, role: Role) -> Workflow:
    macro = find_workflow(request, slug, name, role)
    macro.check_is_macro()
    return macro


def _named(macro: Document, name: str) -> MacroTest:
    for test in macro.tests:
        if test.name == name:
            return test
    raise Http404(_("The macro has no such test."))


def _list_url(macro: Workflow) -> str:
    return reverse("macro_tests", args=[macro.project.slug, macro.name])
