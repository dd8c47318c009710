from django.http import HttpRequest, HttpResponse, JsonResponse

from macroportal.projects.models import Role
from runs.services.coming_columns import coming_columns
from workflows.views.revising import find_workflow
from workflows.views.step_forms.drafts import Draft


def step_columns(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """For the pickers of the saved `?step=`, or of a new one of `?type=` that comes `?after=`."""
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    draft = Draft.of(request, workflow, request.GET.get("type", "sql"), request.GET.get("step", ""))
    return JsonResponse(coming_columns(workflow, {step.name for step in draft.earlier}))
