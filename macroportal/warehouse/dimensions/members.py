"""Reading dimensions: named hierarchies of members, kept in the project's database."""

from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PRIVATE_SCHEMA
from macroportal.warehouse.sql.text import contains
from macroportal.warehouse.sql.values import Value

MEMBERS = sql.Identifier(PRIVATE_SCHEMA, "members")
MOST_FOUND = 1000


class StandIn(sql.Identifier):
    """The members that a macro's test brings. The project's dimensions are then out of sight."""

    dimensions: set[str]


@dataclass(frozen=True, slots=True)
class Dimension:
    name: str
    member_count: int
    levels: int
    version: int


@dataclass(frozen=True, slots=True)
class Member:
    member: str
    parent: str | None
    # 0 for a root.
    depth: int
    is_leaf: bool
    # From the root down to the member itself.
    path: list[str]


def list_dimensions(session: Session) -> list[Dimension]:
    rows = session.execute(
        """select name, count(member), coalesce(max(depth) + 1, 0),
            coalesce((select version from macroportal.versions
                where item = 'dimension:' || name), 0)
        from macroportal.dimensions left join macroportal.members on dimension = name
        group by name order by name"""
    )
    return [Dimension(*row) for row in rows]


def dimension_names(session: Session) -> list[str]:
    return [name for (name,) in session.execute("select name from macroportal.dimensions")]


def children(session: Session, dimension: str, parent: str | None) -> list[Member]:
    under = sql.SQL("is null") if parent is None else sql.SQL("= {}").format(parent)
    query = sql.SQL("{} and parent {} order by member").format(_all(MEMBERS, dimension), under)
    return [Member(*row) for row in session.execute(query)]


def named_like(session: Session, dimension: str, text: str) -> list[Member]:
    """The first MOST_FOUND members that hold the text, at any depth. An exact match comes first."""
    query = sql.SQL("{} and {} order by member <> {}, path limit {}").format(
        _all(MEMBERS, dimension), contains(sql.Identifier("member"), text), text, MOST_FOUND
    )
    return [Member(*row) for row in session.execute(query)]


def members_query(session: Session, value: Value, members: sql.Identifier) -> sql.Composed:
    """The query for `Geography`, or for `Geography:Europe` and all below it. NULL selects none."""
    if value.text is None:
        return _all(members, None)
    dimension, colon, member = value.text.partition(":")
    session.accesses.reads.add(Item.dimension(dimension))
    query = _all(members, dimension)
    known, has_member = session.execute(
        sql.SQL(
            "select exists (select from macroportal.dimensions where name = {}), "
            "exists ({} and member = {})"
        ).format(dimension, query, member)
    ).fetchall()[0]
    if isinstance(members, StandIn):
        if dimension not in members.dimensions:
            raise Problem(
                "A test does not see the project’s dimensions. Give it the members of “%(name)s”.",
                name=dimension,
            )
    elif not known:
        raise Problem("The project has no dimension “%(name)s”. Load it first.", name=dimension)
    if colon and not has_member:
        raise Problem(
            "The dimension “%(name)s” has no member “%(member)s”.", name=dimension, member=member
        )
    return sql.SQL("{} and {} = any (path)").format(query, member) if colon else query


def _all(members: sql.Identifier, dimension: str | None) -> sql.Composed:
    return sql.SQL(
        "select member, parent, depth, is_leaf, path from {} where dimension = {}"
    ).format(members, dimension)
