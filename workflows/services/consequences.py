"""Trying a change, to tell its author first what it would do to callers and schedules."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Generic, TypeVar

from django.db import transaction

from macroportal.messages import Message
from macroportal.projects.access import Actor
from macroportal.projects.models import Project
from workflows.definition.port_changes import doubts, left_behind, renamed_columns
from workflows.definition.prechecks import step_failed
from workflows.models import CallingStep, Workflow
from workflows.services import saving
from workflows.services.calls import broken_calls

T = TypeVar("T")


@dataclass(frozen=True)
class Consequence:
    workflow: str
    # Empty where it concerns the whole workflow.
    step: str
    message: Message
    # Whether a program must agree to it too, as a person always must.
    needs_consent: bool = False

    @property
    def placed(self) -> Message:
        if self.step:
            return step_failed(self.step, self.message, self.workflow)
        return Message("“%(name)s”: %(reason)s", name=self.workflow, reason=self.message)


# `runs`, which has the schedules, adds the function behind `of_schedules`.
SCHEDULE_CHECKS: list[Callable[[list[Workflow]], dict[object, Consequence]]] = []


@dataclass(frozen=True)
class Trial(Generic[T]):
    result: T
    consequences: list[Consequence]
    # If not, nothing was saved.
    kept: bool


def tried(
    user: Actor,
    project: Project,
    names: Collection[str],
    change: Callable[[], T],
    accept: Callable[[list[Consequence]], bool],
    *,
    converts: bool = False,
) -> Trial[T]:
    """Make a change to the named workflows, and take it back unless its consequences are accepted.

    With `converts`, another type is what was asked for, and no consequence.
    """
    with saving.exclusively(user, project):
        known = dict(project.workflows.values_list("name", "pk"))
        keys = _with_callers({known[name] for name in names if name in known})
        before = project.workflows.in_bulk(keys)
        failing = _failing(project, list(before.values()))
        result = change()
        new = project.workflows.exclude(pk__in=known.values())
        after = list(project.workflows.filter(pk__in=keys) | new)
        broken = [one for key, one in _failing(project, after).items() if key not in failing]
        changed = [w for w in after if w.pk in before and w.revision != before[w.pk].revision]
        converted = [w for w in changed if w.is_macro != before[w.pk].is_macro and not converts]
        found = [
            *(_returned(w) for w in after if w.pk not in before and w.name not in names),
            *(_converted(workflow, breaks=bool(broken)) for workflow in converted),
            *_altered_figures(project, before, changed),
            *broken,
        ]
        kept = accept(found)
        transaction.set_rollback(not kept)
    return Trial(result, found, kept)


def of_deleting(workflow: Workflow) -> list[Consequence]:
    """Its callers are not among them, since they forbid it."""
    return [
        Consequence(workflow.name, "", Message("Its schedule “%(cron)s” goes with it.", cron=cron))
        for cron in workflow.schedules.values_list("cron", flat=True)
    ]


def of_schedules(workflows: list[Workflow]) -> dict[object, Consequence]:
    """What is wrong with their schedules now, by keys that outlive a change."""
    return {key: one for check in SCHEDULE_CHECKS for key, one in check(workflows).items()}


def refuses(on_break: str | None, consequences: list[Consequence]) -> bool:
    """For a program, which may say `refuse`, `allow` or nothing."""
    is_strict = on_break == "refuse"
    return on_break != "allow" and any(is_strict or one.needs_consent for one in consequences)


def fingerprint(consequences: list[Consequence]) -> str:
    """A page sends it back, to accept these and no others."""
    said = [(one.workflow, one.step, str(one.message)) for one in consequences]
    return sha256(repr(said).encode()).hexdigest()


def _with_callers(keys: set[int]) -> set[int]:
    """At any depth, and in any revision, since an old one may be pinned."""
    more = keys
    while more:
        steps = CallingStep.objects.filter(callee__in=more)
        more = set(steps.values_list("revision__workflow", flat=True).distinct()) - keys
        keys = keys | more
    return keys


def _failing(project: Project, workflows: list[Workflow]) -> dict[object, Consequence]:
    """The keys hold no workflow's name, so that a rename makes no old fault a new one."""
    broken = broken_calls(project, workflows)
    found: dict[object, Consequence] = {
        (w.pk, f.step, f.path, f.message.template): Consequence(w.name, f.step, f.message)
        for w in workflows
        for f in broken[w.pk]
    }
    return found | of_schedules(workflows)


def _returned(workflow: Workflow) -> Consequence:
    return Consequence(workflow.name, "", Message("It was deleted, and comes back to be called."))


def _converted(workflow: Workflow, *, breaks: bool) -> Consequence:
    demoted, promoted = Message("It will no longer be a macro."), Message("It will become a macro.")
    return Consequence(workflow.name, "", promoted if workflow.is_macro else demoted, breaks)


def _altered_figures(
    project: Project, before: dict[int, Workflow], changed: list[Workflow]
) -> Iterator[Consequence]:
    carried = {w.pk: last.renames["ports"] for w in changed if (last := w.latest).carries_callers}
    by_macro = {w.name: (w.document, carried[w.pk]) for w in changed if w.pk in carried}
    variables = set(project.variables.values_list("name", flat=True))
    for workflow in changed:
        old, new = before[workflow.pk].document, workflow.document
        found = [*left_behind(old, new, variables), *doubts(new, carried.get(workflow.pk, {}))]
        found += renamed_columns(old, new, by_macro) if carried else ()
        yield from (Consequence(workflow.name, step, said, True) for step, said in found)
