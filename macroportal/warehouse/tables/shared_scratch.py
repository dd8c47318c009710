"""One schema for a batch of calls that make no table. It takes each call's name in its turn."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn
from uuid import UUID

from psycopg import sql

from macroportal.warehouse.sql.values import ScalarType
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.row_sets import ORDER, RowSet, comma
from macroportal.warehouse.tables.scratch import Scratch, schema_of
from macroportal.warehouse.tables.with_queries import CannotCompile
from macroportal.warehouse.tables.workspace import Workspace

_CALL = '"macroportal call"'
_ORDER = ORDER.as_string()


class SharedScratch(Scratch):
    """The first call's inputs are brought in at once. All else is queued until `run_queued`."""

    def __init__(self, caller: Workspace, run_id: UUID) -> None:
        super().__init__(caller, run_id)
        # The inputs that have a filter.
        self.slices: set[str] = set()
        self._views: dict[str, str] = {}
        self._queued: list[str] = []
        # The name that the schema will have, once the queued statements have run.
        self._coming = self.schema
        self._results: list[tuple[str, tuple[Column, ...]]] = []

    def turn_to(self, run_id: UUID) -> None:
        if (name := schema_of(run_id)) != self._coming:
            self._queued.append(f"alter schema {self._coming} rename to {name}")
            self._coming = name

    def view_in(self, name: str, reader: Workspace, query: sql.Composable, *, sliced: bool) -> None:
        text = self.session.text(query)
        if name not in self._views:
            self.slices.update([name] if sliced else [])
            super().view_in(name, reader, query, sliced=sliced)
        elif text != self._views[name]:
            view = self.session.text(sql.Identifier(self._coming, name))
            statement = (
                f"create or replace view {view} with (security_barrier = {sliced}) as {text}"
            )
            self._queued.append(reader.wrapped("run", sql.SQL(statement)).as_string())
        self._views[name] = text

    def copy_in(self, name: str, reader: Workspace, query: sql.Composable) -> NoReturn:
        raise CannotCompile

    def note_totals(self, table: sql.Identifier, columns: Iterable[Column]) -> None:
        if any(column.marks_totals for column in columns):
            raise CannotCompile

    def create_empty(self, name: str, declared: Mapping[str, ScalarType | None]) -> None:
        if not self.reserve([name]):
            super().create_empty(name, declared)

    def prepare_results(self, definitions: str, outputs: Sequence[str]) -> None:
        """A table for each of these WITH queries, to which a call can add and no more."""
        for number, output in enumerate(outputs):
            table = self.table(name := f"macroportal result {number}")
            self.run(
                sql.SQL(
                    f"create table {self.session.text(table)} as with {definitions} "
                    f"select 0 as {_CALL}, 0::bigint as {_ORDER}, * from {output} with no data"
                )
            )
            role = self.session.database.role(self.role)
            grant = sql.SQL("grant insert on {} to {}").format(table, role)
            self.session.defer(self.caller.taking_over(table), grant)
            _, _, *columns = self.columns(name)
            # A type that is not built in may end with the schema.
            if any("." in column.type for column in columns):
                raise CannotCompile
            self._results.append(
                (self.session.text(comma(c.identifier for c in columns)), (*columns,))
            )

    def queue_call(
        self, place: int, definitions: str, outputs: Sequence[str], measures: str
    ) -> None:
        inserts = "".join(
            f', "macroportal insert {number}" as (insert into "macroportal result {number}" '
            f"select {place}, row_number() over (), * from {output})"
            for number, output in enumerate(outputs)
        )
        self.search_path = self._coming
        call = self.wrapped("fetch", sql.SQL(f"with {definitions}{inserts} select {measures}"))
        self._queued.append(f"{call.as_string()} as measured")
        self.search_path = self.schema

    def run_queued(self) -> list[str]:
        """In one round trip. Returns each call's measures."""
        self.session.execute(*self._queued)
        self.schema = self.spare_schema = self.search_path = self._coming
        return self.session.values_of("measured")

    def result(self, number: int, place: int) -> RowSet:
        """One call's rows of one output."""
        listed, columns = self._results[number]
        relation = (
            f'(select {listed} from {self.schema}."macroportal result {number}" '
            f"where {_CALL} = {place} order by {_ORDER}) result"
        )
        return RowSet(sql.SQL(relation), columns)
