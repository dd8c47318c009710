"""Who changed which rows by hand."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from psycopg import sql

from macroportal.messages import LabelledEnum, translatable
from macroportal.warehouse.browsing.cells import Cell, read_cell
from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.connection.sessions import Session


class Kind(LabelledEnum):
    ADDED = "added", translatable("row added")
    CHANGED = "changed", translatable("row changed")
    DELETED = "deleted", translatable("row deleted")


class CellTexts(NamedTuple):
    column: str
    type: str
    before: str | None
    after: str | None


class EditedCell(NamedTuple):
    column: str
    before: Cell
    after: Cell
    differs: bool


@dataclass(frozen=True)
class Edit:
    edited_by: str
    edited_at: datetime
    kind: Kind
    cells: list[EditedCell]
    # Whether a run, an upload or a restore has replaced the whole table since.
    is_replaced: bool


def record(
    session: Session, table: str, by: str, save: UUID, rows: Sequence[tuple[Kind, list[CellTexts]]]
) -> None:
    # Last row first, since the history is read from its end.
    insert = sql.SQL(
        """insert into macroportal.edits (save, table_name, edited_by, edited_at, kind, cells)
        select {}, {}, {}, statement_timestamp(), one ->> 0, one -> 1
        from json_array_elements({}) one"""
    )
    session.execute(insert.format(save, table, by, json.dumps(rows[::-1], ensure_ascii=False)))


def is_saved(session: Session, save: UUID) -> bool:
    query = sql.SQL("select exists (select from macroportal.edits where save = {})")
    return bool(session.scalar(query.format(save)))


def forget(session: Session, table: str) -> None:
    session.execute(sql.SQL("delete from macroportal.edits where table_name = {}").format(table))


@dataclass(frozen=True)
class History:
    """A table's edits, newest first, with the queryset methods that pagination calls."""

    session: Session
    table: str

    def count(self) -> int:
        query = sql.SQL("select count(*) from macroportal.edits where table_name = {}")
        return int(self.session.scalar(query.format(self.table)))

    def __getitem__(self, span: slice) -> list[Edit]:
        query = sql.SQL(
            """select edited_by, edited_at, kind, cells, exists (
                select from macroportal.writes where item = {} and written_at > edited_at
                and record -> 'write' ->> 0 = any ({}::text[]))
            from macroportal.edits where table_name = {} order by number desc limit {} offset {}"""
        ).format(
            str(Item.table(self.table)),
            [how.value for how in How if how.is_anew],
            self.table,
            span.stop - span.start,
            span.start,
        )
        return [
            Edit(by, at, Kind(kind), [_read(*cell) for cell in cells], is_replaced)
            for by, at, kind, cells, is_replaced in self.session.execute(query)
        ]


def _read(column: str, type: str, before: str | None, after: str | None) -> EditedCell:
    return EditedCell(column, read_cell(type, before), read_cell(type, after), before != after)
