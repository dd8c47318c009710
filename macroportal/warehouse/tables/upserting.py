"""Updating the rows of a table that share a key with new rows, and adding the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import How, Intent
from macroportal.warehouse.tables.keys import first_repeated, same, spelled_out
from macroportal.warehouse.tables.publishing import Delivery, Mode, publish, widen_to_fit
from macroportal.warehouse.tables.row_sets import RowSet, comma, stacked
from macroportal.warehouse.tables.workspace import Workspace


@dataclass(frozen=True)
class Upserted:
    updated: int
    added: int


def upsert(space: Workspace, name: str, row_set: RowSet, keys: Sequence[str]) -> Upserted:
    """The new rows must differ in their keys. NULL is a key like any other, so that doing this
    twice adds nothing."""
    if space.reserve([name]):
        done = _merge(space, name, row_set, keys)
    else:
        done = Upserted(0, publish(space, [Delivery(name, Mode.APPEND, [row_set])], []))
    space.note_write(name, Intent(How.UPSERTED))
    return done


def _merge(space: Workspace, name: str, row_set: RowSet, keys: Sequence[str]) -> Upserted:
    table = RowSet.of_table(space, name)
    for key in keys:
        table.column(key)
    given = {column.name for column in row_set.columns}
    filled = [column for column in widen_to_fit(space, name, [row_set]) if column.name in given]
    rows = stacked([row_set], filled)
    matching = sql.SQL(" and ").join(
        same(sql.Identifier("kept", key), sql.Identifier("given", key), null_matches=True)
        for key in keys
    )
    touched = sql.SQL(
        "(select * from {} kept where exists (select from ({}) given where {})) touched"
    ).format(table.relation, rows, matching)
    for repeated in space.rows(first_repeated(RowSet(touched, table.columns), keys)):
        raise Problem(
            "Several rows of “%(name)s” have the key (%(key)s), and each would get the new "
            "figures. Remove the duplicates, or add a key column that tells them apart.",
            name=name,
            key=spelled_out(repeated),
        )
    changes = [
        sql.SQL("{0} = given.{0}").format(c.identifier) for c in filled if c.name not in keys
    ]
    update = sql.SQL("update {} kept set {} from ({}) given where {}").format(
        table.relation, comma(changes), rows, matching
    )
    insert = sql.SQL(
        "insert into {0} ({1}) select * from ({2}) given "
        "where not exists (select from {0} kept where {3})"
    ).format(table.relation, comma(column.identifier for column in filled), rows, matching)
    return Upserted(space.run(update) if changes else 0, space.run(insert))
