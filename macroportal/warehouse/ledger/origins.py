"""What each result was worked out from, as the run that wrote or kept it found."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import WITHOUT_WAITING_FOR_DISK, Session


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
    """Those of one run. An item may be among its own sources, so that the results of one step
    have equal ones, which are stored once. It is left out when its origin is read.

    Where another run has written the item since, and ended first, that run's origin stays.
    """
    if changed := [item for item, one in origins.items() if one.changed_from]:
        origins = dict(origins)
        for item, last in _select(session, sql.SQL("where ") + _among(changed)).items():
            origins[item] = origins[item].following(last, is_partial=is_partial)
    numbers: dict[str, int] = {}
    rows = [
        {
            "item": item,
            "content": origin.content,
            "workflow": origin.workflow,
            "run": origin.run.hex,
            "number": numbers.setdefault(json.dumps(_record(origin), sort_keys=True), len(numbers)),
            "changed_from": origin.changed_from,
            "earlier": list(map(_whole, origin.earlier)) or None,
        }
        for item, origin in sorted(origins.items())
    ]
    session.execute(
        # Only marks on pages depend on it, so the run need not wait for the disk.
        WITHOUT_WAITING_FOR_DISK,
        sql.SQL(
            """insert into macroportal.origin_records select {run}, number - 1, record
                from jsonb_array_elements({records}) with ordinality given (record, number);
            insert into macroportal.origins
            select * from json_populate_recordset(null::macroportal.origins, {rows})
            on conflict (item) do update set content = excluded.content,
                workflow = excluded.workflow, run = excluded.run, number = excluded.number,
                changed_from = excluded.changed_from, earlier = excluded.earlier
            where origins.content = excluded.content or not exists (
                select from macroportal.versions v
                where (v.item, v.content) = (origins.item, origins.content));
            delete from macroportal.origin_records where ctid = any (array(
                select ctid from macroportal.origin_records r where not exists (
                    select from macroportal.origins where (run, number) = (r.run, r.number))
                for update skip locked))"""
        ).format(run=rows[0]["run"], records=f"[{','.join(numbers)}]", rows=json.dumps(rows)),
    )


def of_items(session: Session, items: Collection[Item]) -> dict[Item, Origin]:
    return _current(session, _among(items))


def last_runs(session: Session, items: Collection[Item]) -> dict[str, UUID | None]:
    """The run of each one's origin, which is much quicker to read than all of it. None where it
    has earlier origins too."""
    query = sql.SQL(
        """select case when earlier is null then run end, array_agg(item)
        from macroportal.origins where {} group by 1"""
    )
    rows = session.execute(query.format(_among(items)))
    return {item: run for run, written in rows for item in written}


def of_workflows(session: Session, workflows: Collection[int]) -> dict[Item, Origin]:
    return _current(session, sql.SQL("workflow = any ({}::bigint[])").format(list(workflows)))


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
    condition = sql.SQL(
        """item <> {0} and (origins.run, number) in (
            select run, number from macroportal.origin_records where record -> 1 ? {0})"""
    )
    return _current(session, condition.format(str(item)))


def _among(items: Collection[Item]) -> sql.Composed:
    return sql.SQL("item = any ({}::text[])").format([*map(str, items)])


def _current(session: Session, condition: sql.Composable) -> dict[Item, Origin]:
    """Those that still describe their items."""
    as_written = "join macroportal.versions using (item, content) where content <> 0 and "
    return _select(session, sql.SQL(as_written) + condition)


def _select(session: Session, narrowing: sql.Composable) -> dict[Item, Origin]:
    query = sql.SQL(
        """select workflow, run, json_agg(json_build_array(item, content, changed_from, earlier)),
            (select record from macroportal.origin_records
            where (run, number) = (origins.run, origins.number))
        from macroportal.origins {} group by workflow, run, number"""
    )
    found = {}
    for workflow, run, results, record in session.execute(query.format(narrowing)):
        step, read, sources, steps = record
        for item, content, changed_from, earlier in results:
            others, rests_on = [name for name in read if name != item], sources.copy()
            rests_on.pop(item, None)
            before = tuple(_from_whole(*one) for one in earlier or ())
            found[Item(item)] = Origin(
                content, workflow, run, step, others, rests_on, steps, changed_from, before
            )
    return dict(sorted(found.items()))


def _record(origin: Origin) -> list[Any]:
    return [origin.step, origin.read, origin.sources, origin.steps]


def _whole(origin: Origin) -> list[Any]:
    """An earlier origin, as it is stored with its item."""
    record = [*_record(origin), origin.changed_from]
    return [origin.content, origin.workflow, origin.run.hex, record]


def _from_whole(content: int, workflow: int | None, run: str, record: list[Any]) -> Origin:
    return Origin(content, workflow, UUID(run), *record[:5])
