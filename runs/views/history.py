"""The Runs tab."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse

from macroportal.projects.access import get_project
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import render_page
from runs.models import NOTEWORTHY, Run, State, StepRun
from runs.models.run import ACTIVE


def run_list(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    runs = project.runs.select_related("user", "firing").defer(*Run.LARGE_FIELDS)
    if text := search_text(request):
        runs = runs.filter(
            Q(name__icontains=text) | Q(user__username__icontains=text) | Q(id__istartswith=text)
        )
    if (state := request.GET.get("state")) in State.values:
        runs = runs.filter(state=state)
    if workflow := request.GET.get("workflow", "").replace("\0", ""):
        runs = runs.filter(Q(workflow__name=workflow) | Q(workflow=None, name=workflow))
    # Checked before listing, so that a run that ends in between is still polled.
    live = project.runs.filter(state__in=ACTIVE).exists()
    page = page_of(request, runs)
    steps = StepRun.objects.filter(NOTEWORTHY, run__in=[run.id for run in page])
    warned = set(steps.order_by().values_list("run", flat=True).distinct())
    context = {
        "project": project,
        "page": page,
        "warned": warned | {run.id for run in page if run.warnings},
        "live": live,
        "states": [state for state in State if state != State.SKIPPED],
        "workflows": project.workflows.values_list("name", flat=True),
    }
    return render_page(request, "runs/list.html", context, "listing")
