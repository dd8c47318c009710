from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from macroportal.projects.models import Role
from macroportal.web.dialogs import ask, deletion
from macroportal.web.errors import problems_on
from macroportal.web.responses import finish, is_htmx, render_page
from macroportal.web.templatetags.web import local
from runs.models import Firing, Schedule
from runs.services import cron, schedules
from runs.views.schedules import presets
from runs.views.schedules.forms import ScheduleForm, TimingForm, initial_of, variable_lines
from workflows.models import Workflow
from workflows.views.revising import find_workflow


@dataclass(frozen=True)
class Time:
    """A time in the schedule's zone, not the reader's."""

    weekday: str
    day: str
    clock: str
    zone: str


@dataclass(frozen=True)
class Card:
    schedule: Schedule
    in_words: str
    variables: list[str]
    coming: list[Time]
    recent: list[tuple[Time, Firing]]


def workflow_schedules(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name)
    project = workflow.project
    context = {
        "project": project,
        "workflow": workflow,
        "cards": list(map(_card, schedules.schedules_of(workflow))),
        "has_mail_server": bool(settings.EMAIL_HOST),
    }
    return render_page(request, "runs/schedules/list.html", context)


def schedule_add(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    own = Schedule.objects.filter(user=request.user.pk).last()
    initial = {
        "time_zone": own.time_zone if own else settings.TIME_ZONE,
        "recipients": ", ".join(own.recipients) if own else getattr(request.user, "email", ""),
    }
    return _form(request, workflow, None, initial)


def schedule_edit(request: HttpRequest, slug: str, name: str, pk: int) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    schedule = get_object_or_404(workflow.schedules, pk=pk)
    return _form(request, workflow, schedule, initial_of(schedule))


def schedule_preview(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    find_workflow(request, slug, name, Role.EDITOR)
    if not is_htmx(request):
        return redirect("schedule_add", slug, name)
    return render(request, "runs/schedules/preview.html", _preview(request.GET))


@require_POST
def schedule_pause(request: HttpRequest, slug: str, name: str, pk: int) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    schedule = get_object_or_404(workflow.schedules, pk=pk)
    paused = "resume" not in request.POST
    schedules.set_paused(request.user, schedule, paused)
    said = _("The schedule was paused.") if paused else _("The schedule was resumed.")
    return finish(request, schedule.get_absolute_url(), said)


def schedule_delete(request: HttpRequest, slug: str, name: str, pk: int) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    schedule = get_object_or_404(workflow.schedules, pk=pk)

    def delete(answer: dict[str, Any]) -> HttpResponse:
        schedules.delete(request.user, schedule)
        url = reverse("workflow_schedules", args=[slug, name])
        return finish(request, url, _("The schedule was deleted."))

    warning = _("The runs that it started stay in the history.")
    question = deletion(presets.in_words(schedule.cron) or schedule.cron, warning)
    return ask(request, question, delete, project=workflow.project)


def _form(
    request: HttpRequest, workflow: Workflow, schedule: Schedule | None, initial: dict[str, Any]
) -> HttpResponse:
    form = ScheduleForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        with problems_on(form):
            wanted = schedules.Settings(
                cron=form.expression(),
                time_zone=form.cleaned_data["time_zone"],
                variables=form.values(
                    schedule.variables if schedule else {}, schedules.usual_variables(workflow)
                ),
                recipients=form.cleaned_data["recipients"],
                changed_only=form.cleaned_data["changed_only"],
                paused=bool(schedule and schedule.paused),
                origin=request.build_absolute_uri("/").rstrip("/"),
            )
            if schedule:
                saved = schedules.update(request.user, schedule, wanted)
            else:
                saved = schedules.create(request.user, workflow, wanted)
            return finish(request, saved.get_absolute_url(), _("The schedule was saved."))
    context = {
        "project": workflow.project,
        "workflow": workflow,
        "schedule": schedule,
        "form": form,
        **_preview({field.name: field.value() for field in form}),
    }
    return render(request, "runs/schedules/form.html", context)


def _preview(data: Any) -> dict[str, Any]:
    timing, now = TimingForm(data), timezone.now()
    if timing.is_valid():
        with problems_on(timing):
            expression, zone = timing.expression(), timing.cleaned_data["time_zone"]
            cron.first_after(now, expression, zone)
            times = islice(cron.times_after(now, expression, zone), schedules.SHOWN_TIMES)
            return {"times": _shown(times, zone), "in_words": presets.in_words(expression)}
    return {"mistakes": [field for field in timing if field.errors]}


def _card(schedule: Schedule) -> Card:
    firings = schedule.recent
    due = _shown((firing.due_at for firing in firings), schedule.time_zone)
    return Card(
        schedule,
        presets.in_words(schedule.cron),
        variable_lines(schedule),
        _shown(schedules.next_times(schedule), schedule.time_zone),
        list(zip(due, firings, strict=True)),
    )


def _shown(moments: Iterable[datetime], zone: str) -> list[Time]:
    times = (moment.astimezone(ZoneInfo(zone)) for moment in moments)
    return [
        Time(formats.date_format(t, "D"), local(t.date()), f"{t:%H:%M}", f"{t:%Z}") for t in times
    ]
