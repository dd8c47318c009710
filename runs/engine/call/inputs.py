"""Bringing a call's table inputs into its scratch schema."""

from typing import NamedTuple

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.sql.placeholders import Variables
from macroportal.warehouse.sql.templates import SqlTemplate
from macroportal.warehouse.sql.values import ScalarType
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.checksums import Checksum
from macroportal.warehouse.tables.column_types import cast
from macroportal.warehouse.tables.row_sets import RowSet, comma, conform
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.total_rows import labelled, refuse_losing_labels
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.call.binding import BoundCall
from runs.engine.call.table_uses import may_modify
from workflows.definition.bindings import Selection
from workflows.definition.ports import Port, PortKind


class Sources:
    """Reads each table input from the caller's own tables."""

    def __init__(self, caller: Workspace) -> None:
        self.caller = caller

    def bring_in(self, scratch: Scratch, port: Port, call: BoundCall) -> None:
        table = call.source(port.name)
        if table is not None:
            self._bring_in(scratch, port, call, table)
        elif port.required:
            raise Problem("It is required, and no table is bound to it.")
        else:
            scratch.create_empty(port.name, port.declared)

    def _bring_in(self, scratch: Scratch, port: Port, call: BoundCall, table: str) -> None:
        if self._needs_no_copy(port, call, table):
            query, columns = self._selected(port, call, table)
            scratch.view_in(port.name, self.caller, query, sliced=False)
            scratch.note_totals(scratch.table(port.name), columns)
        else:
            self._copy_in(scratch, port, call, table)

    def _needs_no_copy(self, port: Port, call: BoundCall, table: str) -> bool:
        """All the rows of a calling macro's table, which nothing changes during the call."""
        return (
            isinstance(self.caller, Scratch)
            and not self.caller.is_scripted
            and call.step.inputs[port.name].filter is None
            and table not in call.destinations
            and not may_modify(call.macro, port.name)
        )

    def _copy_in(self, scratch: Scratch, port: Port, call: BoundCall, table: str) -> RowSet:
        query, columns = self._selected(port, call, table)
        scratch.copy_in(port.name, self.caller, query)
        scratch.note_totals(scratch.table(port.name), columns)
        return RowSet(scratch.table(port.name), columns)

    def _selected(self, port: Port, call: BoundCall, table: str) -> "Selected":
        source, binding = RowSet.of_table(self.caller, table), call.step.inputs[port.name]
        check_labels(source, binding, call.scope, self.caller)
        return select(source, binding, call.scope, self.caller, port.declared)


class SummedSources(Sources):
    """Also takes a checksum of the rows that the call is given."""

    def __init__(self, caller: Workspace, *, in_order: bool) -> None:
        super().__init__(caller)
        self._in_order = in_order
        self._sums: list[str] = []

    @property
    def checksum(self) -> str:
        return digest(" ".join(self._sums))

    def only_sum(self, call: BoundCall) -> str:
        """The checksum that the call would have now."""
        for port in call.macro.inputs:
            if port.kind is PortKind.TABLE and (table := call.source(port.name)):
                query, columns = self._selected(port, call, table)
                self._sum(self.caller, RowSet(sql.SQL("({}) selected").format(query), columns))
        return self.checksum

    def _bring_in(self, scratch: Scratch, port: Port, call: BoundCall, table: str) -> None:
        self._sum(scratch, self._copy_in(scratch, port, call, table))

    def _sum(self, space: Workspace, rows: RowSet) -> None:
        self._sums.append(Checksum(rows.columns, self._in_order).of(space, rows.relation))


class Selected(NamedTuple):
    query: sql.Composable
    columns: tuple[Column, ...]


def select(
    source: RowSet,
    selection: Selection,
    scope: Variables,
    reader: Workspace,
    declared: dict[str, ScalarType | None],
) -> Selected:
    """The query for a selection's columns and rows, checked against the declared columns."""
    query, columns = all_rows(source, selection, declared)
    return Selected(filtered(query, selection, scope, reader), columns)


def check_labels(source: RowSet, selection: Selection, scope: Variables, reader: Workspace) -> None:
    """Total rows that pass the filter among others must keep their labels."""
    if selection.renamings and labelled(source.columns):
        rows = sql.SQL("select * from {}").format(source.relation)
        relation = sql.SQL("({}) selected").format(filtered(rows, selection, scope, reader))
        kept = [old for old, _ in source.picked(selection.renamings)]
        refuse_losing_labels(reader, RowSet(relation, source.columns), kept)


def all_rows(
    source: RowSet, selection: Selection, declared: dict[str, ScalarType | None]
) -> Selected:
    picked = source.picked(selection.renamings)
    wanted = conform([new for _, new in picked], declared)
    cells = comma(
        sql.SQL("{} as {}").format(cast(old, new), new.identifier)
        for (old, _), new in zip(picked, wanted, strict=True)
    )
    query = sql.SQL("select {} from {}").format(cells, source.relation)
    return Selected(query, tuple(wanted))


def filtered(
    query: sql.Composable, selection: Selection, scope: Variables, reader: Workspace
) -> sql.Composable:
    if selection.filter is None:
        return query
    test = condition(selection.filter.template, scope, reader)
    return sql.SQL(f"{reader.session.text(query)} where {test}")


def condition(template: SqlTemplate, scope: Variables, reader: Workspace) -> str:
    return f"({template.render(scope, reader.relation, null_matches=True).as_string()})"
