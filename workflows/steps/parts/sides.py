"""Two tables whose rows are matched by keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from psycopg import sql

from macroportal.warehouse.tables.column_types import cast, comparable
from macroportal.warehouse.tables.keys import same, shared_type
from macroportal.warehouse.tables.row_sets import RowSet, comma
from workflows.definition.context import StepContext
from workflows.definition.fields import SourceTable


@dataclass(frozen=True)
class Sides:
    """The tables are called `l` and `r`."""

    left: RowSet
    right: RowSet
    # Each key's two columns by name, and its two cells in one type.
    names: Sequence[tuple[str, str]]
    keys: Sequence[tuple[sql.Composable, sql.Composable]]
    null_matches: bool
    conditions: Sequence[sql.Composable] = ()

    @classmethod
    def of(
        cls,
        context: StepContext,
        left_name: SourceTable,
        right_name: SourceTable,
        names: Sequence[tuple[str, str]],
        *,
        null_matches: bool = False,
    ) -> "Sides":
        left, right = _aliased(context, left_name, "l"), _aliased(context, right_name, "r")
        keys = []
        for own, other in names:
            first, second = comparable(left.column(own)), comparable(right.column(other))
            both = shared_type(context.space, own, [(left, first), (right, second)])
            keys.append((sql.SQL("l.") + cast(first, both), sql.SQL("r.") + cast(second, both)))
        return cls(left, right, names, keys, null_matches)

    def also(self, condition: sql.Composable) -> "Sides":
        return replace(self, conditions=[*self.conditions, condition])

    @property
    def matching(self) -> sql.Composable:
        tests = [same(*cells, null_matches=self.null_matches) for cells in self.keys]
        return sql.SQL(" and ").join([*tests, *self.conditions] or [sql.SQL("true")])

    def unmatched(self, own: RowSet, other: RowSet) -> sql.Composed:
        return sql.SQL("from {} where not exists (select from {} where {})").format(
            own.relation, other.relation, self.matching
        )

    def counts(self, *, groups_left: bool) -> sql.Composed:
        """The query for the numbers of left rows, of those with no match, and of right rows with
        no match. The keys must be all that has to match.

        Grouping the left rows first is quicker where many share a key, and slower where none does.
        """
        names = [f"key{place}" for place in range(len(self.keys))]
        listed = comma(map(sql.Identifier, names))
        lefts, rights = map(comma, zip(*self.keys, strict=True))
        left = sql.SQL(
            "select count(*), sum(count(*)) over (), {0} from {1} group by {0}"
            if groups_left
            else "select 1, (select count(*) from {1}), {0} from {1}"
        ).format(lefts, self.left.relation)
        tests = (
            same(
                sql.Identifier("l", name), sql.Identifier("r", name), null_matches=self.null_matches
            )
            for name in names
        )
        return sql.SQL(
            """select coalesce(max(total), 0) as total,
                coalesce(sum(size) filter (where is_there is null), 0) as left_alone,
                count(*) - count(size) as right_alone
            from ({0}) l (size, total, {1})
            full join (select true, {2} from {3}) r (is_there, {1}) on {4}"""
        ).format(left, listed, rights, self.right.relation, sql.SQL(" and ").join(tests))

    def with_right(self, query: sql.Composable) -> "Sides":
        """`query` gives the right table's columns, and perhaps more."""
        return replace(self, right=RowSet(sql.SQL("({}) r").format(query), self.right.columns))


def _aliased(context: StepContext, name: SourceTable, alias: str) -> RowSet:
    table = context.source(name)
    return RowSet(table.relation + sql.SQL(f" {alias}"), table.columns)
