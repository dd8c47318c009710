"""What each step and each call of a run did."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from runs.models.run import Progress, Run, State

# Steps to point out even if their run succeeded.
NOTEWORTHY = models.Q(detail__has_key="warnings") | models.Q(state=State.FAILED)


class StepRun(Progress):
    id = models.UUIDField(primary_key=True, editable=False)
    run = models.ForeignKey(Run, models.CASCADE, "steps", verbose_name=_("run"))
    # Its name, after those of the steps that run it: `monthly/3/load` is in a loop's third turn.
    path = models.TextField(_("path"))
    depth = models.PositiveSmallIntegerField(default=0)
    position = models.PositiveIntegerField()
    name = models.CharField(_("name"), max_length=100)
    type = models.CharField(_("type"), max_length=40)
    rows = models.BigIntegerField(_("rows"), null=True)
    # See `runs.engine.run.records.StepRecord.detail`.
    detail = models.JSONField(default=dict)

    class Meta:
        ordering = ["depth", "position"]
        verbose_name = _("step")
        verbose_name_plural = _("steps")

    def __str__(self) -> str:
        return self.path


class Call(Progress):
    """A call exists from the moment it starts: a driver row that was never started has none."""

    # The call's `run_id`, which names its scratch schema.
    id = models.UUIDField(primary_key=True, editable=False)
    run = models.ForeignKey(Run, models.CASCADE, "calls", verbose_name=_("run"), db_index=False)
    # The path of the run's step that it belongs to, however deep it is nested.
    path = models.TextField(_("path"))
    # The call whose step made this one.
    parent = models.UUIDField(null=True)
    step = models.CharField(_("step"), max_length=100)
    # The place of its driver row, from 0.
    index = models.PositiveIntegerField(default=0)
    macro = models.CharField(_("macro"), max_length=100)
    revision = models.PositiveIntegerField(_("revision"))
    rows = models.BigIntegerField(_("rows"), null=True)
    # Each a list of [name, value] pairs, since jsonb would reorder an object's keys.
    driver = models.JSONField(default=list)
    inputs = models.JSONField(default=list)
    outputs = models.JSONField(default=list)
    # See `runs.engine.run.records.CallRecord.detail`.
    detail = models.JSONField(default=dict)

    class Meta:
        ordering = ["path", "index", "started_at"]
        indexes = [models.Index(fields=["run", "path", "index"], name="calls_of_run")]
        verbose_name = _("call")
        verbose_name_plural = _("calls")

    def __str__(self) -> str:
        return f"{self.macro} ({self.id.hex[:8]})"
