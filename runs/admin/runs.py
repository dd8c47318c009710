from functools import partial

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from macroportal.projects.admin.base import (
    ReadOnly,
    ReadOnlyInline,
    ServiceAdmin,
    link,
    time_column,
)
from macroportal.web.templatetags.web import duration, message
from runs.models import Run, StepRun
from runs.services import control, retrying


class ProgressColumns:
    started = staticmethod(time_column("started_at", _("started")))

    @admin.display(description=_("state"), ordering="state")
    def status(self, record: Run | StepRun) -> str:
        label = record.get_state_display()
        return format_html('<span class="state state-{}">{}</span>', record.state, label)

    @admin.display(description=_("duration"))
    def took(self, record: Run | StepRun) -> str:
        return duration(record.duration)

    @admin.display(description=_("error"))
    def failure(self, record: Run | StepRun) -> str:
        return message(record.error) or "-"


class StepRunInline(ProgressColumns, ReadOnlyInline):
    model = StepRun
    fields = ["name", "type", "status", "rows", "took", "failure"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[StepRun]:
        # The steps of the workflows that it ran may be any number.
        return StepRun.objects.filter(depth=0).defer("detail")


@admin.register(Run)
class RunAdmin(ProgressColumns, ReadOnly, ServiceAdmin):
    list_display = ["name", "project", "status", "user", "created", "took", "failure_start"]
    list_filter = ["state", "kind", "created_at", "project"]
    search_fields = ["name", "project__name", "user__username", "id__startswith"]
    fields = [
        *("status", "failure", "project", "workflow", "revision", "kind", "user", "variables"),
        *("created", "started", "took", "worker", "earlier_try", "what_changed", "own_warnings"),
    ]
    inlines = [StepRunInline]
    actions = ["stop", "retry", "retry_latest"]
    created = staticmethod(time_column("created_at", _("created")))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return Run.objects.select_related("project__server", "user").defer(*Run.LARGE_FIELDS)

    def offered(self, instance: Run) -> list[str]:
        if instance.is_active:
            return ["stop"]
        return ["retry", "retry_latest"] if instance.can_retry else []

    @admin.display(description=_("error"))
    def failure_start(self, run: Run) -> str:
        return Truncator(message(run.error)).chars(80)

    @admin.display(description=_("run what changed"), boolean=True)
    def what_changed(self, run: Run) -> bool:
        return run.changed_only

    @admin.display(description=_("Warnings"))
    def own_warnings(self, run: Run) -> str:
        return " ".join(map(message, run.warnings)) or "-"

    @admin.display(description=_("retry of"))
    def earlier_try(self, run: Run) -> str:
        if run.retry_of is None:
            return "-"
        return link(reverse("admin:runs_run_change", args=[run.retry_of.pk]), run.retry_of)

    @admin.action(description=_("Stop"))
    def stop(self, request: HttpRequest, chosen: QuerySet[Run]) -> None:
        self.apply(request, chosen, control.stop, gettext("Stopping: %(names)s."))

    @admin.action(description=_("Retry"))
    def retry(self, request: HttpRequest, chosen: QuerySet[Run], latest: bool = False) -> None:
        service = partial(retrying.retry, latest=latest)
        self.apply(request, chosen, service, gettext("Retrying: %(names)s."))

    @admin.action(description=_("Retry with the latest revisions"))
    def retry_latest(self, request: HttpRequest, chosen: QuerySet[Run]) -> None:
        self.retry(request, chosen, latest=True)
