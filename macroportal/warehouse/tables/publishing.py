"""Putting results into their destinations, all or none, by column name and without loss."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import LabelledEnum, Message, Problem, translatable
from macroportal.warehouse.connection.accesses import ALL_ROWS, How, Intent
from macroportal.warehouse.sql.names import spare_name
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import cast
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


def publish(space: Workspace, deliveries: Sequence[Delivery]) -> int:
    """Write in the caller's transaction. Returns the rows copied, which omits moved tables."""
    if not deliveries:
        return 0
    in_use = space.reserve(delivery.destination for delivery in deliveries)
    rows = 0
    built: list[tuple[str, str, str]] = []
    for delivery in sorted(deliveries, key=lambda delivery: delivery.destination):
        name = delivery.destination
        try:
            if delivery.row_sets and (delivery.mode is Mode.REPLACE or name not in in_use):
                schema, spare, copied = _build(space, delivery.row_sets)
                built.append((schema, spare, name))
                rows += copied
            elif name in in_use:
                rows += _change(space, delivery)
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
    return columns


def _build(space: Workspace, row_sets: Sequence[RowSet]) -> tuple[str, str, int]:
    spare = spare_name()
    if len(row_sets) == 1 and row_sets[0].movable:
        schema, name = row_sets[0].movable
        rename = sql.SQL("alter table {} rename to {}")
        space.session.defer(rename.format(sql.Identifier(schema, name), sql.Identifier(spare)))
        return schema, spare, 0
    query = stacked(row_sets, common_columns(space, row_sets))
    rows = space.create_table(sql.Identifier(space.spare_schema, spare), query)
    return space.spare_schema, spare, rows


def _change(space: Workspace, delivery: Delivery) -> int:
    name, table = delivery.destination, space.table(delivery.destination)
    if delivery.mode is Mode.REPLACE:
        space.run(sql.SQL("delete from {}").format(table))
        return 0
    matching = delivery.mode is Mode.REPLACE_MATCHING and _has_tags(space, delivery)
    columns = widen_to_fit(space, name, delivery.row_sets)
    if matching:
        _delete_matching(space, table, columns, delivery.tags)
    if not delivery.row_sets:
        return 0
    # The columns that no row set has are left out, so that they take their defaults.
    given = {column.name for row_set in delivery.row_sets for column in row_set.columns}
    filled = [column for column in columns if column.name in given]
    return space.run(
        sql.SQL("insert into {} ({}) {}").format(
            table, comma(column.identifier for column in filled), stacked(delivery.row_sets, filled)
        )
    )


def _has_tags(space: Workspace, delivery: Delivery) -> bool:
    """Rows from before a tag was added would never match, and so be counted twice."""
    present = {column.name for column in space.columns(delivery.destination)}
    missing = sorted({name for tags in delivery.tags for name in tags} - present)
    if missing and space.count(
        sql.SQL("table {} limit 1").format(space.table(delivery.destination))
    ):
        raise Problem(
            "Its rows have no column “%(name)s” to match the tag with. Fill it once with the "
            "mode “replace”, or add that column.",
            name=missing[0],
        )
    return not missing


def _delete_matching(
    space: Workspace,
    table: sql.Identifier,
    columns: Sequence[Column],
    tags: Sequence[Mapping[str, Value]],
) -> None:
    types = {column.name: sql.SQL(column.base_type) for column in columns}
    # Grouped by which tags are NULL, so that the rest is a plain equality that can be hashed.
    groups: dict[tuple[tuple[str, ...], tuple[str, ...]], set[tuple[str, ...]]] = {}
    for values in tags:
        given = {name: v.label for name, v in values.items() if v.text is not None}
        nulls = tuple(name for name in values if name not in given)
        groups.setdefault((tuple(given), nulls), set()).add(tuple(given.values()))
    for (names, nulls), rows in groups.items():
        tests = [sql.SQL("{} is null").format(sql.Identifier(name)) for name in nulls]
        if names:
            arrays = (
                sql.SQL("{}::text[]::{}[]").format(list(texts), types[name])
                for name, texts in zip(names, zip(*rows, strict=True), strict=True)
            )
            tests.append(
                sql.SQL("({}) in (select * from unnest({}))").format(
                    comma(map(sql.Identifier, names)), comma(arrays)
                )
            )
        space.run(sql.SQL("delete from {} where {}").format(table, sql.SQL(" and ").join(tests)))
