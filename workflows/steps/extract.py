from typing import Literal

from psycopg import sql

from macroportal.messages import translatable
from macroportal.warehouse.tables.row_sets import RowSet, comma
from workflows.definition.bindings import SelectedColumn
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, Expression, NewColumn, SourceTable, field
from workflows.definition.step import Group
from workflows.definition.table_step import (
    Description,
    QueryStep,
)
from workflows.steps.parts.aggregates import Aggregate
from workflows.steps.parts.columns import (
    SortKey,
    check_distinct,
    check_present,
    columns_field,
    named,
    order_by,
    sort_field,
)
from workflows.steps.parts.conditions import (
    Match,
    RowCondition,
    filter_field,
    match_field,
    narrowed,
    predicate,
    where_field,
)
from workflows.steps.parts.formulas import Formula, column_of


class Computed(Formula):
    name: NewColumn = field("Name", "A column of the same name is replaced.")


class Extract(QueryStep):
    label = translatable("Extract")
    help = translatable("Filters a table, adds computed columns, totals it by group and sorts it.")
    group = Group.TABLES
    example = {
        "source": "sales",
        "where": [{"column": "amount", "operator": "greater_than", "value": 0}],
        "group_by": ["region"],
        "aggregates": [{"name": "total", "function": "sum", "column": "amount"}],
        "sort": [{"column": "total", "order": "descending"}],
        "target": "totals",
    }

    type: Literal["extract"] = "extract"
    source: SourceTable = field("Source table")
    where: list[RowCondition] = where_field("source")
    match: Match = match_field()
    filter: Expression | None = filter_field("source")
    computed: list[Computed] = field(
        "Computed columns", "Each may use those before it.", default=[], max_length=100, of="source"
    )
    group_by: list[ColumnName] = field("Group by", default=[], max_length=100, of="source")
    aggregates: list[Aggregate] = field(
        "Totals", "For each group, or for the whole table.", default=[], max_length=500, of="source"
    )
    columns: list[SelectedColumn] = columns_field("source")
    distinct: bool = field("Distinct", "Keep one of each set of identical rows.", default=False)
    sort: list[SortKey] = sort_field("source")
    limit: int | None = field("Limit", "The most rows to keep.", default=None, ge=0, le=10**12)

    def check(self) -> None:
        check_distinct(column.target for column in self.columns)
        check_distinct([*self.group_by, *(aggregate.name for aggregate in self.aggregates)])

    def describe(self, context: StepContext) -> Description:
        table = self._with_computed(context, self._filtered(context))
        relation, names = table.relation, [column.name for column in table.columns]
        made = [computed.name for computed in self.computed]
        if self.group_by or self.aggregates:
            made = [aggregate.name for aggregate in self.aggregates]
            relation, names = self._grouped(context, table), [*self.group_by, *made]
        pairs = self._kept(names, made)
        targets = [target for _, target in pairs]
        check_distinct(targets)
        query = sql.SQL("select {}{}\nfrom {}{}{}").format(
            sql.SQL("distinct " if self.distinct else ""),
            comma(named(sql.Identifier(source), target) for source, target in pairs),
            relation,
            order_by(self.sort, dict.fromkeys(targets if self.distinct else [*targets, *names])),
            sql.SQL("" if self.limit is None else "\nlimit {}").format(self.limit),
        )
        return Description(query)

    def _filtered(self, context: StepContext) -> RowSet:
        name = context.name(self.source)
        table = RowSet.of_table(context.space, name)
        if not self.where and not self.filter:
            return table
        return narrowed(table, predicate(context, table, self.where, self.match, self.filter), name)

    def _with_computed(self, context: StepContext, table: RowSet) -> RowSet:
        alias = sql.Identifier(context.name(self.source))
        for computed in self.computed:
            cell = computed.cell(context, table)
            columns = {column.name: column for column in table.columns}
            columns[computed.name] = column_of(context, table, computed.name, cell)
            cells = (named(cell, n) if n == computed.name else sql.Identifier(n) for n in columns)
            relation = sql.SQL("(select {}\nfrom {}) {}")
            table = RowSet(
                relation.format(comma(cells), table.relation, alias), (*columns.values(),)
            )
        return table

    def _grouped(self, context: StepContext, table: RowSet) -> sql.Composable:
        keys = [table.column(name).identifier for name in self.group_by]
        return sql.SQL("(select {}\nfrom {}\ngroup by ({})) grouped").format(
            comma([*keys, *(aggregate.cell(context, table) for aggregate in self.aggregates)]),
            table.relation,
            comma(keys),
        )

    def _kept(self, names: list[str], made: list[NewColumn]) -> list[tuple[str, str]]:
        """Each column's name here and in the result. What the step made is never left out."""
        if not self.columns:
            return [(name, name) for name in names]
        pairs: list[tuple[str, str]] = [
            (check_present(column.source, names), column.target) for column in self.columns
        ]
        listed = {source for source, _ in pairs}
        return pairs + [(name, name) for name in dict.fromkeys(made) if name not in listed]
