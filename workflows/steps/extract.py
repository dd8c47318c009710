from dataclasses import replace
from typing import Literal

from psycopg import sql

from macroportal.messages import translatable
from macroportal.warehouse.tables.column_types import comparable
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.total_rows import (
    refuse_losing_labels,
    refuse_total_rows,
    relabelled,
)
from workflows.definition.bindings import SelectedColumn
from workflows.definition.context import StepContext
from workflows.definition.fields import Calculation, ColumnName, NewColumn, SourceTable, field
from workflows.definition.sorting import SortKey, selected, sort_field
from workflows.definition.step import Group
from workflows.definition.table_step import Description, QueryStep
from workflows.steps.parts.aggregates import Aggregate
from workflows.steps.parts.columns import check_distinct, columns_field, named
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
    filter: Calculation | None = filter_field("source")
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

    @property
    def minds_order(self) -> bool:
        return self.limit is not None or super().minds_order

    @property
    def takes_rows_unsorted(self) -> bool:
        return (self.limit is not None and not self.sort) or super().takes_rows_unsorted

    def describe(self, context: StepContext) -> Description:
        table = self._with_computed(context, self._filtered(context))
        made = [computed.name for computed in self.computed]
        if self.group_by or self.aggregates:
            made = [aggregate.name for aggregate in self.aggregates]
            table = self._grouped(context, table)
        pairs = table.picked(self._kept(made))
        check_distinct(new.name for _, new in pairs)
        refuse_losing_labels(context.space, table, [old for old, _ in pairs])
        if self.limit and self.sort:
            refuse_total_rows(context.space, table)
        if self.distinct:
            rows = sql.SQL("(select distinct * from ({}) kept) kept").format(selected(table, pairs))
            table = RowSet(rows, tuple(comparable(new) for _, new in pairs))
            pairs = table.picked([])
        limit = sql.SQL("" if self.limit is None else "\nlimit {}").format(self.limit)
        return Description(
            selected(table, pairs, self.sort) + limit, labelling=[new for _, new in pairs]
        )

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
            new = column_of(context, table, computed.name, cell)
            new = replace(new, is_total_column=computed.gives_total_column(table))
            columns[computed.name] = relabelled(context.space, table, new, cell)
            cells = (named(cell, n) if n == computed.name else sql.Identifier(n) for n in columns)
            relation = sql.SQL("(select {}\nfrom {}) {}")
            table = RowSet(
                relation.format(comma(cells), table.relation, alias), (*columns.values(),)
            )
        return table

    def _grouped(self, context: StepContext, table: RowSet) -> RowSet:
        keys = [comparable(table.column(name)) for name in self.group_by]
        totals = {aggregate.name: aggregate.total(context, table) for aggregate in self.aggregates}
        for total in totals.values():
            total.check_rows(context.space, table, keys)
        listed = [key.identifier for key in keys]
        relation = sql.SQL("(select {}\nfrom {}\ngroup by ({})) grouped").format(
            comma([*listed, *(named(total.cell(), name) for name, total in totals.items())]),
            table.relation,
            comma(listed),
        )
        return RowSet(relation, (*keys, *(total.column(name) for name, total in totals.items())))

    def _kept(self, made: list[NewColumn]) -> list[tuple[str, str]]:
        """Each column's name here and in the result. What the step made is never left out."""
        pairs: list[tuple[str, str]] = [(column.source, column.target) for column in self.columns]
        listed = {source for source, _ in pairs}
        return pairs and pairs + [
            (name, name) for name in dict.fromkeys(made) if name not in listed
        ]
