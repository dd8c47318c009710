"""Adding rows to a table, or updating it by key."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from psycopg import sql

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.refusals import in_plain_words
from macroportal.warehouse.snapshots.automatic import KeepingWorkspace
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.column_types import NUMBERS
from macroportal.warehouse.tables.keys import first_repeated, spelled_out
from macroportal.warehouse.tables.publishing import (
    Delivery,
    Mode,
    blank_warnings,
    left_blank,
    publish,
)
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.upserting import upsert
from workflows.definition.context import StepContext
from workflows.definition.table_step import Description, Guard, Level, Remark


def adding(context: StepContext, target: str, rows: RowSet, keys: Sequence[str]) -> Description:
    return Description(
        context.logged(sql.SQL("select * from {}").format(rows.relation)),
        [Guard(first_repeated(rows, keys), _repeated_key)] if keys else [],
        list(_new_columns(context, target, rows)),
        partial(_add, context, target, rows, keys),
    )


def add_file(context: StepContext, spare: str, target: str, keys: Sequence[str]) -> None:
    """Add the rows that an import has loaded into a spare table, and drop that."""
    space, table = context.space, sql.Identifier(context.space.spare_schema, spare)
    space.session.defer(space.taking_over(table))
    rows = RowSet(table, tuple(catalog.columns(space.session, space.spare_schema, spare) or ()))
    is_repeat = False
    if space.reserve([target]):
        present = RowSet.of_table(space, target)
        _refuse_renamed(target, present, rows)
        # Only an upload has such a workspace.
        if isinstance(space, KeepingWorkspace):
            space.keep(target)
            is_repeat = not keys and _holds_all(space, present, rows)
    with in_plain_words():
        adding(context, target, rows, keys).apply(context)
    space.run(sql.SQL("drop table {}").format(table))
    if is_repeat:
        context.report.warnings.append(
            Message(
                "Every row of this file was in “%(name)s” already, and now counts twice. If that "
                "is a mistake, restore the table’s latest snapshot.",
                name=target,
            )
        )


def _refuse_renamed(target: str, present: RowSet, rows: RowSet) -> None:
    old, new = ([column.name for column in one.columns] for one in (present, rows))
    lacking, extra = [n for n in old if n not in new], [n for n in new if n not in old]
    if lacking and extra:
        raise Problem(
            "The file lacks columns of “%(name)s” (%(lacking)s) and has others (%(extra)s). Check "
            "that it is the right file, and give its columns the table’s names (names).",
            name=target,
            lacking=", ".join(lacking)[:300],
            extra=", ".join(extra)[:300],
        )


def _holds_all(space: KeepingWorkspace, present: RowSet, rows: RowSet) -> bool:
    if not {column.name for column in rows.columns} <= {c.name for c in present.columns}:
        return False
    # As text, since the types may differ. 1.50 and 1.5 are the same number.
    cells = comma(
        sql.SQL("trim_scale({}::numeric)" if is_number else "{}::text").format(column.identifier)
        for column in rows.columns
        for is_number in [{column.base_type, present.column(column.name).base_type} <= {*NUMBERS}]
    )
    others = sql.SQL("select {0} from {1} except select {0} from {2}")
    return rows.has_rows(space) and not space.count(
        others.format(cells, rows.relation, present.relation)
    )


def _add(context: StepContext, target: str, rows: RowSet, keys: Sequence[str]) -> int:
    space, warnings = context.space, context.report.warnings
    if not keys:
        return publish(space, [Delivery(target, Mode.APPEND, [rows])], warnings)
    done = upsert(space, target, rows, keys)
    if done.added:
        warnings += blank_warnings(target, left_blank(space, target, [rows], space.columns(target)))
    context.report.notes.append(
        Message(
            "Rows updated: %(updated)s. Rows added: %(added)s.",
            updated=done.updated,
            added=done.added,
        )
    )
    return done.updated + done.added


def _new_columns(context: StepContext, target: str, rows: RowSet) -> Iterator[Remark]:
    """A misspelt heading would otherwise split one figure over two columns unseen."""
    present = {column.name for column in context.space.find(target) or rows.columns}
    if added := [column.name for column in rows.columns if column.name not in present]:
        message = Message(
            "These columns are new to “%(name)s”: %(columns)s.",
            name=target,
            columns=", ".join(added),
        )
        yield Remark(Level.WARNING, message)


def _repeated_key(key: dict[str, Any], _: int) -> Iterator[Remark]:
    message = Message(
        "Several rows of the source have the key (%(key)s). Remove the duplicates, or add a "
        "key column that tells them apart.",
        key=spelled_out(key),
    )
    yield Remark(Level.FAILURE, message)
