"""A workflow's rows, and its revisions.

Runs and pages read a revision's document. The steps, ports and bindings are the latest revision
again as rows, to be queried and listed; `services.saving` alone writes them, in one transaction.
"""

import json
from functools import lru_cache

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

import workflows.steps  # noqa: F401
from macroportal.projects.models import Project
from workflows.definition.document import Document, WorkflowType
from workflows.definition.library import Definition
from workflows.definition.ports import Direction, PortKind
from workflows.definition.validation import validate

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
    return validate(Document, json.loads(content))


class Workflow(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, "workflows", verbose_name=_("project"))
    name = models.CharField(_("name"), max_length=100)
    type = models.CharField(_("type"), max_length=10, choices=TYPES)
    description = models.TextField(_("description"), blank=True)
    revision = models.PositiveIntegerField(_("revision"))
    content = models.TextField(editable=False)
    updated_at = models.DateTimeField(_("changed"), auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_workflow_per_name")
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
    def is_macro(self) -> bool:
        return self.type == WorkflowType.MACRO


class Revision(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, "revisions", verbose_name=_("workflow"))
    number = models.PositiveIntegerField(_("number"))
    content = models.TextField(editable=False)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True, verbose_name=_("user")
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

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
        return parsed(self.content)


class Port(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, "ports", verbose_name=_("workflow"))
    position = models.PositiveIntegerField(_("position"))
    name = models.CharField(_("name"), max_length=63)
    direction = models.CharField(_("direction"), max_length=10, choices=DIRECTIONS)
    kind = models.CharField(_("kind"), max_length=10, choices=KINDS)
    type = models.CharField(_("type"), max_length=10, blank=True)
    required = models.BooleanField(_("required"))
    memo = models.TextField(_("memo"), blank=True)

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["workflow", "name"], name="one_port_per_name")
        ]
        verbose_name = _("port")
        verbose_name_plural = _("ports")

    def __str__(self) -> str:
        return self.name


class Step(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, "steps", verbose_name=_("workflow"))
    position = models.PositiveIntegerField(_("position"))
    name = models.CharField(_("name"), max_length=100)
    type = models.CharField(_("type"), max_length=40)
    # By name, since a caller outlives what it calls.
    callee = models.CharField(_("calls"), max_length=100, blank=True, db_index=True)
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


class Binding(models.Model):
    workflow = models.ForeignKey(Workflow, models.CASCADE, "bindings", verbose_name=_("workflow"))
    step = models.CharField(_("step"), max_length=100)
    direction = models.CharField(_("direction"), max_length=10, choices=DIRECTIONS)
    # By name, since a caller outlives a port's removal.
    port = models.CharField(_("port"), max_length=63)
    settings = models.JSONField(_("settings"))

    class Meta:
        ordering = ["pk"]
        verbose_name = _("binding")
        verbose_name_plural = _("bindings")

    def __str__(self) -> str:
        return f"{self.step}.{self.port}"
