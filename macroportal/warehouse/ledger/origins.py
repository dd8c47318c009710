"""What each result was worked out from, as the run that wrote or kept it found."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import WITHOUT_WAITING_FOR_DISK, Session

_COLUMNS = sql.SQL("item, content, workflow, run, record")


@dataclass(frozen=True)
class Origin:
    # The item's content then. With another, this no longer describes it.
    content: int
    workflow: int | None
    run: UUID
    # The path of the last step that wrote it, and what the steps that wrote it read.
    step: str
    read: list[str]
    # All that it rests on inside that run: each item with its content when the run ended, and each
    # step and project variable with its fingerprint.
    sources: dict[str, int | str]
    # A summary of all the workflow's enabled steps then, to tell which were added since.
    steps: str
    # Its content before the run, if the run changed it in place.
    changed_from: int | None = None
    # The origins of that content, oldest first.
    earlier: tuple["Origin", ...] = ()

    def following(self, last: "Origin", *, is_partial: bool) -> "Origin":
        """With what it still rests on of the item's last origin. A workflow's run stands for its
        earlier ones, unless it was only some of the steps and another had made the item."""
        if last.content == self.changed_from:
            found = (*last.earlier, replace(last, earlier=()))
        else:
            # A retry starts from the same content as its first try.
            found = last.earlier if last.changed_from == self.changed_from else ()
        kept = (
            one
            for one in found
            if one.workflow != self.workflow or (is_partial and one.changed_from is None)
        )
        return replace(self, earlier=tuple(kept))


def save(session: Session, origins: Mapping[Item, Origin], *, is_partial: bool) -> None:
    if changed := [str(item) for item, one in origins.items() if one.changed_from]:
        query = sql.SQL("select {} from macroportal.origins where item = any ({}::text[])")
        origins = dict(origins)
        for item, *row in session.execute(query.format(_COLUMNS, changed)).fetchall():
            origins[item] = origins[item].following(_origin(*row), is_partial=is_partial)
    rows = [
        {
            "item": item,
            "content": origin.content,
            "workflow": origin.workflow,
            "run": origin.run.hex,
            "record": _record(origin),
        }
        for item, origin in sorted(origins.items())
    ]
    session.execute(
        # Only marks on pages depend on it, so the run need not wait for the disk.
        WITHOUT_WAITING_FOR_DISK,
        sql.SQL(
            """insert into macroportal.origins
            select * from json_populate_recordset(null::macroportal.origins, {})
            on conflict (item) do update set content = excluded.content,
                workflow = excluded.workflow, run = excluded.run, record = excluded.record"""
        ).format(json.dumps(rows)),
    )


def of_items(session: Session, items: Collection[Item]) -> dict[Item, Origin]:
    return _select(session, sql.SQL("item = any ({}::text[])").format([*map(str, items)]))


def last_runs(session: Session, items: Collection[Item]) -> dict[str, UUID | None]:
    """The run of each one's origin, which is much quicker to read than all of it. None where it
    has earlier origins too."""
    query = sql.SQL(
        """select item, case when record -> 5 -> 0 is null then run end
        from macroportal.origins where item = any ({}::text[])"""
    )
    return dict(session.execute(query.format([*map(str, items)])).fetchall())


def of_workflows(session: Session, workflows: Collection[int]) -> dict[Item, Origin]:
    return _select(session, sql.SQL("workflow = any ({}::bigint[])").format(list(workflows)))


def written_by(session: Session, workflow: int) -> list[Item]:
    query = sql.SQL("select item from macroportal.origins where workflow = {}").format(workflow)
    return [Item(item) for (item,) in session.execute(query)]


def last_workflow(session: Session, item: Item) -> int | None:
    """The workflow that last gave this result, even if it has been edited since."""
    query = sql.SQL("select workflow from macroportal.origins where item = {}").format(str(item))
    workflow: int | None = session.scalar(query)
    return workflow


def made_from(session: Session, item: Item) -> dict[Item, Origin]:
    """The results whose steps read this item."""
    return _select(session, sql.SQL("record -> 1 ? {}").format(str(item)))


def _select(session: Session, condition: sql.Composable) -> dict[Item, Origin]:
    query = sql.SQL(
        """select {} from macroportal.origins
        join macroportal.versions using (item, content) where content <> 0 and {} order by item"""
    )
    rows = session.execute(query.format(_COLUMNS, condition))
    return {Item(item): _origin(*row) for item, *row in rows}


def _record(origin: Origin) -> list[Any]:
    earlier = [[one.content, one.workflow, one.run.hex, _record(one)] for one in origin.earlier]
    return [origin.step, origin.read, origin.sources, origin.steps, origin.changed_from, earlier]


def _origin(content: int, workflow: int | None, run: UUID | str, record: list[Any]) -> Origin:
    earlier = tuple(_origin(*row) for rows in record[5:] for row in rows)
    return replace(Origin(content, workflow, UUID(str(run)), *record[:5]), earlier=earlier)
