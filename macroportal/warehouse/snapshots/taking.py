"""Keeping a table, or a run's tables, under a name."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from uuid import UUID

from macroportal.messages import Conflict, Problem
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.clients import PATIENCE_SECONDS
from macroportal.warehouse.connection.failures import missing_table
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.snapshots import records, storing
from macroportal.warehouse.snapshots.records import Snapshot
from macroportal.warehouse.snapshots.storing import NewSnapshot
from macroportal.warehouse.tables import catalog, locks

# They are copied in one transaction, which has room for only so many locks.
MAX_RUN_TABLES = 500


@dataclass(frozen=True)
class RunTables:
    """The tables that a run left, by what has become of them."""

    unchanged: list[str]
    changed: list[str]
    # A view shows today's rows, whenever it was made.
    views: list[str]


def take(session: Session, table: str, name: str, by: str) -> Snapshot:
    """The open transaction must have written nothing."""
    if not catalog.snapshot(session, [table], seconds=PATIENCE_SECONDS):
        raise missing_table(table)
    if records.by_reference(session, table):
        raise Conflict("“%(name)s” is already a snapshot.", name=table)
    return _copy(session, NewSnapshot(table, name, by))


def run_tables(session: Session, results: Mapping[str, int]) -> RunTables:
    """`results` has the content of each item when the run ended."""
    items = _tables_in(results)
    now, views = versions.current(session, items), catalog.views(session)
    same = [item.name for item in items if now[item].content == results[item]]
    return RunTables(
        unchanged=[name for name in same if name not in views],
        changed=[item.name for item in items if now[item].content != results[item]],
        views=[name for name in same if name in views],
    )


def take_run(
    session: Session,
    run: UUID,
    results: Mapping[str, int],
    name: str,
    by: str,
    *,
    skip_changed: bool,
) -> tuple[list[Snapshot], RunTables]:
    """All as of one moment, at which their versions are still the run's. The open transaction must
    have written nothing."""
    names = [item.name for item in _tables_in(results)]
    if len(names) > MAX_RUN_TABLES:
        raise Problem(
            "This run wrote %(count)s tables, and at most %(most)s can be kept at once. Stack them "
            "in one table, or take snapshots of those that matter.",
            count=len(names),
            most=MAX_RUN_TABLES,
        )
    versions.catch_up(session)
    catalog.snapshot(session, names, seconds=PATIENCE_SECONDS)
    tables = run_tables(session, results)
    if tables.changed and not skip_changed:
        raise Conflict(
            "These tables no longer hold this run’s figures: %(names)s. Leave them out, or run "
            "the workflow again and keep that run.",
            names=_some_of(tables.changed),
        )
    if not tables.unchanged:
        raise Conflict("No table is known to hold this run’s figures, so there is none to keep.")
    taken = [_copy(session, NewSnapshot(table, name, by, run=run)) for table in tables.unchanged]
    return taken, tables


def _copy(session: Session, new: NewSnapshot) -> Snapshot:
    if records.by_reference(session, new.reference) or locks.reserve(session, [new.reference]):
        raise Conflict(
            "The project already has a snapshot or a table called “%(name)s”. Choose another name.",
            name=new.reference,
        )
    storing.copy(session, new)
    taken = records.by_reference(session, new.reference)
    assert taken
    return taken


def _tables_in(results: Mapping[str, int]) -> list[Item]:
    items = (Item(item) for item, content in results.items() if content != versions.ABSENT)
    return sorted(item for item in items if item.kind == "table")


def _some_of(names: Collection[str], most: int = 20) -> str:
    return ", ".join([*names][:most]) + ("…" if len(names) > most else "")
