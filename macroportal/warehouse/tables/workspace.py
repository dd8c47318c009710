"""Where a step works: a schema, and the role that its SQL runs as."""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from psycopg import errors, sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import How, Intent, Item
from macroportal.warehouse.connection.failures import missing_table
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.database import Role
from macroportal.warehouse.dimensions.members import MEMBERS, members_query
from macroportal.warehouse.sql.names import PROJECT_SCHEMA, SPARE_SCHEMA, checked_name, spare_name
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables import catalog, locks
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.set_aside import set_aside

Check: TypeAlias = Callable[[int], object]

# Below this size a bad plan costs less than the statistics that would have prevented it.
ANALYZE_FROM_ROWS = 20_000
LARGE_BYTES = 8_000_000


class Workspace:
    """The project's own tables. `Scratch` is the same for one call of a macro."""

    role: Role = "flow"

    def __init__(self, session: Session, schema: str = PROJECT_SCHEMA) -> None:
        self.session = session
        self.schema = schema
        self.spare_schema = SPARE_SCHEMA
        self.search_path = sql.Identifier(schema).as_string()
        self.members = MEMBERS
        self._relations: dict[Value, sql.Identifier] = {}

    @classmethod
    def of_project(cls, session: Session) -> "Workspace":
        return cls(session)

    def table(self, name: str) -> sql.Identifier:
        return sql.Identifier(self.schema, checked_name(name))

    def find(self, name: str) -> list[Column] | None:
        return catalog.columns(self.session, self.schema, checked_name(name))

    def columns(self, name: str) -> list[Column]:
        found = self.find(name)
        if found is None:
            raise missing_table(name)
        return found

    def is_large(self, name: str) -> bool:
        """By its size on disk, so only as a hint for choosing between queries."""
        query = sql.SQL("select pg_relation_size({}) > {}")
        return bool(self.session.scalar(query.format(self.table(name).as_string(), LARGE_BYTES)))

    def wrapped(self, function: str, *statements: sql.Composable) -> sql.SQL:
        """A call that runs SQL with this workspace's rights and no more."""
        texts = [self.search_path, *map(self.session.text, statements)]
        given = ", ".join(self.session.text(sql.Literal(text)) for text in texts)
        return sql.SQL(f"select macroportal.{function}_as_{self.role}({given})")

    def run(self, statement: sql.Composable) -> int:
        """Run SQL that holds users' text or touches their tables. Returns its row count."""
        return int(self.session.scalar(self.wrapped("run", statement)))

    def run_script(self, script: sql.Composable) -> int:
        return self.run(script)

    def fire_triggers(self) -> None:
        """Those that wait for the commit, where they would run unrecorded and as the login role."""
        self.session.defer(self.wrapped("run", sql.SQL("set constraints all immediate")))

    def texts(self, query: sql.Composable, *first: sql.Composable) -> list[str | None]:
        """The values of a query with one column of type text, after an optional statement."""
        return [text for (text,) in self.session.execute(self.wrapped("fetch", query, *first))]

    def rows(self, query: sql.Composable) -> list[dict[str, Any]]:
        """A query's rows by column name, with decimals and dates as their exact text."""
        as_json = sql.SQL("select pg_catalog.row_to_json(q.*)::text from (\n{}\n) q").format(query)
        return [json.loads(row or "", parse_float=str) for row in self.texts(as_json)]

    def count(self, query: sql.Composable) -> int:
        [total] = self.texts(sql.SQL("select count(*)::text from (\n{}\n) q").format(query))
        return int(total or 0)

    def value(self, query: sql.Composable) -> Value:
        """The value of a query with one column and at most one row."""
        [row] = self.rows(
            sql.SQL(
                """with one as materialized (select (\n{}\n) as v)
                select format_type(pg_typeof(v), -1) as type, v::text as text from one"""
            ).format(query)
        )
        return Value(self.checked_type(row["type"]), row["text"])

    def type_of(self, query: sql.Composable) -> str:
        """Of a query's one column. It reads no row."""
        return self.value(query + sql.SQL(" limit 0")).type

    def columns_of(self, query: sql.Composable) -> list[Column]:
        """The columns of the table that a query would make. It reads no row."""
        name = spare_name()
        view = sql.Identifier(self.spare_schema, name)
        self.run(sql.SQL("create view {} as\n{}").format(view, query))
        found = catalog.columns(self.session, self.spare_schema, name) or []
        self.session.execute(sql.SQL("drop view {}").format(view))
        return found

    def checked_type(self, name: str) -> str:
        """A type's name that came through users' SQL, as the catalog itself spells it."""
        return str(self.session.scalar(sql.SQL("select format_type({}::regtype, -1)").format(name)))

    def relation(self, dimension: Value) -> sql.Identifier:
        """What `{geo}` stands for in SQL: a read-only table of the members that it selects."""
        if dimension not in self._relations:
            table = sql.Identifier(self.spare_schema, spare_name())
            query = members_query(self.session, dimension, self.members)
            self.session.execute(
                sql.SQL("create table {0} as {1}; grant select on {0} to {2}; analyze {0}").format(
                    table, query, self.session.database.role(self.role)
                )
            )
            self._relations[dimension] = table
            drop = sql.SQL("drop table if exists {}").format(table)
            self.session.on_end(lambda: self._relations.pop(dimension), drop)
        return self._relations[dimension]

    def reserve(self, names: Iterable[str]) -> list[str]:
        """Keep other writers off these names until the commit. Returns the names in use."""
        return locks.reserve(self.session, map(checked_name, names))

    def exclude_readers(self, names: list[str]) -> None:
        locks.exclude_readers(self.session, names)

    def note_write(self, name: str, intent: Intent) -> None:
        self.session.accesses.writes[Item.table(name)] = intent

    def note_totals(self, table: sql.Identifier, columns: Iterable[Column]) -> None:
        """For a table that has been given rows with these columns."""
        self.session.defer(*(catalog.totals_comment(table, c) for c in columns if c.marks_totals))

    def _set_aside(self, name: str) -> bool:
        return set_aside(self.session, name)

    def set_aside(self, names: list[str]) -> None:
        """Move those of these tables out of the way that a retry may have to put back."""
        in_use = self.reserve(names) if names else []
        self.exclude_readers(in_use)
        for name in in_use:
            self._set_aside(name)

    def replace_table(self, name: str, query: sql.Composable, check: Check | None = None) -> int:
        """Put a query's rows in a table, which the query may itself read. Returns their number,
        which `check` is given while the old table is still there."""
        # Reserved first, so that what another writer adds meanwhile is not read past and lost.
        in_use = self.reserve([name])
        spare = spare_name()
        rows = self.create_table(sql.Identifier(self.spare_schema, spare), query)
        if check:
            check(rows)
        self.exclude_readers(in_use)
        self.move_in(self.spare_schema, spare, name, replacing=bool(in_use))
        return rows

    def add_table(self, name: str, query: sql.Composable) -> int:
        """Under a name that is reserved, and not in use."""
        self.note_write(name, Intent(How.REPLACED))
        return self.create_table(self.table(name), query)

    def create_table(self, table: sql.Identifier, query: sql.Composable) -> int:
        rows = self.run(sql.SQL("create table {} as\n{}").format(table, query))
        self.analyze(table, rows)
        return rows

    def analyze(self, table: sql.Composable, rows: int, least: int = ANALYZE_FROM_ROWS) -> None:
        if rows >= least:
            # A tenth of the usual sample is enough to choose joins, and ten times as quick.
            self.run(sql.SQL("set local default_statistics_target = 10; analyze {}").format(table))

    def adopt(self, spare: str, name: str) -> None:
        """Make a table that the login role built in the spare schema the table of this name."""
        self.session.defer(self.taking_over(sql.Identifier(self.spare_schema, spare)))
        in_use = self.reserve([name])
        self.exclude_readers(in_use)
        self.move_in(self.spare_schema, spare, name, replacing=bool(in_use))

    def taking_over(self, table: sql.Identifier) -> sql.Composed:
        owner = self.session.database.role(self.role)
        return sql.SQL("alter table {} owner to {}").format(table, owner)

    def move_in(self, schema: str, spare: str, name: str, *, replacing: bool) -> None:
        """Give a table with a spare name its real one. The caller holds the locks."""
        source = sql.Identifier(schema, spare)
        self.note_write(name, Intent(How.REPLACED))
        if replacing and not self.drop_unless_needed(name):
            self._refill(name, schema, spare)
            return
        move = sql.SQL("alter table {} set schema {}").format(source, sql.Identifier(self.schema))
        self.session.defer(
            *([move] if schema != self.schema else []),
            sql.SQL("alter table {} rename to {}").format(self.table(spare), sql.Identifier(name)),
        )

    def drop_table(self, name: str, *, missing_ok: bool = False) -> None:
        in_use = self.reserve([name])
        if not in_use and not missing_ok:
            raise missing_table(name)
        self.note_write(name, Intent(How.DROPPED))
        self.exclude_readers(in_use)
        if in_use and not self.drop_unless_needed(name):
            raise Problem(
                "The table “%(name)s” cannot be dropped while a view or another table depends on "
                "it. Drop that first.",
                name=name,
            )

    def drop_unless_needed(self, name: str) -> bool:
        drop = sql.SQL("drop {} {}")
        refusals = errors.DependentObjectsStillExist, errors.WrongObjectType
        return self._set_aside(name) or any(
            self.session.succeeds(drop.format(sql.SQL(kind), self.table(name)), unless=refusals)
            for kind in ("table", "view")
        )

    def _refill(self, name: str, schema: str, spare: str) -> None:
        old, new = self.columns(name), catalog.columns(self.session, schema, spare) or []
        if [(c.name, c.type) for c in old] != [(c.name, c.type) for c in new]:
            raise Problem(
                "The columns of “%(name)s” cannot change while a view or another table depends "
                "on it. Drop that first.",
                name=name,
            )
        refill = sql.SQL("truncate {0}; insert into {0} table {1}; drop table {1}")
        self.run(refill.format(self.table(name), sql.Identifier(schema, spare)))
        self.session.defer(
            *(catalog.totals_comment(self.table(name), c) for c in new if c not in old)
        )
        self.fire_triggers()
