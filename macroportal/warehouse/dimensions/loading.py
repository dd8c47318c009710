"""Changing a dimension, in the caller's transaction."""

from collections.abc import Sequence

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import How, Intent, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.dimensions.members import MEMBERS, Member, members_query
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.sql.values import DIMENSION, Value


def checked_dimension(name: str) -> str:
    if ":" in name or not name.strip():
        raise Problem(
            "“%(name)s” cannot name a dimension: the name must not be empty or hold a colon, "
            "which sets off the member in Geography:Europe.",
            name=name,
        )
    return checked_name(name)


def replace_members(session: Session, name: str, members: Sequence[Member]) -> int:
    """Make the dimension if it is new. Returns how many members it had."""
    # The update locks the dimension's row, so that two loads take turns.
    before = session.execute(
        sql.SQL(
            "insert into macroportal.dimensions values ({}) "
            "on conflict (name) do update set name = excluded.name"
        ).format(checked_dimension(name)),
        sql.SQL("delete from {} where dimension = {}").format(MEMBERS, name),
    ).rowcount
    session.accesses.writes[Item.dimension(name)] = Intent(How.REPLACED)
    copying = sql.SQL(
        "copy {} (dimension, member, parent, depth, is_leaf, path) from stdin (format binary)"
    )
    with session.cursor.copy(copying.format(MEMBERS)) as copy:
        copy.set_types(["text", "text", "text", "int4", "bool", "text[]"])
        for m in members:
            copy.write_row((name, m.member, m.parent, m.depth, m.is_leaf, m.path))
    return before


def clear(session: Session, name: str, *, remove: bool) -> int:
    """Returns how many members it had."""
    members_query(session, Value(DIMENSION, checked_dimension(name)), MEMBERS)
    before = replace_members(session, name, [])
    if remove:
        session.accesses.writes[Item.dimension(name)] = Intent(How.DROPPED)
        session.execute(sql.SQL("delete from macroportal.dimensions where name = {}").format(name))
    return before
