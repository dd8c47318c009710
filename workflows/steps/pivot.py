from collections.abc import Callable, Iterator
from typing import Any, Literal

from psycopg import sql

from macroportal.messages import Message, Problem, translatable
from macroportal.warehouse.sql.blanks import is_filled
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.column_types import comparable
from macroportal.warehouse.tables.keys import first_repeated, spelled_out
from macroportal.warehouse.tables.row_sets import RowSet, comma
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, NewColumn, SourceTable, field
from workflows.definition.sorting import sort_terms
from workflows.definition.step import Group
from workflows.definition.table_step import Description, Guard, Level, QueryStep, Remark
from workflows.steps.parts.aggregates import Function, Total, check_operand
from workflows.steps.parts.columns import check_distinct, named

# PostgreSQL allows 1,600, but a row of that many figures does not fit its 8 kB page.
MAX_HEADINGS = 500


class Pivot(QueryStep):
    label = translatable("Pivot")
    help = translatable("Makes a column of each value of a column, such as one for each month.")
    group = Group.TABLES
    example = {
        "source": "sales",
        "names_from": "region",
        "values_from": "amount",
        "function": "sum",
        "target": "regions_across",
    }

    type: Literal["pivot"] = "pivot"
    source: SourceTable = field("Source table")
    group_by: list[ColumnName] = field(
        "Row columns", "One row for each of their values.", default=[], max_length=100, of="source"
    )
    names_from: ColumnName = field("Headings from", "Its values name the columns.", of="source")
    values_from: ColumnName | None = field("Values from", default=None, of="source")
    function: Function | None = field(
        "Function", "Needed where several rows fall in one cell.", default=None
    )
    blank_name: NewColumn = field(
        "Heading for blanks", "For the rows with no heading.", default=NewColumn("(blank)")
    )

    def check(self) -> None:
        check_operand(self.function, self.values_from, "values_from")
        check_distinct([*self.group_by, self.names_from])

    def describe(self, context: StepContext) -> Description:
        table = self._with_blanks_as_null(context.source(self.source))
        heading, figure = comparable(table.column(self.names_from)), self._figure(context, table)
        keys = [table.column(name) for name in self.group_by]
        cells: list[tuple[str, sql.Composable]] = [(key.name, key.identifier) for key in keys]
        for text in self._headings(context, table):
            test = sql.SQL("{} is null" if text is None else "{} = {}").format(
                heading.identifier, Value(heading.base_type, text).literal
            )
            cells.append((checked_name(text or self.blank_name), figure(test)))
        check_distinct(name for name, _ in cells)
        query = sql.SQL("select {0}\nfrom {1}\n{2}").format(
            comma(named(cell, name) for name, cell in cells),
            table.relation,
            sql.SQL("group by {} order by {}" if keys else "having count(*) > 0").format(
                comma(key.identifier for key in keys),
                comma(term for key in keys for term in sort_terms(key, "source")),
            ),
        )
        repeated = Guard(first_repeated(table, [*self.group_by, self.names_from]), _several_rows)
        return Description(query, [] if self.function else [repeated])

    def _with_blanks_as_null(self, table: RowSet) -> RowSet:
        blanked = sql.SQL("case when {1} then {0} end as {0}")
        heading = table.column(self.names_from)
        cells = (
            blanked.format(c.identifier, is_filled(c.identifier)) if c == heading else c.identifier
            for c in table.columns
        )
        relation = sql.SQL("(select {} from {}) source").format(comma(cells), table.relation)
        return RowSet(relation, table.columns)

    def _figure(
        self, context: StepContext, table: RowSet
    ) -> Callable[[sql.Composable], sql.Composable]:
        """Makes a cell from the test that finds its rows."""
        if self.function:
            return Total.of(context.space, self.function, table, self.values_from).cell
        column = table.column(self.values_from or "")
        # Arrays cannot be picked out of an array.
        via = "::text" if column.base_type.endswith("[]") else ""
        cell = sql.SQL("(array_agg({}{}) filter (where {}))[1]::{}")
        return lambda test: cell.format(
            column.identifier, sql.SQL(via), test, sql.SQL(column.base_type)
        )

    def _headings(self, context: StepContext, table: RowSet) -> list[str | None]:
        heading = table.column(self.names_from)
        query = sql.SQL(
            "select {0}::text from (select distinct {0} from {1} limit {2}) found order by {3}"
        ).format(
            heading.identifier,
            table.relation,
            MAX_HEADINGS + 1,
            comma(sort_terms(heading, "found")),
        )
        headings = context.space.texts(query)
        if len(headings) > MAX_HEADINGS:
            raise Problem(
                "The column “%(name)s” has more than %(limit)s values, the most that a pivot "
                "turns into columns. Filter or group the table first.",
                name=self.names_from,
                limit=MAX_HEADINGS,
            )
        return headings


def _several_rows(key: dict[str, Any], _: int) -> Iterator[Remark]:
    message = Message(
        "Several rows fall in the cell (%(key)s). Choose a function, such as sum.",
        key=spelled_out(key),
    )
    yield Remark(Level.FAILURE, message)
