from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from macroportal.projects.models import Role
from macroportal.web.dialogs import ask, deletion
from macroportal.web.errors import problems_on, translated
from macroportal.web.responses import finish, is_htmx, render_page
from macroportal.web.templatetags.web import local
from runs.models import Firing, Schedule
from runs.services import cron, schedules
from runs.services.relative_dates import dates_at
from runs.services.schedule_checks import Trial
from runs.views.schedules import presets
from runs.views.schedules.forms import PreviewForm, ScheduleForm, variable_lines
from workflows.views.revising import find_workflow

FIRST_OFFER = "0 6 * * *"


@dataclass(frozen=True)
class Time:
    """A time in the schedule's zone, not the reader's."""

    weekday: str
    day: str
    clock: str
    zone: str
    # The relative dates that its run is given.
    dates: list[tuple[str, str]]


@dataclass(frozen=True)
class Card:
    schedule: Schedule
    in_words: str
    variables: list[str]
    obstacle: str
    coming: list[Time]
    recent: list[tuple[Time, Firing]]


def workflow_schedules(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name)
    trial = Trial(workflow)
    context = {
        "project": workflow.project,
        "workflow": workflow,
        "cards": [_card(schedule, trial) for schedule in schedules.schedules_of(workflow)],
        "has_mail_server": bool(settings.EMAIL_HOST),
    }
    return render_page(request, "runs/schedules/list.html", context)


def schedule_add(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    own = Schedule.objects.filter(user=request.user.pk).last()
    address = getattr(request.user, "email", "")
    new = Schedule(workflow=workflow, cron=FIRST_OFFER)
    new.time_zone = own.time_zone if own else settings.TIME_ZONE
    new.recipients = own.recipients if own else [address] * bool(address)
    return _form(request, new)


@transaction.atomic
def schedule_edit(request: HttpRequest, slug: str, name: str, pk: int) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    schedule = get_object_or_404(workflow.schedules, pk=pk)
    return _form(request, schedules.locked(request.user, schedule))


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


def _form(request: HttpRequest, schedule: Schedule) -> HttpResponse:
    workflow, data = schedule.workflow, request.POST if request.method == "POST" else None
    form = ScheduleForm(data, schedule, schedules.usual_variables(workflow))
    if form.is_valid():
        with problems_on(form):
            wanted = replace(form.wanted(), origin=request.build_absolute_uri("/").rstrip("/"))
            if schedule.pk:
                schedules.update(request.user, schedule, wanted)
            else:
                schedules.create(request.user, workflow, wanted)
            return finish(request, schedule.get_absolute_url(), _("The schedule was saved."))
    context = {
        "project": workflow.project,
        "workflow": workflow,
        "schedule": schedule,
        "form": form,
        **_preview({field.name: field.value() for field in form}),
    }
    return render(request, "runs/schedules/form.html", context)


def _preview(data: Any) -> dict[str, Any]:
    form, now = PreviewForm(data), timezone.now()
    form.offer_relative_dates(())
    if form.is_valid():
        with problems_on(form):
            expression, zone = form.expression(), form.cleaned_data["time_zone"]
            cron.first_after(now, expression, zone)
            times = islice(cron.times_after(now, expression, zone), schedules.SHOWN_TIMES)
            variables = {name: choice.to_json() for name, choice in form.chosen_dates().items()}
            shown = _shown(times, expression, zone, variables)
            return {"times": shown, "in_words": presets.in_words(expression)}
    return {"mistakes": [field for field in form if field.errors]}


def _card(schedule: Schedule, trial: Trial) -> Card:
    firings, obstacle = schedule.recent, trial.obstacle(schedule)
    due = _shown((firing.due_at for firing in firings), schedule.cron, schedule.time_zone, {})
    return Card(
        schedule,
        presets.in_words(schedule.cron),
        variable_lines(schedule),
        translated(obstacle) if obstacle else "",
        _shown(
            schedules.next_times(schedule), schedule.cron, schedule.time_zone, schedule.variables
        ),
        list(zip(due, firings, strict=True)),
    )


def _shown(
    moments: Iterable[datetime], expression: str, zone: str, variables: Mapping[str, object]
) -> list[Time]:
    times = (moment.astimezone(ZoneInfo(zone)) for moment in moments)
    return [
        Time(
            formats.date_format(t, "D"),
            local(t.date()),
            f"{t:%H:%M}",
            f"{t:%Z}",
            [
                (name, local(day))
                for name, day in sorted(dates_at(t, expression, zone, variables).items())
            ],
        )
        for t in times
    ]
