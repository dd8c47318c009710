"""Which tasks get a worker of their own when every worker is busy.

Each kind of work has its own extra workers, so no kind waits for another. A project has only a
share of each, so it cannot keep the other projects waiting.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import psycopg

# By kind of work. A `quick` workflow is one whose last successful run took under five seconds.
FOR_ONE_PROJECT = {"upload": 2, "workbook": 2, "test": 1, "tests": 1, "quick": 1, "workflow": 1}

# The first half second lets a worker that is about to be free take it. A workflow that is not
# quick gets none while its project has another running.
OVERDUE = """
    SELECT id, kind, project FROM (
        SELECT task.id, task.lock AS queued_at,
            coalesce(run.project_id::text, split_part(task.key, ':', 2)) AS project,
            CASE WHEN run.kind = 'workflow' AND (
                SELECT ended_at - started_at < interval '5 seconds' FROM runs_run
                WHERE workflow_id = run.workflow_id AND state = 'succeeded'
                ORDER BY created_at DESC LIMIT 1
            ) THEN 'quick' ELSE coalesce(run.kind, split_part(task.key, ':', 1)) END AS kind
        FROM django_q_ormq task
        LEFT JOIN runs_run run ON run.id::text = task.key AND run.state = 'queued'
    ) task
    WHERE queued_at < now() - interval '0.5 seconds' AND NOT (kind = 'workflow' AND EXISTS (
        SELECT FROM runs_run
        WHERE project_id::text = task.project AND kind = 'workflow' AND state = 'running'))
    ORDER BY id
"""


class Work(NamedTuple):
    kind: str
    project: str


def tasks_to_start(
    connection: psycopg.Connection, under_way: Collection[Work], for_one_kind: int
) -> Iterator[tuple[int, Work]]:
    """Their ids, beside the work that extra workers are doing already."""
    begun = Counter(under_way)
    for task, kind, project in connection.execute(OVERDUE).fetchall():
        work = Work(kind, project)
        of_kind = sum(count for other, count in begun.items() if other.kind == kind)
        if begun[work] < FOR_ONE_PROJECT.get(kind, 0) and of_kind < for_one_kind:
            begun[work] += 1
            yield task, work
