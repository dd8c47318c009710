"""Putting results into their destinations, all or none, by column name and without loss."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import LabelledEnum, Message, Problem, translatable
from macroportal.warehouse.connection.accesses import ALL_ROWS, How, Intent, Item
from macroportal.warehouse.connection.refusals import in_plain_words
from macroportal.warehouse.sql.names import PROJECT_SCHEMA, spare_name
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables import catalog, tags
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import cast
from macroportal.warehouse.tables.kept_copies import keep_copies
from macroportal.warehouse.tables.row_sets import RowSet, comma, common_columns, stacked
from macroportal.warehouse.tables.workspace import Workspace


class Mode(LabelledEnum):
    REPLACE = "replace", translatable("Replace")
    APPEND = "append", translatable("Append")
    REPLACE_MATCHING = "replace_matching", translatable("Replace the rows with this tag")


@dataclass(frozen=True)
class Delivery:
    destination: str
    mode: Mode
    # With none, the rows that it would replace are deleted.
    row_sets: Sequence[RowSet]
    # For REPLACE_MATCHING, the tag values of each call, whether or not it gave rows.
    tags: Sequence[Mapping[str, Value]] = ()

    @property
    def intent(self) -> Intent:
        if self.mode is Mode.REPLACE_MATCHING:
            labels = (sorted((n, v.text and v.label) for n, v in t.items()) for t in self.tags)
            return Intent(How.MERGED, tuple(sorted(set(map(json.dumps, labels)))))
        return Intent(How.APPENDED if self.mode is Mode.APPEND else How.REPLACED)


def publish(space: Workspace, deliveries: Sequence[Delivery], warnings: list[Message]) -> int:
    """Write in the caller's transaction. Returns the rows copied, which omits moved tables,
    and adds to `warnings`."""
    if not deliveries:
        return 0
    in_use = space.reserve(delivery.destination for delivery in deliveries)
    rows = 0
    built: list[tuple[str, str, str]] = []
    for delivery in sorted(deliveries, key=lambda delivery: delivery.destination):
        name = delivery.destination
        try:
            with in_plain_words():
                if delivery.row_sets and (delivery.mode is Mode.REPLACE or name not in in_use):
                    warnings += blank_warnings(name, left_blank(space, name, delivery.row_sets, []))
                    if name in in_use or _movable(delivery.row_sets):
                        schema, spare, copied = _build(space, delivery.row_sets)
                        built.append((schema, spare, name))
                        rows += copied
                    else:
                        columns = common_columns(space, delivery.row_sets)
                        rows += space.add_table(name, stacked(delivery.row_sets, columns))
                        space.note_totals(space.table(name), columns)
                elif name in in_use:
                    rows += _change(space, delivery, warnings)
        except Problem as problem:
            message = Message(
                "The table “%(name)s” was left as it was. %(reason)s",
                name=name,
                reason=problem.message,
            )
            raise type(problem).of(message) from problem
    space.exclude_readers([name for _, _, name in built if name in in_use])
    for schema, spare, name in built:
        space.move_in(schema, spare, name, replacing=name in in_use)
    for delivery in deliveries:
        intent = delivery.intent
        if not delivery.row_sets:
            # An emptied table keeps its columns, so it is not made anew.
            intent = Intent(How.MERGED, (ALL_ROWS,)) if intent.how is How.REPLACED else intent
            intent = intent._replace(has_effect=delivery.destination in in_use)
        space.note_write(delivery.destination, intent)
    return rows


def widen_to_fit(space: Workspace, name: str, row_sets: Sequence[RowSet]) -> list[Column]:
    """Add and widen a table's columns until it can hold these rows. Returns its columns."""
    table = RowSet.of_table(space, name)
    present = {column.name: column for column in table.columns}
    columns = common_columns(space, [table, *row_sets])
    changes = []
    for column in columns:
        wanted = column.identifier, sql.SQL(column.type)
        if column.name not in present:
            changes.append(sql.SQL("add column {} {}").format(*wanted))
        elif column.type != present[column.name].type:
            using = cast(present[column.name], column)
            changes.append(sql.SQL("alter column {} type {} using {}").format(*wanted, using))
    if changes:
        space.exclude_readers([name])
        space.run(sql.SQL("alter table {} {}").format(table.relation, comma(changes)))
    space.note_totals(space.table(name), (c for c in columns if c != present.get(c.name)))
    added = [column.name for column in columns if column.name not in present]
    if added and table.has_rows(space):
        tags.mark_unfilled(space, name, added)
    return columns


def _build(space: Workspace, row_sets: Sequence[RowSet]) -> tuple[str, str, int]:
    spare = spare_name()
    if movable := _movable(row_sets):
        schema, name = movable
        rename = sql.SQL("alter table {} rename to {}")
        space.session.defer(rename.format(sql.Identifier(schema, name), sql.Identifier(spare)))
        return schema, spare, 0
    table, columns = sql.Identifier(space.spare_schema, spare), common_columns(space, row_sets)
    rows = space.create_table(table, stacked(row_sets, columns))
    space.note_totals(table, columns)
    return space.spare_schema, spare, rows


def _movable(row_sets: Sequence[RowSet]) -> tuple[str, str] | None:
    return row_sets[0].movable if len(row_sets) == 1 else None


def _change(space: Workspace, delivery: Delivery, warnings: list[Message]) -> int:
    name, table = delivery.destination, space.table(delivery.destination)
    if delivery.mode is Mode.REPLACE:
        if space.schema == PROJECT_SCHEMA:
            keep_copies(space.session, discarded=[Item.table(name)])
        space.run(sql.SQL("delete from {}").format(table))
        return 0
    matching = delivery.mode is Mode.REPLACE_MATCHING and tags.can_match(space, name, delivery.tags)
    columns = widen_to_fit(space, name, delivery.row_sets)
    if matching:
        tags.delete_matching(space, name, delivery.tags)
    if not delivery.row_sets:
        return 0
    blank = left_blank(space, name, delivery.row_sets, columns)
    warnings += blank_warnings(name, blank)
    if matching:
        tags.mark_unfilled(space, name, blank)
    # The columns that no row set has are left out, so that they take their defaults.
    given = {column.name for row_set in delivery.row_sets for column in row_set.columns}
    filled = [column for column in columns if column.name in given]
    return space.run(
        sql.SQL("insert into {} ({}) {}").format(
            table, comma(column.identifier for column in filled), stacked(delivery.row_sets, filled)
        )
    )


def left_blank(
    space: Workspace, name: str, row_sets: Sequence[RowSet], table: Sequence[Column]
) -> list[str]:
    """The columns that some of these rows lack, and that no default of the table fills."""
    given = dict.fromkeys(column.name for row_set in row_sets for column in row_set.columns)
    others = [column.name for column in table if column.name not in given]
    filled = catalog.columns_with_default(space.session, space.schema, name) if others else ()
    wanted = [*given, *(column for column in others if column not in filled)]
    found: set[str] = set()
    for row_set in row_sets:
        lacking = set(wanted) - {column.name for column in row_set.columns} - found
        if lacking and row_set.has_rows(space):
            found |= lacking
    return [column for column in wanted if column in found]


def blank_warnings(name: str, columns: Sequence[str]) -> Iterator[Message]:
    if columns:
        yield Message(
            "Rows added to “%(name)s” lack these columns, which are blank in them: %(columns)s.",
            name=name,
            columns=", ".join(columns),
        )
