"""The preview in a step's form."""

from decimal import Decimal

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from macroportal.files.options import OPTION_LABELS, ImportOptions
from macroportal.messages import Invalid
from macroportal.projects.models import Role
from runs.services import previews
from runs.services.preview_results import Sample
from workflows.definition.calling import FanOut
from workflows.views.revising import find_workflow
from workflows.views.step_forms.drafts import Draft
from workflows.views.step_forms.form import StepForm


@require_POST
def step_preview(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    project = workflow.project
    posted = {key: request.POST.get(key, "") for key in request.POST}
    draft = Draft.of(request, workflow, posted.get("type", ""), posted.get("saved_as", ""))
    if issubclass(draft.type, previews.WRITING_NOTHING):
        posted["target"] = posted.get("target") or "preview"
    form = StepForm(draft, posted)
    context: dict[str, object] = {"project": project, "workflow": workflow, "form": form}
    if step := form.step():
        try:
            document, step_name = draft.previewed(step)
        except Invalid as invalid:
            form.add_problem(draft.from_step(invalid))
        else:
            found = previews.preview(request.user, workflow, document, step_name)
            context |= {
                "preview": found,
                "samples": [(sample, _numbers(sample)) for sample in found.samples],
                "settings": _settings(found.settings or ImportOptions()),
                "calls_macro": isinstance(step, FanOut),
                "needs_test_run": isinstance(found.problem, previews.NeedsTestRun),
            }
    return render(request, "runs/preview.html", context)


def _numbers(sample: Sample) -> set[int]:
    """The positions of the numeric columns, which are aligned right."""
    return {i for row in sample.rows for i, cell in enumerate(row) if type(cell) in (int, Decimal)}


def _settings(options: ImportOptions) -> list[tuple[str, str]]:
    rows = []
    for key, value in options:
        if type(value) in (str, int):
            label = OPTION_LABELS.get(key, {}).get(value)
            title = ImportOptions.model_fields[key].title or key
            rows.append((_(title), _(label) if label else str(value)))
    return rows
