from collections.abc import Iterator
from typing import Any, Literal

from psycopg import sql

from macroportal.messages import Invalid, Message, Problem, translatable
from macroportal.warehouse.connection.refusals import refusal
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.tables.column_types import has_order
from macroportal.warehouse.tables.keys import row_spelled_out
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.total_rows import refuse_counting_twice
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.context import StepContext
from workflows.definition.fields import (
    ColumnName,
    Model,
    NewColumn,
    SourceTable,
    TargetTable,
    Text,
    field,
)
from workflows.definition.sorting import quick_term, sort_terms
from workflows.definition.step import Group
from workflows.definition.table_step import Description, Guard, Level, QueryStep, Remark
from workflows.steps.parts.columns import check_distinct, named
from workflows.steps.parts.operands import number_in
from workflows.steps.parts.sides import Sides

# Named so as not to clash with a column of the two tables.
_WORKING = {
    name: sql.Identifier(f"macroportal {name}")
    for name in ("row", "units", "sign", "weight", "total", "share", "place", "remainder")
}
_SAME_TABLE = Message("The rows that cannot be allocated need a table other than the target.")


class DriverKey(Model):
    left: ColumnName = field("Source column", of="source")
    right: ColumnName = field("Driver column", of="drivers")


class Allocate(QueryStep):
    label = translatable("Allocate")
    help = translatable(
        "Splits each amount over the rows of a driver table, by weight. The parts add up exactly."
    )
    group = Group.TABLES
    example = {
        "source": "sales",
        "amount": "amount",
        "drivers": "sales",
        "weight": "amount",
        "target": "spread",
    }

    type: Literal["allocate"] = "allocate"
    source: SourceTable = field("Source table")
    amount: ColumnName = field("Amount to split", "A column of the source table.", of="source")
    drivers: SourceTable = field("Driver table", "It has a row for each receiver.")
    weight: ColumnName = field(
        "Weight", "A column of the driver table, such as a headcount.", of="drivers"
    )
    keys: list[DriverKey] = field(
        "Keys",
        "A row is split over the driver rows that share these columns. With none, over them all.",
        default=[],
        max_length=50,
    )
    decimals: int = field("Decimals", "2 splits to the cent.", default=2, ge=0, le=20)
    unallocated: TargetTable | None = field(
        "Table for rows with no driver",
        "Without one, a row with no driver or no weight fails the step.",
        default=None,
    )
    share_to: NewColumn = field("Column for the share", default=NewColumn("share"))
    allocated_to: NewColumn = field("Column for the part", default=NewColumn("allocated"))
    suffix: Text = field(
        "Suffix", "For a driver column that has the name of a source one.", default=Text("_driver")
    )

    def check(self) -> None:
        if self.unallocated == self.target:
            raise Invalid([(("unallocated",), _SAME_TABLE)])
        check_distinct([self.share_to, self.allocated_to])

    def describe(self, context: StepContext) -> Description:
        pairs = [(key.left, key.right) for key in self.keys]
        given = Sides.of(context, self.source, self.drivers, pairs)
        weight = number_in(context.space, given.right, given.right.column(self.weight))
        by_key = [given.right.column(right) for _, right in pairs]
        refuse_counting_twice(context.space, given.right, weight, by_key)
        sides = given.with_right(self._weighted(given, weight))
        left_over = sql.SQL("select * {}").format(sides.unmatched(sides.left, sides.right))
        side_tables = {context.name(self.unallocated): left_over} if self.unallocated else {}
        if context.name(self.target) in side_tables:
            raise Problem.of(_SAME_TABLE)
        guards = [
            *self._weight_guards(context, given.right, weight),
            self._left_over_guard(context, sides, left_over),
        ]
        query = self._query(context.space, sides)
        return Description(query, guards, side_tables=side_tables, labelling=given.left.columns)

    def driver_names(self, source: list[str], drivers: list[str]) -> dict[str, str]:
        """The name in the result of each driver column. A key with one name is one column."""
        merged = {key.right for key in self.keys if key.left == key.right}
        return {
            name: checked_name(name + self.suffix)
            if name in source and name not in merged
            else name
            for name in drivers
        }

    def _query(self, space: Workspace, sides: Sides) -> sql.Composable:
        """It works in whole units, such as cents, so that no step of it rounds."""
        own = [column.name for column in sides.left.columns]
        names = self.driver_names(own, [column.name for column in sides.right.columns])
        drivers = {old: new for old, new in names.items() if old != new or old not in own}
        self._check_names(own, [*drivers.values()])
        cells = [
            *(sql.Identifier("l", name) for name in own),
            *(named(sql.Identifier("r", old), new) for old, new in drivers.items()),
        ]
        return sql.SQL(
            "with l as materialized ({source})\n"
            "select {kept}, {share} as {share_to},\n"
            "  {sign} * (div({units} * {weight}, {total}) + (row_number() over by_remainder\n"
            "    * {total} <= sum({remainder}) over by_remainder)::integer) as {allocated_to}\n"
            "from (select {cells}, {row}, {units}, {sign}, {weight}, {total}, {share}, {place},\n"
            "    mod({units} * {weight}, {total}) as {remainder}\n"
            "  from l join {drivers} on {matching}) parts\n"
            "window by_remainder as (partition by {row} order by {remainder} desc, {place}\n"
            "  rows between unbounded preceding and unbounded following)"
        ).format(
            kept=comma(map(sql.Identifier, [*own, *drivers.values()])),
            share_to=sql.Identifier(self.share_to),
            allocated_to=sql.Identifier(self.allocated_to),
            cells=comma(cells),
            source=self._in_units(space, sides.left),
            drivers=sides.right.relation,
            matching=sides.matching,
            **_WORKING,
        )

    def _check_names(self, own: list[str], drivers: list[str]) -> None:
        """An allocation's result has these names already, when it is allocated again."""
        for key, names, taken in (
            ("suffix", drivers, own),
            ("share_to", [self.share_to], own + drivers),
            ("allocated_to", [self.allocated_to], own + drivers),
        ):
            if name := next((name for name in names if name in taken), None):
                raise Problem(
                    "Two columns would be called “%(name)s”. Change “%(field)s” (%(key)s).",
                    name=name,
                    field=Message(type(self).model_fields[key].title or key),
                    key=key,
                )
        check_distinct(drivers)

    def _in_units(self, space: Workspace, source: RowSet) -> sql.Composable:
        """The source's rows, numbered. `sign` is what one of their units is worth."""
        amount = sql.SQL("{}::numeric").format(number_in(space, source, source.column(self.amount)))
        too_fine = refusal(
            Message(
                "The amount %(amount)s cannot be split into parts with %(decimals)s decimals, in "
                "the row (%(row)s). Round it first, or allow more decimals."
            ),
            amount=amount,
            decimals=self.decimals,
            row=row_spelled_out(source.columns),
        )
        return sql.SQL(
            "select *, row_number() over () as {row}, sign({amount}) * {unit} as {sign},\n"
            "  case when {amount} is null or min_scale({amount}) <= {decimals}\n"
            "    then trunc(abs({amount}) * {scale}) when {too_fine} then null end as {units}\n"
            "from {source}"
        ).format(
            amount=amount,
            unit=sql.SQL(f"1e-{self.decimals}"),
            scale=sql.SQL(f"1e{self.decimals}"),
            decimals=self.decimals,
            too_fine=too_fine,
            source=source.relation,
            **_WORKING,
        )

    def _weighted(self, sides: Sides, weight: sql.Composable) -> sql.Composable:
        """The driver rows of the keys that have some weight. `place` settles equal remainders."""
        columns = sorted(sides.right.columns, key=lambda column: column.name == self.weight)
        order = [
            term
            for column in columns
            for term in (sort_terms(column, "r") if has_order(column) else [quick_term(column)])
        ]
        keys = [right for _, right in sides.keys]
        return sql.SQL(
            "select *, trim_scale({weight} / {total}) as {share} from (\n"
            "  select *, {given} as {weight}, sum({given}) over ({partition}) as {total},\n"
            "    row_number() over ({partition} order by {order}) as {place}\n"
            "  from {drivers}) r where {total} > 0"
        ).format(
            given=sql.SQL("coalesce({}::numeric, 0)").format(weight),
            partition=sql.SQL("partition by {}" if keys else "").format(comma(keys)),
            order=comma(order),
            drivers=sides.right.relation,
            **_WORKING,
        )

    def _weight_guards(
        self, context: StepContext, drivers: RowSet, weight: sql.Composable
    ) -> Iterator[Guard]:
        names = {"name": context.name(self.drivers), "column": self.weight}
        negative = Message(
            "Rows of “%(name)s” whose weight “%(column)s” is negative or not a number: %(count)s, "
            "such as (%(example)s). Correct them, or filter them out first.",
            **names,
        )
        blank = Message(
            "Rows of “%(name)s” that receive nothing, since their weight “%(column)s” is blank: "
            "%(count)s, such as (%(example)s).",
            **names,
        )
        for test, level, message in (
            ("{0} < 0 or {0}::numeric >= 'Infinity'", Level.FAILURE, negative),
            ("{0} is null", Level.WARNING, blank),
        ):
            rows = sql.SQL("select * from {} where ").format(drivers.relation)
            yield _counting(drivers, rows + sql.SQL(test).format(weight), level, message)

    def _left_over_guard(self, context: StepContext, sides: Sides, rows: sql.Composable) -> Guard:
        names = {"source": context.name(self.source), "drivers": context.name(self.drivers)}
        if self.unallocated:
            message = Message(
                "Rows of “%(source)s” with no driver or no weight, which are in “%(name)s”: "
                "%(count)s.",
                name=context.name(self.unallocated),
                **names,
            )
            return _counting(sides.left, rows, Level.NOTE, message)
        message = Message(
            "Rows of “%(source)s” with no driver or no weight in “%(drivers)s”: %(count)s, such as "
            "(%(example)s). Add their drivers, or name a table for such rows.",
            **names,
        )
        return _counting(sides.left, rows, Level.FAILURE, message)


def _counting(table: RowSet, rows: sql.Composable, level: Level, message: Message) -> Guard:
    """If there are such rows, it gives the message their `count` and an `example`."""

    def judge(found: dict[str, Any], _: int) -> Iterator[Remark]:
        said = Message(message.template, **message.parameters, **found)
        yield Remark(level, said, None if level is Level.NOTE else rows)

    query = sql.SQL("select count(*), min({}) as example from ({}) found having count(*) > 0")
    return Guard(query.format(row_spelled_out(table.columns), rows), judge)
