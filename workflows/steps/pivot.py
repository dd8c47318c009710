from typing import Literal

from psycopg import sql

from macroportal.messages import Invalid, Message, Problem, translatable
from macroportal.warehouse.sql.blanks import is_filled
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import comparable
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.total_rows import is_total, refuse_losing_labels
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, NewColumn, SourceTable, Text, field
from workflows.definition.sorting import sort_terms
from workflows.definition.step import Group
from workflows.definition.table_step import Description, Guard, Level, QueryStep, Remark
from workflows.steps.parts.aggregates import Function, Total, check_operand
from workflows.steps.parts.columns import check_distinct, named
from workflows.steps.parts.formulas import column_of
from workflows.steps.parts.report_order import ReportOrder
from workflows.steps.parts.spreading import Heading, Spreading

# PostgreSQL allows 1,600, but a row of that many figures does not fit its 8 kB page.
MAX_HEADINGS = 500
_IS_TOTAL = sql.Identifier("macroportal total")


class Pivot(QueryStep):
    label = translatable("Pivot")
    help = translatable("Makes a column of each value of a column, such as one for each month.")
    group = Group.TABLES
    has_fixed_columns = False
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
    heading_format: Text | None = field(
        "Format of date headings", "%Y-%m gives 2026-01, and %b %Y gives Jan 2026.", default=None
    )
    total_column: NewColumn | None = field(
        "Total column", "Its heading, such as Total. None if this is empty.", default=None
    )
    total_row: Text | None = field(
        "Total row", "Its label, such as Total. None if this is empty.", default=None
    )
    heading_order: ReportOrder = field("Order of the columns", default=ReportOrder())
    row_order: ReportOrder = field(
        "Order of the rows", "It applies to the first row column.", default=ReportOrder()
    )

    def check(self) -> None:
        check_operand(self.function, self.values_from, "values_from")
        check_distinct([*self.group_by, self.names_from])
        if (self.total_column or self.total_row) and not self.function:
            raise Invalid([(("function",), Message("Totals need a function, such as sum."))])
        if (self.total_row or self.row_order != ReportOrder()) and not self.group_by:
            message = Message("A total row and an order of the rows need a row column.")
            raise Invalid([(("group_by",), message)])

    def describe(self, context: StepContext) -> Description:
        table = context.source(self.source)
        keys = [comparable(table.column(name)) for name in self.group_by]
        names_from = comparable(table.column(self.names_from))
        headings = self._headings(context, table, names_from)
        figure, figure_type = self._figure(context, table)
        if isinstance(figure, Total):
            groups = ([] if self.total_row else keys) + ([] if self.total_column else [names_from])
            figure.check_rows(context.space, table, groups)
        else:
            refuse_losing_labels(context.space, table, [*keys, names_from, figure])
        totals = bool(self.total_column), bool(self.total_row)
        spread = Spreading(table, keys, names_from, headings, figure, figure_type, *totals)
        names = [checked_name(heading.name) for heading in headings]
        names += [self.total_column] if self.total_column else []
        check_distinct([*self.group_by, *names])
        cells = [named(sql.Identifier("spread", name), name) for name in [*self.group_by, *names]]
        if self.total_row:
            label = sql.SQL("case when {} then {} else spread.{}::text end")
            cells[0] = named(
                label.format(_IS_TOTAL, self.total_row, keys[0].identifier), keys[0].name
            )
        query = sql.SQL("select {}\nfrom ({}) spread ({})\norder by {}").format(
            comma(cells),
            spread.query,
            comma([*(key.identifier for key in keys), _IS_TOTAL, *map(sql.Identifier, names)]),
            comma([_IS_TOTAL, *self._row_terms(context, keys)]),
        )
        summing = [h.name for h in headings if set(h.texts) & set(names_from.total_labels)]
        made = [
            Column(name, figure_type, figure_type, (), name in (*summing, self.total_column))
            for name in names
        ]
        if not self.total_row:
            return Description(query, labelling=[*keys, *made])
        labels = Column(keys[0].name, "text", "text", (str(self.total_row),))
        return Description(query, [self._same_label(table, labels)], labelling=[labels, *made])

    def _same_label(self, table: RowSet, labels: Column) -> Guard:
        """Such a row could not be told from the total row, and would be left out of sums too."""
        message = Message(
            "A row is already called “%(label)s”. Give the total row another label.",
            label=self.total_row or "",
        )
        query = sql.SQL("select 1 as found from {} where {} limit 1")
        return Guard(
            query.format(table.relation, is_total([labels])),
            lambda *_: [Remark(Level.FAILURE, message)],
        )

    def _figure(self, context: StepContext, table: RowSet) -> tuple[Total | Column, str]:
        """What fills the cells, and their type."""
        if self.function:
            total = Total.of(context.space, self.function, table, self.values_from)
            return total, column_of(context, table, self.names_from, total.cell()).type
        column = table.column(self.values_from or "")
        return column, column.base_type

    def _row_terms(self, context: StepContext, keys: list[Column]) -> list[sql.Composable]:
        if not keys:
            return []
        terms = self.row_order.terms(context, keys[0], "spread")
        if first := self.row_order.named_first(context):
            place = sql.SQL("array_position({}::text[], spread.{}::text)")
            terms.insert(0, place.format(first, keys[0].identifier))
        return [*terms, *(term for key in keys[1:] for term in sort_terms(key, "spread"))]

    def _headings(self, context: StepContext, table: RowSet, column: Column) -> list[Heading]:
        # Twice the limit leaves room for the many ways to be blank.
        query = sql.SQL(
            "select {0}::text as text, {1} as is_filled\n"
            "from (select distinct {0} from {2} limit {3}) found order by {4}"
        ).format(
            column.identifier,
            is_filled(column.identifier),
            table.relation,
            2 * MAX_HEADINGS,
            comma(self.heading_order.terms(context, column, "found")),
        )
        rows = context.space.rows(query)
        found = [self._heading(column, row["text"]) for row in rows if row["is_filled"]]
        if blanks := [row["text"] for row in rows if not row["is_filled"]]:
            found.append(Heading(self.blank_name, [None, *(t for t in blanks if t is not None)]))
        by_name = {heading.name: heading for heading in found}
        if len(by_name) < len(found) and self.heading_format:
            raise Problem(
                "With the format “%(format)s”, several dates get the same heading. Show more of "
                "the date, or first turn the dates into months with an Extract step.",
                format=self.heading_format,
            )
        check_distinct(heading.name for heading in found)
        first = {name: Heading(name) for name in self.heading_order.named_first(context)}
        if len(first | by_name) > MAX_HEADINGS or len(rows) == 2 * MAX_HEADINGS:
            raise Problem(
                "The column “%(name)s” has more than %(limit)s values, the most that a pivot "
                "turns into columns. Filter or group the table first.",
                name=self.names_from,
                limit=MAX_HEADINGS,
            )
        return list((first | by_name).values())

    def _heading(self, column: Column, text: str) -> Heading:
        value = Value(column.base_type, text)
        shown = value.formatted(self.heading_format) if self.heading_format else value
        return Heading(shown.label, [text])
