from collections.abc import Iterator
from typing import Any, Literal

from psycopg import sql

from macroportal.messages import Invalid, Message, Problem, translatable
from macroportal.warehouse.browsing.comparison import Comparison, tolerance_of
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import NUMBERS, TEXTS, retyped
from macroportal.warehouse.tables.keys import shared_type
from macroportal.warehouse.tables.row_sets import RowSet, comma, stacked
from macroportal.warehouse.tables.total_rows import refuse_nesting, without_totals
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, Given, SourceTable, field
from workflows.definition.step import Group
from workflows.definition.table_step import Description, Guard, Level, QueryStep, Reaction, Remark
from workflows.steps.parts.columns import check_distinct, named
from workflows.steps.parts.operands import number_in

_FINDING = sql.SQL(
    "case change when 'removed' then 'only_left' when 'added' then 'only_right' "
    "else 'different' end"
)


class Compare(QueryStep):
    label = translatable("Compare")
    help = translatable("Lists the differences between two tables, row by row or in their totals.")
    group = Group.TABLES
    example = {"left": "sales", "right": "sales", "columns": ["amount"], "target": "differences"}

    type: Literal["compare"] = "compare"
    left: SourceTable = field("Left table")
    right: SourceTable = field("Right table")
    keys: list[ColumnName] = field(
        "Match rows by",
        "The columns that identify a row. With none, the totals are compared.",
        default=[],
        max_length=50,
        of="left",
    )
    columns: list[ColumnName] = field(
        "Columns to compare",
        "All that both tables have if none is chosen.",
        default=[],
        max_length=500,
        of="left",
    )
    tolerance: Given | None = field(
        "Tolerance", "Numbers that differ by this much or less agree.", default=None
    )
    severity: Reaction = field("When there are differences", default=Reaction.WARN)

    def check(self) -> None:
        check_distinct(self.keys)
        check_distinct(self.columns)
        if set(self.keys) & set(self.columns):
            message = Message("A column either matches rows or is compared. Remove it from one.")
            raise Invalid([(("columns",), message)])

    def describe(self, context: StepContext) -> Description:
        left, right = context.source(self.left), context.source(self.right)
        if not self.columns:
            self._refuse_other_names(context, left, right)
        columns = self._columns(context, left, right)
        for side in () if self.keys else (left, right):
            refuse_nesting(context.space, side)
        relation = sql.SQL("({}) side")
        before, after = (
            RowSet(relation.format(stacked([self._read(side)], columns)), tuple(columns))
            for side in (left, right)
        )
        tolerance = tolerance_of(self.tolerance and context.evaluate(self.tolerance))
        comparison = Comparison(context.space, before, after, self.keys, tolerance)
        query = self._query(comparison if self.keys else comparison.of_totals())
        remarks = [] if self.columns else [*self._about_others(context, left, right)]
        return Description(query, [self._verdict(context, query)], remarks)

    def _read(self, side: RowSet) -> RowSet:
        """A text column is totalled only if it is blank throughout, so it is read as NULL."""
        numbers = tuple(column for column in side.columns if column.base_type in NUMBERS)
        return side if self.keys else RowSet(without_totals(side).relation, numbers)

    def _refuse_other_names(self, context: StepContext, left: RowSet, right: RowSet) -> None:
        """Two tables whose amounts have different names would agree, whatever the amounts."""
        lefts, rights = (
            [column.name for column in _alone(own, other) if column.base_type in NUMBERS]
            for own, other in ((left, right), (right, left))
        )
        if lefts and rights:
            raise Problem(
                "These numbers would not be compared, since their names differ: %(lefts)s in "
                "“%(left)s”, and %(rights)s in “%(right)s”. Rename them with an Extract step, or "
                "choose the columns to compare.",
                lefts=", ".join(lefts),
                left=context.name(self.left),
                rights=", ".join(rights),
                right=context.name(self.right),
            )

    def _columns(self, context: StepContext, left: RowSet, right: RowSet) -> list[Column]:
        """The keys and those to compare, each in a type that holds both sides."""
        shared = [c.name for c in left.columns if any(c.name == r.name for r in right.columns)]
        found = []
        for name in dict.fromkeys([*self.keys, *(self.columns or shared)]):
            sides = [(side, side.column(name)) for side in (left, right)]
            if self.keys:
                found.append(shared_type(context.space, name, sides))
            elif self.columns or any(column.base_type in NUMBERS for _, column in sides):
                for side, column in sides:
                    number_in(context.space, side, column)
                found.append(retyped(left.column(name), "numeric"))
        if not found:
            raise Problem(
                "The two tables share no column of numbers, so they have no totals to compare. "
                "Choose columns to match rows by, or give their amounts the same name."
            )
        return found

    def _query(self, comparison: Comparison) -> sql.Composable:
        keys, values = [], []
        for place, column in enumerate(comparison.columns):
            collation = sql.SQL(' collate "default"' if column.base_type in TEXTS else "")
            left, right = (cell + collation for cell in comparison.cells(place))
            if column.name in self.keys:
                keys.append((column.name, left))
                continue
            values += [(f"{column.name}_left", left), (f"{column.name}_right", right)]
            if column.base_type in NUMBERS:
                # So that the differences add up to that between the two tables' totals.
                zeroed = (sql.SQL("coalesce({}, 0)").format(cell) for cell in (left, right))
                values.append((f"{column.name}_difference", comparison.difference(place, *zeroed)))
        cells: list[tuple[str, sql.Composable]] = [*keys, ("finding", _FINDING), *values]
        check_distinct(checked_name(name) for name, _ in cells)
        # Sorted apart, where no name of the result can hide one of the comparison's.
        return sql.SQL("select {}\nfrom ({}{}) differences").format(
            comma(named(cell, name) for name, cell in cells),
            comparison.matched,
            sql.SQL("\norder by {}" if keys else "").format(comma(comparison.order)),
        )

    def _about_others(self, context: StepContext, left: RowSet, right: RowSet) -> Iterator[Remark]:
        for name, own, other in ((self.left, left, right), (self.right, right, left)):
            if alone := [c for c in _alone(own, other) if self.keys or c.base_type in NUMBERS]:
                message = Message(
                    "Only “%(name)s” has these columns, which were not compared: %(columns)s.",
                    name=context.name(name),
                    columns=", ".join(column.name for column in alone),
                )
                yield Remark(Level.WARNING, message)

    def _verdict(self, context: StepContext, query: sql.Composable) -> Guard:
        names = {"left": context.name(self.left), "right": context.name(self.right)}

        def judge(_: dict[str, Any], rows: int) -> Iterator[Remark]:
            message = Message("The totals of “%(left)s” and “%(right)s” differ.", **names)
            if self.keys:
                message = Message(
                    "Rows that differ between “%(left)s” and “%(right)s”: %(count)s.",
                    count=rows,
                    **names,
                )
            if not rows:
                yield Remark(Level.NOTE, Message("“%(left)s” and “%(right)s” agree.", **names))
            elif self.severity is Reaction.FAIL:
                # A step that fails makes no table, so its record shows the first rows.
                yield Remark(Level.FAILURE, message, query)
            else:
                yield Remark(self.severity.level or Level.NOTE, message)

        return Guard(sql.SQL("select"), judge)


def _alone(own: RowSet, other: RowSet) -> list[Column]:
    known = {column.name for column in other.columns}
    return [column for column in own.columns if column.name not in known]
