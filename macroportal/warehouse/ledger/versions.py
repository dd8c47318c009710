"""The versions of a project's tables, documents, dimensions and functions.

A version is a number that rises with every write. Beside it stands a *content*, a number that is
equal only for equal contents: a write that makes an item anew sets it, and a write in place adds to
it, so that appends give the same content in any order. Files and functions can change outside a
transaction of ours, so their content is a hash, taken whenever it is needed.
"""

import json
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import KEPT_SCHEMA, PROJECT_SCHEMA
from macroportal.warehouse.tables.catalog import READABLE

ABSENT = 0
CONTENTS = 2**62
HASHED_KINDS = ("document", "function")


class Write(NamedTuple):
    how: How
    # The new content, or for a write in place what it adds to the content.
    content: int
    # The content before, where the write depends on it or it is a hash.
    before: int = ABSENT
    # For a merge: what stands for the rows that it replaces.
    tags: tuple[str, ...] = ()

    def on(self, content: int) -> int:
        return self.content if self.how.is_anew else (content + self.content) % CONTENTS


class Version(NamedTuple):
    number: int = 0
    content: int = ABSENT
    lineage: UUID | None = None
    # Whether it was committed after a given moment.
    is_later: bool = False


@dataclass(frozen=True)
class Writer:
    lineage: UUID | None = None
    run: UUID | None = None
    # The step's path, and its work's key in the ledger.
    step: str = ""
    key: tuple[str, str] = ("", "")


NO_RUN = Writer()


def new_content() -> int:
    return 1 + secrets.randbelow(CONTENTS - 1)


def content_of(hashed: bytes) -> int:
    return 1 + int.from_bytes(hashed) % (CONTENTS - 1)


def moment(session: Session) -> str:
    return str(session.scalar("select pg_current_snapshot()::text"))


def current(
    session: Session,
    items: Collection[Item] | None = None,
    *,
    since: str | None = None,
    holding: Collection[Item] = (),
) -> dict[Item, Version]:
    """Of these items, or of all. Until the commit, nobody else can commit a write to `holding`."""
    chosen = sql.SQL("from macroportal.versions where item = any ({}::text[])")
    hold = sql.SQL("select {} order by item for update").format(chosen.format([*map(str, holding)]))
    rows = session.execute(
        *([hold] if holding else []),
        sql.SQL(
            "select item, version, content, lineage, "
            "pg_visible_in_snapshot(written_by, {}::pg_snapshot) is false {}"
        ).format(
            since,
            sql.SQL("from macroportal.versions")
            if items is None
            else chosen.format([*map(str, items)]),
        ),
    )
    found = {Item(item): Version(*rest) for item, *rest in rows}
    return found if items is None else {item: found.get(item, Version()) for item in items}


def contents(session: Session, items: Collection[Item]) -> dict[Item, int]:
    query = sql.SQL("select item, content from macroportal.versions where item = any ({}::text[])")
    found = dict(session.execute(query.format([*map(str, items)])).fetchall())
    return {item: found.get(item, ABSENT) for item in items}


def record(session: Session, writes: Mapping[Item, Write], writer: Writer = NO_RUN) -> None:
    """Give new versions, and log them, with the commit."""
    for item, write in sorted(writes.items()):
        if not (write.content or write.how.is_anew):
            continue
        table = (
            sql.Identifier(PROJECT_SCHEMA, item.name).as_string() if item.kind == "table" else None
        )
        row = {
            "item": item,
            "content": write.content,
            "before_content": write.before if item.kind in HASHED_KINDS else None,
            "lineage": writer.lineage,
            "run": writer.run,
            "step": writer.step,
            "record": {"key": writer.key, "write": write},
        }
        # A restored table is no longer the run's own, and is set aside again.
        is_owned = write.how is not How.RESTORED
        call = sql.SQL("call macroportal.record_write({}, {}, {}, {})")
        session.defer(call.format(json.dumps(row, default=str), write.how.is_anew, is_owned, table))


def catch_up(session: Session) -> None:
    """Give versions to the tables that were made or dropped from outside the product."""
    query = sql.SQL(
        """select coalesce(item, 'table:' || relname), oid is not null from (
            select oid, relname from pg_class where relnamespace = to_regnamespace({}) and {}) c
        full join (select * from macroportal.versions where starts_with(item, 'table:')) v
            on item = 'table:' || relname
        where oid is distinct from relation"""
    ).format(PROJECT_SCHEMA, READABLE)
    writes = {
        Item(item): Write(How.REPLACED, new_content()) if exists else Write(How.DROPPED, ABSENT)
        for item, exists in session.execute(query).fetchall()
    }
    record(session, writes)


def after_restore(session: Session) -> None:
    """A restored database has other numbers for its tables and transactions, and no kept tables."""
    session.execute(
        sql.SQL(
            """update macroportal.versions set written_by = '0', relation = case
            when starts_with(item, 'table:') then to_regclass(format('%I.%I', {}, substr(item, 7)))
            end;
            create schema if not exists {kept}; grant usage on schema {kept} to {flow};
            alter default privileges in schema {kept} grant select on tables to {flow}"""
        ).format(
            PROJECT_SCHEMA, kept=sql.Identifier(KEPT_SCHEMA), flow=session.database.role("flow")
        )
    )
