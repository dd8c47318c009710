"""The other runs that have worked since a run's first try."""

from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from runs.models import Run, State


class LaterRun(NamedTuple):
    id: UUID
    # Whether it ran one of the same workflows, and whether it did all the same work and succeeded.
    is_rival: bool
    repeats: bool


def later_runs(run: Run) -> list[LaterRun]:
    """An upload corrects a source, and so counts only for another upload."""
    if run.lineage == run.id:
        return []
    tries = Run.objects.filter(lineage=run.lineage).values_list("started_at", "ended_at")
    started, ended = tries.earliest("created_at")
    others = run.project.runs.exclude(lineage=run.lineage).filter(
        Q(ended_at=None) | Q(ended_at__gt=started or ended),
        kind__in={Run.Kind.WORKFLOW, run.kind},
        started_at__isnull=False,
    )
    whole = others.filter(workflow=run.workflow_id, state=State.SUCCEEDED, only=None)
    alike = (
        whole.filter(variables=run.variables).defer("callees", "results") if run.workflow_id else ()
    )
    repeating = {other.id for other in alike if dict(other.scope) == dict(run.scope)}
    own, is_upload = set(run.occupies), run.kind == Run.Kind.UPLOAD
    return [
        LaterRun(id, is_upload or not own.isdisjoint(occupies), id in repeating)
        for id, occupies in others.values_list("id", "occupies")
    ]
