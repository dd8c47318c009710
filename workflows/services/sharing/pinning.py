"""Which revisions of a shared macro may be pinned, and moving a step to a newer one."""

from dataclasses import dataclass

from macroportal.messages import Message, Problem
from macroportal.projects.models import Project
from workflows.definition.calling import Calling, MacroCall
from workflows.definition.carrying import rebound
from workflows.definition.library import Reference, calling, reference, shared_calls
from workflows.definition.rules import not_shared
from workflows.models import PinnedMacro, SharedRevision, Verdict, Workflow
from workflows.services import test_results
from workflows.services.sharing import bundling, copies, offers


@dataclass(frozen=True)
class Upgrade:
    step: str
    pinned: int
    newer: int


def pin(caller: Workflow, key: Reference) -> PinnedMacro:
    """What a workflow has ever called, it may call again. Anything else is a new use."""
    copy = copies.held(caller.project, key)
    if copy and copy.called_by.filter(revision__workflow=caller).exists():
        return copy
    if (shared := offers.offered(caller.project, key)) is None:
        raise Problem.of(not_shared(key))
    verdict = test_results.settled(shared.revision)
    if reason := obstacle(shared, verdict):
        raise Problem.of(reason)
    if verdict is Verdict.WAITING:
        raise Problem(
            "The tests of revision %(number)s have not passed yet. Try again in a moment.",
            number=shared.revision.number,
        )
    return copies.keep(caller.project, key[0], shared.bundle, shared.revision.workflow)


def obstacle(shared: SharedRevision, verdict: Verdict) -> Message | None:
    """Why it cannot be newly pinned."""
    number = shared.revision.number
    # Tests run with the macros that a revision calls today.
    if verdict is not Verdict.NONE and not bundling.is_current(shared):
        return Message(
            "Revision %(number)s calls macros that have changed since, so its tests no longer "
            "speak for it. Choose a later revision.",
            number=number,
        )
    if verdict is Verdict.FAILED:
        return Message(
            "The tests of revision %(number)s fail, so it cannot be pinned. Choose another "
            "revision.",
            number=number,
        )
    return None


def newest(macro: Workflow, after: int = 0) -> int | None:
    """The number of the newest revision that has no obstacle."""
    for shared in offers.revisions_of(macro).filter(revision__number__gt=after).iterator(10):
        if not obstacle(shared, test_results.verdict(shared.revision)):
            return shared.revision.number
    return None


def upgrades(workflow: Workflow) -> list[Upgrade]:
    steps = list(shared_calls(workflow.document))
    newer = {}
    for key in set(map(reference, steps)):
        macro = source_of(workflow.project, key)
        newer[key] = newest(macro, key[1] or 0) if macro else None
    return [
        Upgrade(step.name, step.revision or 0, number)
        for step in steps
        if (number := newer[reference(step)])
    ]


def source_of(project: Project, key: Reference) -> Workflow | None:
    """The macro that a pin was made on, under any name, while it is shared with the project."""
    source = copy.source_id if (copy := copies.held(project, key)) else None
    return offers.shared_with(project).filter(pk=source).first() if source else None


def upgraded(project: Project, step: MacroCall, number: int) -> Calling:
    """With the macro's present name, and its bindings on the ports' new names. It stays as it is
    where that revision is not shared."""
    macro = source_of(project, reference(step))
    if macro is None or not offers.revisions_of(macro).filter(revision__number=number).exists():
        return step
    since = macro.revisions.filter(number__gt=step.revision or 0, number__lte=number)
    for later in since.filter(carries_callers=True).order_by("number"):
        step = rebound(step, later.document, later.renames["ports"])
    return calling(step, offers.callee_of(macro), number)
