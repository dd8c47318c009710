from functools import partial
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from macroportal.projects.admin.base import ServiceAdmin, actor, link, list_url, time_column
from macroportal.web.errors import translated
from runs.models import Run, Schedule
from runs.services import schedules
from runs.services.schedule_checks import why_not_start


@admin.register(Schedule)
class ScheduleAdmin(ServiceAdmin):
    list_display = [
        "workflow",
        "project",
        "cron",
        "time_zone",
        "active",
        "can_start",
        "next_run",
        "user",
    ]
    list_filter = ["workflow__project"]
    list_select_related = ["workflow__project", "user"]
    search_fields = ["workflow__name", "workflow__project__name"]
    readonly_fields = [
        "project",
        "workflow",
        "user",
        "variables",
        "active",
        "obstacle_now",
        "next_run",
        "runs",
    ]
    fields = [
        "cron",
        "time_zone",
        "recipients",
        "mail_on_warnings",
        "changed_only",
        *readonly_fields,
    ]
    actions = ["pause", "resume", "delete_selected"]
    delete_service = staticmethod(schedules.delete)
    delete_warning = _("The runs that they started stay.")
    next_run = staticmethod(time_column("next_at", _("next run")))

    def has_add_permission(self, request: HttpRequest) -> bool:
        """Its runs have its author's rights, so a member makes it, in the project."""
        return False

    def offered(self, instance: Schedule) -> list[str]:
        return ["resume" if instance.paused else "pause"]

    def save_model(self, request: HttpRequest, obj: Schedule, form: Any, change: bool) -> None:
        wanted = schedules.Settings(**form.cleaned_data, variables=obj.variables, paused=obj.paused)
        schedules.update(actor(request), obj, wanted)

    @admin.display(description=_("project"), ordering="workflow__project__name")
    def project(self, schedule: Schedule) -> str:
        return schedule.workflow.project.name

    @admin.display(description=_("active"), boolean=True)
    def active(self, schedule: Schedule) -> bool:
        return not schedule.paused

    @admin.display(description=_("can start"), boolean=True)
    def can_start(self, schedule: Schedule) -> bool | None:
        return None if schedule.paused else schedule.obstacle is None

    @admin.display(description=_("why it cannot start"))
    def obstacle_now(self, schedule: Schedule) -> str:
        obstacle = why_not_start(schedule)
        return translated(obstacle) if obstacle else "-"

    @admin.display(description=_("runs"))
    def runs(self, schedule: Schedule) -> str:
        url = list_url(Run, workflow__id__exact=schedule.workflow_id)
        return link(url, gettext("The workflow’s runs"))

    @admin.action(description=_("Pause"))
    def pause(self, request: HttpRequest, chosen: QuerySet[Schedule]) -> None:
        service = partial(schedules.set_paused, paused=True)
        self.apply(request, chosen, service, gettext("Paused: %(names)s."))

    @admin.action(description=_("Resume"))
    def resume(self, request: HttpRequest, chosen: QuerySet[Schedule]) -> None:
        service = partial(schedules.set_paused, paused=False)
        self.apply(request, chosen, service, gettext("Resumed: %(names)s."))
