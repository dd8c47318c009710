"""The schema of one call, which lives and dies inside the call's transaction."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Self
from uuid import UUID

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.connection.accesses import Intent
from macroportal.warehouse.sql.names import PROJECT_SCHEMA, checked_name, spare_name
from macroportal.warehouse.sql.values import ScalarType
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Check, Workspace

_FIRST_USER_OID = 16384


def schema_of(run_id: UUID) -> str:
    return f"macrorun_{run_id.hex}"


class Scratch(Workspace):
    role = "macro"

    def __init__(self, caller: Workspace, run_id: UUID) -> None:
        super().__init__(caller.session, schema_of(run_id))
        self.caller = caller
        self.spare_schema = self.schema
        self.members = caller.members
        # The tables in the schema, to save queries. None once a script may have changed them.
        self._names: set[str] | None = set()
        self.is_scripted = False

    @contextmanager
    def created(self) -> Iterator[Self]:
        """Needs an open transaction: after an error, its rollback is what removes the schema."""
        role = self.session.database.role
        creation = sql.SQL("create schema {0}; grant all on schema {0} to {1}, {2}")
        self.session.defer(
            creation.format(sql.Identifier(self.schema), role("flow"), role("macro"))
        )
        yield self
        self.session.defer(sql.SQL("drop schema {} cascade").format(sql.Identifier(self.schema)))

    def copy_in(self, name: str, reader: Workspace, query: sql.Composable) -> None:
        """Bring in a table input. `reader` runs the query, with the caller's rights."""
        table = self.table(name)
        reader.create_table(table, query)
        self.session.defer(self.taking_over(table))
        self._note(name)

    def view_in(self, name: str, reader: Workspace, query: sql.Composable, *, sliced: bool) -> None:
        """Bring in an input that no step modifies, from rows that nobody changes."""
        # The barrier keeps a step's conditions off the other calls' rows, where they might fail.
        # It also hides the statistics from the planner, so a whole table goes without.
        statement = sql.SQL(
            "create view {0} with (security_barrier = {3}) as {1}; grant select on {0} to {2}"
        ).format(self.table(name), query, self.session.database.role(self.role), sliced)
        if sliced:
            reader.run(statement)
        else:
            self.session.defer(reader.wrapped("run", statement))
        self._note(name)

    def create_empty(self, name: str, declared: Mapping[str, ScalarType | None]) -> None:
        cells = (
            sql.SQL("null::{} as {}").format(
                sql.SQL((scalar_type or ScalarType.STRING).sql_type), sql.Identifier(column)
            )
            for column, scalar_type in declared.items()
        )
        self.replace_table(name, sql.SQL("select {} where false").format(comma(cells)))

    def create_measured(
        self, name: str, definitions: str, last: str, measures: str
    ) -> tuple[str, int]:
        """Make a table of the `last` of some WITH queries. Returns its row count, after the text
        of `measures`, an expression that is evaluated first."""
        table = self.session.text(self.table(name))
        said = "current_setting('macroportal.measured')"
        [text] = self.texts(
            sql.SQL(f"select count(*) || ' ' || {said} from {table}"),
            sql.SQL(
                f"create table {table} as with {definitions} select * from (table {last} offset 0) "
                f"q where (select set_config('macroportal.measured', {measures}, true)) is not null"
            ),
        )
        count, _, measured = str(text).partition(" ")
        # PostgreSQL does not run a query that it can prove to be empty.
        if not measured:
            raise Problem("The steps cannot run as one.")
        self.analyze(self.table(name), rows := int(count))
        self._note(name)
        return measured, rows

    @contextmanager
    def sealed(self) -> Iterator[None]:
        """Close the calling macro's schema to this one's steps: the two share a role."""
        if not isinstance(self.caller, Scratch):
            yield
            return
        parts = sql.Identifier(self.caller.schema), self.session.database.role(self.role)
        self.session.defer(sql.SQL("revoke all on schema {} from {}").format(*parts))
        yield
        self.session.defer(sql.SQL("grant all on schema {} to {}").format(*parts))

    def hand_over(self, name: str) -> RowSet | None:
        """An output table, as bare rows that belong to the caller. None where there is none."""
        columns = self.find(name)
        if columns is None:
            return None
        # Whatever hangs on the table (a trigger, a view's query, a column of a scratch table's
        # row type) would run with the caller's rights, or vanish with this schema, data and all.
        suspect = self.is_scripted or any("." in column.type for column in columns)
        if suspect and not self._is_bare(name):
            source, name = name, spare_name()
            self.create_table(self.table(name), sql.SQL("table {}").format(self.table(source)))
            self.note_totals(self.table(name), columns)
            if not self._is_bare(name):
                raise Problem(
                    "The table “%(name)s” has a column of a type that the macro defined, which "
                    "ends with the call. Cast it to a built-in type.",
                    name=source,
                )
            columns = self.columns(name)
        self.session.defer(self.caller.taking_over(self.table(name)))
        return RowSet(self.table(name), tuple(columns), movable=(self.schema, name))

    def _is_bare(self, name: str) -> bool:
        query = sql.SQL(
            """select relkind = 'r' and relpersistence = 'p' and not relrowsecurity
                and not relforcerowsecurity and relacl is null and reloptions is null
                and not exists (select from pg_attribute
                    where attrelid = c.oid and attnum > 0 and (attnotnull or attacl is not null))
                and not exists (select from pg_depend
                    where refclassid = 'pg_class'::regclass and refobjid = c.oid
                    and not (classid = 'pg_type'::regclass and objid = reltype)
                    and not (classid = 'pg_class'::regclass and objid = reltoastrelid))
                and not exists (select from pg_depend
                    where classid = 'pg_class'::regclass and objid = c.oid
                    and refclassid <> 'pg_namespace'::regclass and refobjid >= {}
                    and (pg_identify_object(refclassid, refobjid, 0)).schema is distinct from {})
            from pg_class c where oid = {}::regclass"""
        ).format(_FIRST_USER_OID, PROJECT_SCHEMA, self.table(name).as_string())
        return bool(self.session.scalar(query))

    def run_script(self, script: sql.Composable) -> int:
        self._names, self.is_scripted = None, True
        return self.run(script)

    def reserve(self, names: Iterable[str]) -> list[str]:
        checked = list(map(checked_name, names))
        if self._names is None:
            return [name for name in checked if self.find(name) is not None]
        return [name for name in checked if name in self._names]

    def exclude_readers(self, names: list[str]) -> None:
        """No other session can see this schema."""

    def note_write(self, name: str, intent: Intent) -> None:
        """Its tables have no versions."""

    def _set_aside(self, name: str) -> bool:
        return False

    def replace_table(self, name: str, query: sql.Composable, check: Check | None = None) -> int:
        if self.reserve([name]):
            return super().replace_table(name, query, check)
        rows = self.add_table(name, query)
        if check:
            check(rows)
        return rows

    def add_table(self, name: str, query: sql.Composable) -> int:
        self._note(name)
        return super().add_table(name, query)

    def move_in(self, schema: str, spare: str, name: str, *, replacing: bool) -> None:
        super().move_in(schema, spare, name, replacing=replacing)
        self._note(name)

    def drop_table(self, name: str, *, missing_ok: bool = False) -> None:
        super().drop_table(name, missing_ok=missing_ok)
        self._names = None

    def row_count(self, table: RowSet) -> int:
        """Of a table that `hand_over` gave."""
        return int(self.session.scalar(sql.SQL("select count(*) from {}").format(table.relation)))

    def _note(self, name: str) -> None:
        if self._names is not None:
            self._names.add(name)
        self.session.on_end(self._forget)

    def _forget(self) -> None:
        self._names = None
