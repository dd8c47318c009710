from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from psycopg import sql

from macroportal.messages import Message, translatable
from macroportal.warehouse.sql import text
from macroportal.warehouse.sql.names import spare_name
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import comparable
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.total_rows import note_in_result
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, DimensionName, SourceTable, field
from workflows.definition.sorting import sort_terms
from workflows.definition.step import Group
from workflows.definition.table_step import Description, Guard, Level, QueryStep, Reaction, Remark
from workflows.steps.parts.aggregates import Aggregate, Function
from workflows.steps.parts.columns import check_distinct, named
from workflows.steps.parts.report_order import IN_TREE_ORDER, members_of

# Named so as not to clash with a column of the source.
_ABOVE = sql.Identifier("macroportal member")
_OWN = sql.Identifier("macroportal own")
_COUNT = sql.Identifier("macroportal rows")
_ADDING_UP = (Function.SUM, Function.COUNT)


class _Rows(NamedTuple):
    """What is rolled up, under the name `source`."""

    relation: sql.Composable
    member: sql.Composable
    totals: Sequence[sql.Composable]
    # The aggregate that gives the number of the source's rows.
    row_count: sql.Composable = sql.SQL("count(*)")

    def by_member(self, context: StepContext, keys: Sequence[sql.Identifier]) -> "_Rows":
        """Totalled for each member first, so that fewer rows go to all those above it. They are
        kept until the transaction ends, so that the guards need not read the source again."""
        space, query = context.space, sql.SQL("select {} from {} source")
        types = [space.type_of(query.format(total, self.relation)) for total in self.totals]
        parts = [f"macroportal part {place}" for place in range(len(types))]
        member = self.member + sql.SQL("::text")
        totalled = sql.SQL("select {} from {} source group by {}").format(
            comma(
                [
                    sql.SQL("{} as {}, count(*) as {}").format(member, _OWN, _COUNT),
                    *keys,
                    *map(named, self.totals, parts),
                ]
            ),
            self.relation,
            comma([member, *keys]),
        )
        table = sql.Identifier(space.spare_schema, spare_name())
        space.create_table(table, context.logged(totalled))
        space.session.on_end(lambda: None, sql.SQL("drop table if exists {}").format(table))
        sums = [
            sql.SQL("sum({})::{}").format(sql.Identifier(part), sql.SQL(kind))
            for part, kind in zip(parts, types, strict=True)
        ]
        return _Rows(table, _OWN, sums, sql.SQL("sum({})").format(_COUNT))

    def where(self, test: sql.SQL, members: sql.Identifier) -> sql.Composed:
        """FROM and WHERE, for a test of a row's `{member}` against the `{members}`."""
        filled = test.format(member=self.member, members=members)
        return sql.SQL("from {} source where {}").format(self.relation, filled)


