"""When a workflow runs by itself, and what came of each due time."""

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from runs.models.run import Run
from workflows.models import Workflow


class Schedule(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, "schedules", verbose_name=_("workflow"))
    # Whoever saved it last. Its runs have this user's rights.
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True, verbose_name=_("author")
    )
    cron = models.CharField(_("cron expression"), max_length=200)
    time_zone = models.CharField(_("time zone"), max_length=64)
    # Each value in the form of `Value.to_json()` or of `RelativeDate.to_json()`.
    variables = models.JSONField(_("variables"), default=dict, blank=True)
    changed_only = models.BooleanField(_("run what changed"), default=False)
    recipients = ArrayField(
        models.EmailField(), verbose_name=_("recipients"), default=list, blank=True
    )
    mail_on_warnings = models.BooleanField(_("e-mail on warnings"), default=False)
    # The author's language and the address at which they reached the site, both for the mail.
    language = models.CharField(_("language"), max_length=10)
    origin = models.CharField(max_length=300, blank=True, editable=False)
    # NULL while it is paused.
    next_at = models.DateTimeField(_("next run"), null=True, db_index=True, editable=False)
    # Why it could not start when a housekeeper last looked: a `Message`, as JSON.
    obstacle = models.JSONField(null=True, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    # Where `services.schedules.schedules_of` fetched this schedule: its latest firings, and for
    # each address the latest mail that did not reach it.
    recent: "list[Firing]"
    undelivered: "list[Notice]"

    class Meta:
        ordering = ["pk"]
        verbose_name = _("schedule")
        verbose_name_plural = _("schedules")

    def __str__(self) -> str:
        return f"{self.workflow.name} ({self.cron})"

    def get_absolute_url(self) -> str:
        return reverse("workflow_schedules", args=[self.workflow.project.slug, self.workflow.name])

    @property
    def paused(self) -> bool:
        return self.next_at is None


class Firing(models.Model):
    """One due time of a schedule: its run, or why none could start."""

    schedule = models.ForeignKey(
        Schedule, models.CASCADE, "firings", verbose_name=_("schedule"), db_index=False
    )
    due_at = models.DateTimeField(_("due"))
    run = models.OneToOneField(
        Run, models.CASCADE, related_name="firing", null=True, verbose_name=_("run")
    )
    # A `Message`, as JSON.
    error = models.JSONField(_("error"), null=True)
    # Whether its outcome has been looked at, and the notices that it calls for are written.
    is_reported = models.BooleanField(default=False)

    class Meta:
        ordering = ["-due_at"]
        constraints = [
            models.UniqueConstraint(fields=["schedule", "due_at"], name="one_run_per_due_time")
        ]
        indexes = [
            models.Index(
                fields=["due_at"], name="firings_to_report", condition=models.Q(is_reported=False)
            )
        ]
        verbose_name = _("scheduled run")
        verbose_name_plural = _("scheduled runs")

    def __str__(self) -> str:
        return f"{self.schedule} {self.due_at:%Y-%m-%d %H:%M}"


class Notice(models.Model):
    """A mail about a schedule, to one address, until the mail server has taken it."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, "notices")
    recipient = models.EmailField()
    subject = models.TextField()
    body = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
    # The next try. NULL once it is given up.
    send_at = models.DateTimeField(null=True, default=timezone.now)
    tries = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.recipient}: {self.subject}"
