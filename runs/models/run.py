from datetime import datetime, timedelta
from functools import cached_property
from uuid import uuid4

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from macroportal.projects.models import Project
from macroportal.warehouse.sql.values import Value
from workflows.definition.document import Document
from workflows.definition.library import Definition, Library
from workflows.definition.scopes import Scope
from workflows.models import MacroTestResult, Workflow, parsed


class State(models.TextChoices):
    QUEUED = "queued", _("Queued")
    RUNNING = "running", _("Running")
    SUCCEEDED = "succeeded", _("Succeeded")
    FAILED = "failed", _("Failed")
    STOPPED = "stopped", _("Stopped")
    # Steps only.
    SKIPPED = "skipped", _("Skipped")


ACTIVE = (State.QUEUED, State.RUNNING)


class Progress(models.Model):
    """What a run, a step and a call all have."""

    state = models.CharField(_("state"), max_length=10, choices=State, default=State.QUEUED)
    started_at = models.DateTimeField(_("started"), null=True)
    ended_at = models.DateTimeField(_("ended"), null=True)
    # A `Message`, as JSON.
    error = models.JSONField(_("error"), null=True)

    class Meta:
        abstract = True

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE

    @property
    def duration(self) -> timedelta | None:
        end: datetime = self.ended_at or timezone.now()
        return end - self.started_at if self.started_at else None


class Run(Progress):
    """It holds all that it needs, as that was when it was asked for."""

    class Kind(models.TextChoices):
        WORKFLOW = "workflow", _("Workflow")
        TEST = "test", _("Test run")
        TESTS = "tests", _("Tests")
        UPLOAD = "upload", _("Upload")

    TESTING = (Kind.TEST, Kind.TESTS)
    LARGE_FIELDS = ("content", "callees", "results")

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    project = models.ForeignKey(Project, models.CASCADE, "runs", verbose_name=_("project"))
    workflow = models.ForeignKey(
        Workflow, models.SET_NULL, "runs", null=True, verbose_name=_("workflow")
    )
    # The workflow's name then, or the table's for an upload.
    name = models.CharField(_("name"), max_length=100)
    revision = models.PositiveIntegerField(_("revision"), null=True)
    kind = models.CharField(_("kind"), max_length=10, choices=Kind, default=Kind.WORKFLOW)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True, verbose_name=_("user")
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    # The document to run, and {id, name, pinned, revision, content} for each thing that it calls.
    content = models.TextField()
    callees = models.JSONField(default=list)
    # Each value in the form of `Value.to_json()`.
    variables = models.JSONField(_("variables"), default=dict)
    project_variables = models.JSONField(default=dict)
    # The names of the steps to run, or NULL for all.
    only = models.JSONField(null=True)
    # Whether it passes over the work of earlier runs that is up to date.
    changed_only = models.BooleanField(default=False)
    # For a retry: whether it keeps finished work that is out of date.
    keep_finished = models.BooleanField(default=False)
    # `Message`s about the run as a whole, as JSON. Its steps have their own.
    warnings = models.JSONField(default=list)
    # The content of each table, document and dimension that it wrote or kept, when it ended.
    results = models.JSONField(default=dict)
    # For an upload: the path that its step reads, and the token of the held file.
    uploads = models.JSONField(default=dict)
    # For a macro's tests: where their verdict goes, unless a callee has changed since.
    test_result = models.ForeignKey(MacroTestResult, models.SET_NULL, "+", null=True)
    # The ordinary workflows that it runs. Two runs that share one take turns.
    occupies = ArrayField(models.BigIntegerField(), default=list)

    # The id of the first run, which its retries share.
    lineage = models.UUIDField(db_index=True)
    retry_of = models.OneToOneField("self", models.SET_NULL, related_name="retry", null=True)
    # Whether the project's database may still hold ledger entries and waiting results for it.
    has_leftovers = models.BooleanField(default=True)
    # False from the moment that those may be incomplete.
    is_retryable = models.BooleanField(default=True)
    # It ended badly, and its records have yet to be compared with the ledger.
    needs_reconciling = models.BooleanField(default=False)
    idempotency_key = models.CharField(max_length=200, blank=True)

    stop_requested_at = models.DateTimeField(null=True)
    stopped_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True)
    heartbeat_at = models.DateTimeField(null=True)
    # Of the connection that gave the last heartbeat.
    backend_pid = models.IntegerField(null=True)
    worker = models.CharField(_("worker"), max_length=200, blank=True)

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["project", "-created_at"], name="runs_of_project"),
            models.Index(fields=["workflow", "-created_at"], name="runs_of_workflow"),
            models.Index(
                fields=["project"], name="active_runs", condition=models.Q(state__in=ACTIVE)
            ),
            models.Index(
                fields=["ended_at"],
                name="runs_with_leftovers",
                condition=models.Q(has_leftovers=True),
            ),
            models.Index(
                fields=["ended_at"],
                name="runs_to_reconcile",
                condition=models.Q(needs_reconciling=True),
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["workflow", "idempotency_key"],
                condition=~models.Q(idempotency_key=""),
                name="one_run_per_idempotency_key",
            )
        ]
        verbose_name = _("run")
        verbose_name_plural = _("runs")

    def __str__(self) -> str:
        return f"{self.name} ({self.id.hex[:8]})"

    def get_absolute_url(self) -> str:
        return reverse("run_detail", args=[self.project.slug, self.id])

    @property
    def document(self) -> Document:
        return parsed(self.content)

    @cached_property
    def library(self) -> Library:
        return {
            (callee["name"], callee["pinned"]): Definition(
                parsed(callee["content"]), callee["revision"]
            )
            for callee in self.callees
        }.get

    @property
    def scope(self) -> Scope:
        project, given = (
            {name: Value.from_json(value) for name, value in values.items()}
            for values in (self.project_variables, self.variables)
        )
        return Scope(project, self.document.variables, given)

    @property
    def is_test(self) -> bool:
        """Such a run publishes nothing."""
        return self.kind in self.TESTING

    @property
    def can_retry(self) -> bool:
        ended_badly = self.state in (State.FAILED, State.STOPPED)
        return ended_badly and self.is_retryable and not self.is_test