class RollUp(QueryStep):
    label = translatable("Roll up")
    help = translatable("Totals a table for each member of a dimension, with all below it.")
    group = Group.DIMENSIONS
    example = {
        "source": "sales",
        "dimension": "Geography",
        "member": "region",
        "aggregates": [{"name": "total", "function": "sum", "column": "amount"}],
        "target": "rolled_up",
    }

    type: Literal["roll_up"] = "roll_up"
    source: SourceTable = field("Source table")
    dimension: DimensionName = field("Dimension", "Such as Geography, Geography:Europe or {geo}.")
    member: ColumnName = field("Member column", "It holds each row's member.", of="source")
    group_by: list[ColumnName] = field("Also group by", default=[], max_length=100, of="source")
    aggregates: list[Aggregate] = field("Totals", min_length=1, max_length=500, of="source")
    on_parent_rows: Reaction = field(
        "When a row is on a parent",
        "It counts in that member’s total, which then differs from the sum of the members below.",
        default=Reaction.WARN,
    )

    def check(self) -> None:
        totals = (aggregate.name for aggregate in self.aggregates)
        check_distinct(["member", "parent", "depth", *self.group_by, *totals])

    def run(self, context: StepContext) -> int:
        """Also notes each member's parent, by which a later sum knows what it would count twice."""
        rows, space, target = super().run(context), context.space, context.name(self.target)
        query = sql.SQL(
            "select distinct member, parent from {} where parent is not null order by 1"
        )
        found = space.rows(query.format(space.table(target)))
        parents = tuple((row["member"], row["parent"]) for row in found)
        note_in_result(space, target, [Column("member", "text", "text", parents=parents)])
        return rows

    def describe(self, context: StepContext) -> Description:
        table = context.source(self.source)
        members = members_of(context, self.dimension)
        own = sql.Identifier("source", table.column(self.member).name)
        grouped = [comparable(table.column(name)) for name in self.group_by]
        keys = [column.identifier for column in grouped]
        totals, made = [], []
        for aggregate in self.aggregates:
            total = aggregate.total(context, table)
            total.check_rows(context.space, table, grouped)
            totals.append(total.cell())
            made.append(total.column(aggregate.name))
        names = [aggregate.name for aggregate in self.aggregates]
        shown = [*self.group_by, *names]
        rows = source = _Rows(table.relation, own, totals)
        if all(one.function in _ADDING_UP and not one.expression for one in self.aggregates):
            rows = source.by_member(context, keys)
        query = sql.SQL(
            "select m.member, m.parent, m.depth, {shown}\n"
            "from (select {cells}\n"
            "  from (select source.*, unnest(m.path) as {above}\n"
            "    from {table} source join {members} m on m.member = {own}::text) source\n"
            "  group by {keys}) totals\n"
            "join {members} m on m.member = totals.{above}\n"
            "order by {order}"
        ).format(
            shown=comma(sql.Identifier("totals", name) for name in shown),
            cells=comma([_ABOVE, *keys, *map(named, rows.totals, names)]),
            above=_ABOVE,
            table=rows.relation,
            members=members,
            own=rows.member,
            keys=comma([_ABOVE, *keys]),
            order=comma(
                [IN_TREE_ORDER, *(t for key in grouped for t in sort_terms(key, "totals"))]
            ),
        )
        return Description(
            query,
            [self._strays(source, rows, members), *self._on_parents(source, rows, members)],
            labelling=[*grouped, *made],
        )

    def _on_parents(self, source: _Rows, rows: _Rows, members: sql.Identifier) -> Iterator[Guard]:
        if not (level := self.on_parent_rows.level):
            return
        test = sql.SQL("{member}::text in (select m.member from {members} m where not m.is_leaf)")

        def judge(found: dict[str, Any], _: int) -> Iterator[Remark]:
            message = Message(
                "Rows on a member that has others below it, such as “%(member)s”: %(count)s. Its "
                "total holds them, and so differs from the sum of the members below. Move them to "
                "one of those, or allow this in the step.",
                **found,
            )
            yield Remark(level, message, sql.SQL("select * ") + source.where(test, members))

        query = sql.SQL("select {} as count, {} as member {} having count(*) > 0")
        example = text.extreme("min", rows.member)
        yield Guard(query.format(rows.row_count, example, rows.where(test, members)), judge)

    def _strays(self, source: _Rows, rows: _Rows, members: sql.Identifier) -> Guard:
        test = sql.SQL("not exists (select from {members} m where m.member = {member}::text)")

        def judge(found: dict[str, Any], _: int) -> Iterator[Remark]:
            message = Message(
                "Rows that are in no total, since their “%(name)s” is not among the members: "
                "%(count)s.",
                name=self.member,
                count=found["count"],
            )
            yield Remark(Level.WARNING, message, sql.SQL("select * ") + source.where(test, members))

        query = sql.SQL("select {} as count {} having count(*) > 0")
        return Guard(query.format(rows.row_count, rows.where(test, members)), judge)
