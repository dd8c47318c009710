from dataclasses import replace
from typing import Literal

from psycopg import sql

from macroportal.messages import Invalid, LabelledEnum, Message, translatable
from macroportal.warehouse.connection.refusals import refusal
from macroportal.warehouse.sql.blanks import is_filled
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import TEXTS, comparable
from macroportal.warehouse.tables.keys import row_spelled_out
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.total_rows import (
    refuse_counting_twice,
    refuse_losing_labels,
    refuse_total_rows,
)
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, Model, NewColumn, SourceTable, field
from workflows.definition.sorting import (
    Order,
    SortKey,
    directed,
    quick_term,
    sort_field,
    sort_terms,
)
from workflows.definition.step import Group
from workflows.definition.table_step import Description, QueryStep
from workflows.steps.parts.columns import check_distinct, named
from workflows.steps.parts.operands import date_in, number_in


class WindowFunction(LabelledEnum):
    RUNNING_SUM = "running_sum", translatable("Running sum")
    TOTAL = "total", translatable("Total of the group")
    SHARE = "share", translatable("Share of the group")
    PREVIOUS = "previous", translatable("Previous value")
    NEXT = "next", translatable("Next value")
    ROW_NUMBER = "row_number", translatable("Row number")
    RANK = "rank", translatable("Rank")
    FILL_DOWN = "fill_down", translatable("Fill blanks from above")


class Period(LabelledEnum):
    MONTH = "month", translatable("Calendar month")


# The windows are `whole` (a group), `sorted` (where rows may tie) and `untied` (where they cannot).
_SUMS = {
    WindowFunction.RUNNING_SUM: "sum({0}) over sorted",
    WindowFunction.TOTAL: "sum({0}) over whole",
    WindowFunction.SHARE: "trim_scale({0}::numeric / nullif(sum({0}) over whole, 0))",
}
_PLACES = {
    WindowFunction.ROW_NUMBER: "row_number() over untied",
    WindowFunction.RANK: "rank() over sorted",
}
_NEIGHBOURS = (WindowFunction.PREVIOUS, WindowFunction.NEXT)
_PLACE = "macroportal place"


class WindowColumn(Model):
    name: NewColumn = field("Name", "A column of the same name is replaced.")
    function: WindowFunction = field("Function")
    column: ColumnName | None = field(
        "Column",
        default=None,
        shown_if={"function": ["", *(one for one in WindowFunction if one not in _PLACES)]},
    )
    period: Period | None = field(
        "Step by",
        "By month, a row whose neighbouring month is missing gets a blank.",
        default=None,
        shown_if={"function": _NEIGHBOURS},
    )

    def check(self) -> None:
        if self.function in _PLACES and self.column:
            message = Message("This takes no column: it follows “Sort by”.")
            raise Invalid([(("column",), message)])
        if self.function not in _PLACES and not self.column:
            raise Invalid([(("column",), Message("Choose a column."))])
        if self.period and self.function not in _NEIGHBOURS:
            message = Message("Only the previous and the next value can step by month.")
            raise Invalid([(("period",), message)])


