"""A workflow's rows, and its revisions.

Runs and pages read a revision's document. Rows repeat what must be queried: the latest revision's
steps, and every revision's calls. `services.saving` alone writes them, in one transaction.
"""

import json
from functools import lru_cache

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

import workflows.steps  # noqa: F401
from macroportal.messages import Conflict, Invalid, Message
from macroportal.projects.models import Project
from workflows.definition.bundle import Bundle, parsed_bundle
from workflows.definition.document import Document, WorkflowType, read_document
from workflows.definition.library import Definition
from workflows.definition.ports import Direction, PortKind

TYPES = {
    WorkflowType.STANDARD.value: _("Standard"),
    WorkflowType.ADVANCED.value: _("Advanced"),
    WorkflowType.MACRO.value: _("Macro"),
}
DIRECTIONS = {Direction.INPUT.value: _("Input"), Direction.OUTPUT.value: _("Output")}
KINDS = {
    PortKind.TABLE.value: _("Table"),
    PortKind.SCALAR.value: _("Scalar"),
    PortKind.DIMENSION.value: _("Dimension"),
}


def stored(document: Document) -> str:
    """As text, since jsonb would reorder the keys."""
    return json.dumps(document.to_json(brief=True), ensure_ascii=False)


@lru_cache(maxsize=1024)
def parsed(content: str) -> Document:
    try:
        return read_document(json.loads(content))
    except Invalid as invalid:
        # What is stored is no fault of the request that reads it.
        raise Conflict.of(invalid.message) from None


class Present(models.Manager["Workflow"]):
    def get_queryset(self) -> models.QuerySet["Workflow"]:
        return super().get_queryset().filter(deleted=False)


class Workflow(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, "workflows", verbose_name=_("project"))
    name = models.CharField(_("name"), max_length=100)
    type = models.CharField(_("type"), max_length=10, choices=TYPES)
    description = models.TextField(_("description"), blank=True)
    revision = models.PositiveIntegerField(_("revision"))
    content = models.TextField(editable=False)
    updated_at = models.DateTimeField(_("changed"), auto_now=True)
    # Such a row only holds the revisions that others still call: see `services.deleted`.
    deleted = models.BooleanField(default=False, editable=False)

    with_deleted = models.Manager()
    objects = Present()

    class Meta:
        ordering = ["name"]
        default_manager_name = "objects"
        constraints = [
            models.UniqueConstraint(
                fields=["project", "name"],
                condition=models.Q(deleted=False),
                name="one_workflow_per_name",
            )
        ]
        verbose_name = _("workflow")
        verbose_name_plural = _("workflows")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("workflow_editor", args=[self.project.slug, self.name])

    @property
    def document(self) -> Document:
        return parsed(self.content)

    @property
    def definition(self) -> Definition:
        return Definition(self.document, self.revision)

    @property
    def latest(self) -> "Revision":
        return self.revisions.get(number=self.revision)

    def holds(self, document: Document) -> bool:
        """Whether it is unchanged by this document, in whichever format it was stored."""
        return stored(self.document) == stored(document)

    @property
    def is_macro(self) -> bool:
        return self.type == WorkflowType.MACRO

    def check_is_macro(self) -> None:
        if not self.is_macro:
            raise Conflict("“%(name)s” is not a macro.", name=self.name)


class FormerName(models.Model):
    """It leads to its workflow until another one takes it, so open pages outlive a rename."""

    workflow = models.ForeignKey(Workflow, models.CASCADE, "former_names")
    name = models.CharField(max_length=100, db_index=True)

    def __str__(self) -> str:
        return self.name


class Revision(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, "revisions", verbose_name=_("workflow"))
    number = models.PositiveIntegerField(_("number"))
    content = models.TextField(editable=False)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True, verbose_name=_("user")
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    # The steps and ports that it renamed, as `definition.renames.Renames`.
    renames = models.JSONField(default=dict, editable=False)
    # Whether the bindings of the calls that were saved before it follow its renamed ports.
    carries_callers = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["workflow", "number"], name="one_revision_per_number")
        ]
        verbose_name = _("revision")
        verbose_name_plural = _("revisions")

    def __str__(self) -> str:
        return f"{self.workflow} #{self.number}"

    @property
    def document(self) -> Document:
        """With the names of its day. `services.references.as_today` gives it with today's."""
        return parsed(self.content)


