"""A retry with the latest revisions."""

from django.db.models import Q

from macroportal.messages import Conflict
from runs.models import Run, State, StepRun
from runs.services.starting import with_callees
from workflows.definition.document import Document
from workflows.definition.graph import ancestors
from workflows.models import Workflow, parsed, stored

# They have no say in what a step gave, once it has finished.
_IMMATERIAL = {"position", "after", "retries", "time_limit", "continue_on_error"}


def take_latest(run: Run, workflow: Workflow) -> None:
    """The latest steps with the original values, or one result would mix two periods."""
    begun = StepRun.objects.filter(run__lineage=run.lineage, started_at__isnull=False)
    finished = Q(state__in=(State.SUCCEEDED, State.SKIPPED))

    def as_before(latest: Document, before: Document, where: Q) -> str:
        names = begun.filter(where).order_by().values_list("name", flat=True).distinct()
        _check_kept(latest, before, set(names), set(names.filter(finished)))
        return stored(latest.changed(variables=latest.variables | before.variables))

    earlier = {(c["name"], c["pinned"]): parsed(c["content"]) for c in run.callees}
    run.revision = workflow.revision
    run.content = as_before(workflow.document, run.document, Q(depth=0))
    for callee in with_callees(run).callees:
        before = earlier.get((callee["name"], callee["pinned"]))
        # A macro's own variables are part of what may have been mended.
        if before and not before.is_macro:
            callee["content"] = as_before(parsed(callee["content"]), before, Q(depth__gt=0))


def _check_kept(latest: Document, before: Document, begun: set[str], finished: set[str]) -> None:
    """A retry knows steps by name: one that was renamed would publish its rows again, and one
    that was changed or moved would be passed over."""
    old, new = _outline(before), _outline(latest)
    for step in before.steps:
        was, now = old.get(step.name), new.get(step.name)
        partly_done = step.name in begun and not step.atomic
        if was and ((step.name in finished and was != now) or (partly_done and not now)):
            raise Conflict(
                "The step “%(step)s” of “%(name)s” has already done work in this run, and has "
                "since been changed, renamed, moved or removed. Undo that, retry with the "
                "original revisions, or start a new run.",
                step=step.name,
                name=before.name,
            )


def _outline(document: Document) -> dict[str, tuple[str, set[str]]]:
    """What each enabled step does, and after which others."""
    enabled, before = [s for s in document.steps if not s.disabled], ancestors(document.graph)
    names = {step.name for step in enabled}
    return {
        s.name: (s.model_dump_json(exclude=_IMMATERIAL), before[s.name] & names) for s in enabled
    }