class Window(QueryStep):
    label = translatable("Window")
    help = translatable(
        "Adds running sums, shares, ranks or last month’s value to each row, or keeps the first "
        "rows of each group."
    )
    group = Group.TABLES
    example = {
        "source": "sales",
        "group_by": ["region"],
        "sort": [{"column": "amount", "order": "descending"}],
        "computed": [{"name": "share", "function": "share", "column": "amount"}],
        "top": 5,
        "target": "largest_sales",
    }

    type: Literal["window"] = "window"
    source: SourceTable = field("Source table")
    group_by: list[ColumnName] = field(
        "Group by",
        "Each group is worked out on its own. With none, the whole table is one group.",
        default=[],
        max_length=100,
        of="source",
    )
    sort: list[SortKey] = sort_field("source")
    computed: list[WindowColumn] = field(
        "Computed columns", default=[], max_length=100, of="source"
    )
    top: int | None = field(
        "Rows to keep in each group",
        "The first ones, such as the top 5. All of them if this is empty.",
        default=None,
        ge=1,
        le=10**12,
    )

    def check(self) -> None:
        if not self.computed and not self.top:
            message = Message("Add a computed column, or give the number of rows to keep.")
            raise Invalid([(("computed",), message)])
        unsorted = {WindowFunction.TOTAL, WindowFunction.SHARE}
        if not self.sort and (self.top or self._functions - unsorted):
            raise Invalid([(("sort",), Message("Choose the columns that put the rows in order."))])
        names = [str(computed.name) for computed in self.computed]
        check_distinct(names)
        for index, computed in enumerate(self.computed):
            # It would read the source's column, and not the one that the result shows.
            if computed.column and computed.column in names[:index]:
                message = Message(
                    "“%(name)s” is computed by this same step. To use it, add a second Window "
                    "step after this one.",
                    name=computed.column,
                )
                raise Invalid([(("computed", index, "column"), message)])

    @property
    def _functions(self) -> set[WindowFunction]:
        return {computed.function for computed in self.computed}

    def describe(self, context: StepContext) -> Description:
        table, windows = self._prepared(context.source(self.source))
        cells = {c.name: named(c.identifier, c.name) for c in table.columns}
        for computed in self.computed:
            cells[computed.name] = named(self._cell(context.space, table, computed), computed.name)
        query = sql.SQL("select {}\nfrom {}\nwindow {}")
        kept = [c for c in table.columns if all(c.name != one.name for one in self.computed)]
        refuse_losing_labels(context.space, table, kept)
        refuse_total_rows(context.space, table, [*map(table.column, self.group_by)])
        kept += [
            replace(column, name=one.name)
            for one in self.computed
            for column in table.columns
            if column.name == one.column and column.is_total_column
        ]
        if not self.top:
            whole = query.format(comma(cells.values()), table.relation, windows)
            return Description(whole, labelling=kept)
        # PostgreSQL stops at the last row that is kept, unless the sum hides the row number. Rows
        # after it must then still be checked for ties.
        checked = self._functions - _SUMS.keys() - _PLACES.keys()
        place = named(sql.SQL("row_number() over untied" + (" + 0" if checked else "")), _PLACE)
        return Description(
            sql.SQL("select {}\nfrom ({}) placed\nwhere {} <= {}").format(
                comma(map(sql.Identifier, cells)),
                query.format(comma([*cells.values(), place]), table.relation, windows),
                sql.Identifier(_PLACE),
                self.top,
            ),
            labelling=kept,
        )

    def _prepared(self, table: RowSet) -> tuple[RowSet, sql.Composable]:
        """The rows, with what the windows sort by and what filling down needs; and the windows."""
        terms: list[sql.Composable] = []

        def listed(cells: list[sql.Composable]) -> list[sql.Composable]:
            """As columns, so that each level of the query sees that the rows are sorted."""
            first = len(terms)
            terms.extend(cells)
            return [_hidden("term", place) for place in range(first, len(terms))]

        groups = listed([quick_term(comparable(table.column(name))) for name in self.group_by])
        order = [
            term
            for key in self.sort
            for term in directed(
                listed([*sort_terms(table.column(key.column), "source")]), key.order
            )
        ]
        used = {*self.group_by, *(key.column for key in self.sort)}
        numbered = self.top or WindowFunction.ROW_NUMBER in self._functions
        rest = listed([quick_term(c) for c in table.columns if numbered and c.name not in used])
        windows = sql.SQL("whole as ({}), sorted as (whole {}), untied as (whole {})").format(
            _clause("partition by", groups),
            _clause("order by", order),
            _clause("order by", order + rest),
        )
        added = (sql.SQL("{} as {}").format(t, _hidden("term", p)) for p, t in enumerate(terms))
        relation = sql.SQL("(select {} from {} source) source").format(
            comma([sql.SQL("*"), *added]), table.relation
        )
        for cells in self._fill_levels(table):
            relation = sql.SQL("(select *, {} from {} window {}) source").format(
                comma(cells), relation, windows
            )
        return RowSet(relation, table.columns), windows

    def _fill_levels(self, table: RowSet) -> list[list[sql.Composable]]:
        """Numbers the rows, then finds for each the number of the last one with a value."""
        number, lasts = _hidden("number", 0), list[sql.Composable]()
        for place, computed in enumerate(self.computed):
            if computed.function is WindowFunction.FILL_DOWN:
                column = table.column(computed.column or "")
                filled = sql.SQL("{} is not null").format(column.identifier)
                if column.base_type in TEXTS:
                    filled = is_filled(column.identifier)
                last = sql.SQL(
                    "max({}) filter (where {}) over (sorted rows unbounded preceding) as {}"
                )
                lasts.append(last.format(number, filled, _hidden("last", place)))
        numbered = sql.SQL("({})::integer as {}").format(
            self._untied(table, sql.SQL("row_number() over sorted")), number
        )
        return [[numbered], lasts] if lasts else []

    def _cell(self, space: Workspace, table: RowSet, computed: WindowColumn) -> sql.Composable:
        if computed.function in _PLACES:
            return sql.SQL(_PLACES[computed.function])
        column = table.column(computed.column or "")
        if computed.function in _SUMS:
            figure = number_in(space, table, column)
            refuse_counting_twice(space, table, figure, [*map(table.column, self.group_by)])
            return sql.SQL(_SUMS[computed.function]).format(figure)
        if computed.function is WindowFunction.FILL_DOWN:
            last = _hidden("last", self.computed.index(computed))
            return sql.SQL("nth_value({}, {}) over sorted").format(column.identifier, last)
        backwards = computed.function is WindowFunction.PREVIOUS
        if computed.period:
            return self._of_next_month(space, table, column, -1 if backwards else 1)
        call = sql.SQL("lag({}) over sorted" if backwards else "lead({}) over sorted")
        return self._untied(table, call.format(column.identifier))

    def _untied(self, table: RowSet, cell: sql.Composable) -> sql.Composable:
        """For a value that is taken from another row, which a tie would leave to chance."""
        keys = [*self.group_by, *(key.column for key in self.sort)]
        tied = refusal(
            Message(
                "Several rows have (%(key)s), so it is not clear which comes first. Add a column "
                "to group or sort by, or total the table first."
            ),
            key=row_spelled_out([table.column(name) for name in keys]),
        )
        return sql.SQL(
            "case when rank() over sorted = row_number() over sorted then {} when {} then null end"
        ).format(cell, tied)

    def _of_next_month(
        self, space: Workspace, table: RowSet, column: Column, step: int
    ) -> sql.Composable:
        key = self.sort[0]
        day = date_in(space, table, table.column(key.column))
        month = sql.SQL("date_trunc('month', {}::timestamp)").format(day)
        neighbour = sql.SQL("lag" if (step < 0) == (key.order is Order.ASCENDING) else "lead")
        twice = refusal(
            Message(
                "Several rows fall in the month of (%(key)s). Add a column to group by, or total "
                "the table by month first."
            ),
            key=row_spelled_out([table.column(name) for name in [*self.group_by, key.column]]),
        )
        return sql.SQL(
            "case {0}({1}) over sorted when {1} + interval {2} then {0}({3}) over sorted\n"
            "  when {1} then case when {4} then {3} end end"
        ).format(neighbour, month, f"{step} month", column.identifier, twice)


def _hidden(role: str, place: int) -> sql.Identifier:
    return sql.Identifier(f"macroportal {role} {place}")


def _clause(words: str, terms: list[sql.Composable]) -> sql.Composable:
    return sql.SQL(f"{words} {{}}" if terms else "").format(comma(terms))