class Verdict(models.TextChoices):
    NONE = "none", _("No tests")
    WAITING = "waiting", _("Tests waiting")
    PASSED = "passed", _("Tests passed")
    FAILED = "failed", _("Tests failed")


class MacroTestResult(models.Model):
    """Of a revision's tests. One that is waiting is work for the workers."""

    revision = models.OneToOneField(Revision, models.CASCADE, related_name="test_result")
    verdict = models.CharField(max_length=10, choices=Verdict, default=Verdict.WAITING)
    # One for each test, in their order, as `runs.engine.testing.outcomes.Outcome`.
    outcomes = models.JSONField(default=list)
    # When a worker began them, or else when they ended.
    tried_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["tried_at"], name="waiting_tests", condition=models.Q(verdict="waiting")
            )
        ]

    def __str__(self) -> str:
        return f"{self.revision}: {self.verdict}"


class Change(models.Model):
    """What a person did to a workflow's steps and can undo, or has undone and can redo."""

    # The revision that it made, or for a move on the canvas the one that was then the latest.
    revision = models.ForeignKey(Revision, models.CASCADE, "changes")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, "+")
    # For a move, each step's place before and after.
    moves = models.JSONField(default=dict)
    # A `Message`.
    label = models.JSONField()
    is_undo = models.BooleanField(default=False)

    def __str__(self) -> str:
        return str(self.message)

    @property
    def message(self) -> Message:
        return Message.from_json(self.label)


class Step(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, "steps", verbose_name=_("workflow"))
    position = models.PositiveIntegerField(_("position"))
    name = models.CharField(_("name"), max_length=100)
    type = models.CharField(_("type"), max_length=40)
    reads = models.JSONField(_("reads"), default=list)
    writes = models.JSONField(_("writes"), default=list)

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["workflow", "name"], name="one_step_per_name")
        ]
        verbose_name = _("step")
        verbose_name_plural = _("steps")

    def __str__(self) -> str:
        return self.name


class Share(models.Model):
    macro = models.ForeignKey(Workflow, models.CASCADE, "shares")
    # NULL for everyone.
    project = models.ForeignKey(Project, models.CASCADE, "+", null=True)

    def __str__(self) -> str:
        return str(self.macro)


class SharedRevision(models.Model):
    """A revision of a shared macro as other projects get it. It never changes."""

    revision = models.OneToOneField(Revision, models.CASCADE, related_name="shared")
    content = models.TextField()

    def __str__(self) -> str:
        return str(self.revision)

    @property
    def bundle(self) -> Bundle:
        """Under the macro's present name."""
        return parsed_bundle(self.content).named(self.revision.workflow.name)


class PinnedMacro(models.Model):
    """A calling project's own copy of a `SharedRevision`."""

    project = models.ForeignKey(Project, models.CASCADE, "pinned_macros", db_index=False)
    # As the project's steps name it, `project/macro`, whatever it has been renamed to since.
    callee = models.TextField()
    revision = models.PositiveIntegerField()
    content = models.TextField()
    # NULL once that is deleted, and for a copy that came from a file alone.
    source = models.ForeignKey(Workflow, models.SET_NULL, "+", null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "callee", "revision"], name="one_copy_per_pin"
            )
        ]

    def __str__(self) -> str:
        return f"{self.callee} #{self.revision}"

    @property
    def bundle(self) -> Bundle:
        return parsed_bundle(self.content)


class CallingStep(models.Model):
    """What a step of a revision calls, whatever that has been renamed to since."""

    revision = models.ForeignKey(Revision, models.CASCADE, "calling_steps", db_index=False)
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=100)
    type = models.CharField(max_length=40)
    # NULL where the callee is missing: the first release kept nothing of a deleted workflow.
    callee = models.ForeignKey(Workflow, models.RESTRICT, "called_by", null=True)
    pinned = models.ForeignKey(Revision, models.RESTRICT, "pinned_by", null=True)
    # In place of those two, for another project's macro.
    shared = models.ForeignKey(PinnedMacro, models.RESTRICT, "called_by", null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["revision", "name"], name="one_call_per_step")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def workflow(self) -> Workflow:
        return self.revision.workflow

    @property
    def is_in_latest(self) -> bool:
        return self.revision.number == self.workflow.revision
