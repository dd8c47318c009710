"""A page saves nothing that breaks a caller or a schedule until its author has seen that."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from django.db import transaction
from django.http import HttpRequest

from macroportal.projects.access import Actor
from macroportal.projects.models import Project
from workflows.definition.carrying import NameInUse, uses_ports
from workflows.models import Workflow
from workflows.services import merged_saving, project_variables
from workflows.services.consequences import Consequence, fingerprint, tried
from workflows.services.merged_saving import Edit

T = TypeVar("T")


class Unseen(Exception):
    """Nothing was saved. The page is to be drawn again, with `workflows/consequences.html`."""

    def __init__(self, consequences: list[Consequence], **more: Any) -> None:
        self.context = {"consequences": consequences, "accepted": fingerprint(consequences), **more}


def if_accepted(
    user: Actor, workflow: Workflow, save: Callable[[], T], accepted: str, *, whole: bool = False
) -> T:
    """Raises `Unseen` unless the change has no consequences, or those that were `accepted`.

    With `whole`, it replaces the workflow, so its own type and steps are not what was edited.
    """
    shown: list[Consequence] = []

    def accept(found: list[Consequence]) -> bool:
        # The editor marks the workflow's own steps.
        shown.extend(c for c in found if whole or c.needs_consent or not _is_own(c, workflow))
        return not shown or accepted == fingerprint(shown)

    trial = tried(user, workflow.project, [workflow.name], save, accept, converts=not whole)
    if not trial.kept:
        raise Unseen(shown)
    return trial.result


def change_project_variable(
    request: HttpRequest, project: Project, change: Callable[[], object]
) -> None:
    """Raises `Unseen` as `if_accepted` does."""

    def accept(found: list[Consequence]) -> bool:
        return not found or accepted_in(request) == fingerprint(found)

    trial = project_variables.tried(request.user, project, change, accept)
    if not trial.kept:
        raise Unseen(trial.consequences)


def accepted_in(request: HttpRequest) -> str:
    return request.POST.get("accepted", "")


def save_ports(request: HttpRequest, user: Actor, macro: Workflow, edit: Edit) -> Workflow:
    """Where a renamed port is in use, first offers to carry its new name along."""
    renamed = {old: new for old, new in edit.renames.get("ports", {}).items() if old != new}
    is_in_use = renamed and (macro.called_by.exists() or uses_ports(macro.document, renamed))
    carries = request.POST.get("carry", "yes") == "yes"
    offer = {"renamed": renamed if is_in_use else {}, "carries": carries}
    is_offered = "carry" in request.POST or not is_in_use

    def save() -> Workflow:
        return merged_saving.save(user, macro, replace(edit, carries=carries))

    try:
        with transaction.atomic():
            saved = if_accepted(user, macro, save, accepted_in(request))
            if not is_offered:
                raise Unseen([])
            return saved
    except Unseen as unseen:
        unseen.context |= offer
        raise
    except NameInUse as problem:
        raise Unseen([], uncarried=problem.message, **offer) from None


def _is_own(consequence: Consequence, workflow: Workflow) -> bool:
    return bool(consequence.step) and consequence.workflow == workflow.name
