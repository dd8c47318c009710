"""Updating the rows of a table that share a key with new rows, and adding the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import How, Intent
from macroportal.warehouse.sql.names import spare_name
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
    matching = _matching(space, rows, keys)
    # The table's rows that have one of the new keys.
    touched = sql.Identifier(space.spare_schema, spare_name())
    changed = [column.identifier for column in filled if column.name not in keys]
    update = sql.SQL("update {} kept set {} from ({}) given where {}").format(
        table.relation, comma(sql.SQL("{0} = given.{0}").format(c) for c in changed), rows, matching
    )
    listed = comma(sql.Identifier("kept", key) for key in dict.fromkeys(keys))
    if changed and _is_plain(space, name):
        # The update finds them, so that the table is read only once.
        returned = sql.SQL("with changed as ({} returning {}) table changed")
        updated = space.create_table(touched, returned.format(update, listed))
    else:
        found = sql.SQL("select {} from {} kept where exists (select from ({}) given where {})")
        space.create_table(touched, found.format(listed, table.relation, rows, matching))
        updated = space.run(update) if changed else 0
    for repeated in space.rows(first_repeated(RowSet(touched, table.columns), keys)):
        raise Problem(
            "Several rows of “%(name)s” have the key (%(key)s), and each would get the new "
            "figures. Remove the duplicates, or add a key column that tells them apart.",
            name=name,
            key=spelled_out(repeated),
        )
    insert = sql.SQL(
        "insert into {} ({}) select * from ({}) given "
        "where not exists (select from {} kept where {})"
    ).format(table.relation, comma(c.identifier for c in filled), rows, touched, matching)
    added = space.run(insert)
    space.session.defer(sql.SQL("drop table {}").format(touched))
    return Upserted(updated, added)


def _matching(space: Workspace, rows: sql.Composable, keys: Sequence[str]) -> sql.Composed:
    """Plain equality is much quicker, and serves for a key that no new row leaves NULL."""
    tests = comma(sql.SQL("count({0}) < count(*) as {0}").format(sql.Identifier(k)) for k in keys)
    [has_null] = space.rows(sql.SQL("select {} from ({}) given").format(tests, rows))
    return sql.SQL(" and ").join(
        same(sql.Identifier("kept", key), sql.Identifier("given", key), null_matches=has_null[key])
        for key in keys
    )


def _is_plain(space: Workspace, name: str) -> bool:
    """Whether nothing that a script has put on the table can keep a row from being updated."""
    query = sql.SQL(
        "select relkind = 'r' and not (relhastriggers or relhasrules or relhassubclass "
        "or relrowsecurity) from pg_class where oid = {}::regclass"
    )
    return bool(space.session.scalar(query.format(space.table(name).as_string())))
