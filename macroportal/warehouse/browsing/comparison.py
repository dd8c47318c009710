"""How two sets of rows differ: in their columns, their totals and their rows.

Values are compared in a type that holds both sides, so 1.0 equals 1.00, and NULL equals NULL.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import cached_property

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.browsing.cells import Cell, read_cell
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import DATES, NUMBERS, TEXTS, cast, retyped, widest
from macroportal.warehouse.tables.keys import same, spelled_out
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.workspace import Workspace


class Change(StrEnum):
    REMOVED = "removed"
    ADDED = "added"
    CHANGED = "changed"


@dataclass(frozen=True)
class Total:
    # None for the number of rows.
    column: str | None
    before: Decimal
    after: Decimal
    difference: Decimal


@dataclass(frozen=True)
class Difference:
    change: Change
    # Without keys, how many more times one side has this row than the other.
    times: int
    # By shared column. None on the side that lacks the row.
    before: dict[str, Cell] | None
    after: dict[str, Cell] | None
    changed_columns: list[str]


@dataclass(frozen=True)
class Comparison:
    """Rows are matched by `keys`, or without any, by all the columns that both sides have."""

    space: Workspace
    before: RowSet
    after: RowSet
    keys: Sequence[str] = ()

    @cached_property
    def _pairs(self) -> list[tuple[Column, Column]]:
        after = {column.name: column for column in self.after.columns}
        return [(old, after[old.name]) for old in self.before.columns if old.name in after]

    @cached_property
    def columns(self) -> list[Column]:
        """Those that both sides have, each with the type in which it is compared."""
        found = []
        for old, new in self._pairs:
            wide = widest(old, new)
            is_plain = wide and wide.base_type in (*NUMBERS, *DATES, "boolean")
            found.append(wide if wide and is_plain else retyped(old, "text"))
        return found

    @property
    def removed_columns(self) -> list[str]:
        return _lacking(self.before, self.after)

    @property
    def added_columns(self) -> list[str]:
        return _lacking(self.after, self.before)

    @property
    def retyped_columns(self) -> list[tuple[Column, Column]]:
        return [(old, new) for old, new in self._pairs if old.type != new.type]

    def totals(self) -> list[Total]:
        """The number of rows, and the sum of each column of numbers."""
        numbers = {i: c for i, c in enumerate(self.columns) if c.base_type in NUMBERS}
        addends = (cast(Column(f"c{i}", c.type, c.base_type), _EXACT) for i, c in numbers.items())
        sums = [sql.SQL("count(*)"), *(sql.SQL("coalesce(sum({}), 0)").format(a) for a in addends)]
        query = sql.SQL(
            """select b::text, a::text, (a - b)::text as difference from unnest(
                (select array[{0}]::numeric[] from {1} s), (select array[{0}]::numeric[] from {2} s)
            ) with ordinality as totals (b, a, place) order by place"""
        ).format(comma(sums), *self._sides)
        names = [None, *(column.name for column in numbers.values())]
        rows = zip(names, self.space.rows(query), strict=True)
        return [Total(name, *map(Decimal, row.values())) for name, row in rows]

    def check_keys(self) -> None:
        """Call this before asking for rows: a key that is repeated would match several."""
        if not self.keys:
            return
        keys = comma(_cell("s", place) for place in self._key_places)
        query = sql.SQL(
            "select {0} from {1} s group by {0} having count(*) > 1 order by {0} limit 1"
        )
        for side in self._sides:
            for row in self.space.rows(query.format(keys, side)):
                named = {self.columns[place].name: row[f"c{place}"] for place in self._key_places}
                raise Problem(
                    "Several rows have the key %(key)s. Add a column to the key, or compare whole "
                    "rows.",
                    key=spelled_out(named),
                )

    def counts(self) -> tuple[dict[Change, int], int]:
        """How many rows differ in each way, and how many differences list them."""
        query = sql.SQL("select change, sum(times), count(*) from ({}) d group by 1")
        rows = self.space.rows(query.format(self.query))
        found = {Change(row["change"]): int(row["sum"]) for row in rows}
        return dict.fromkeys(Change, 0) | found, sum(row["count"] for row in rows)

    def differences(self, limit: int, offset: int = 0) -> list[Difference]:
        """In the order of their keys."""
        query = sql.SQL("{} order by {} limit {} offset {}").format(
            self.query, comma([*self._order, sql.SQL("1")]), limit, offset
        )

        def cells(texts: list[str | None]) -> dict[str, Cell]:
            pairs = zip(self.columns, texts, strict=True)
            return {column.name: read_cell(column.base_type, text) for column, text in pairs}

        return [
            Difference(
                Change(row["change"]),
                row["times"],
                None if row["change"] == Change.ADDED else cells(row["before"]),
                None if row["change"] == Change.REMOVED else cells(row["after"]),
                [
                    c.name
                    for c, differs in zip(self.columns, row["differs"], strict=False)
                    if differs
                ],
            )
            for row in self.space.rows(query)
        ]

    @property
    def query(self) -> sql.Composed:
        """A row for each difference: `change`, `times`, and the arrays `before`, `after` and
        `differs`, in the order of `columns`."""
        return self._by_key() if self.keys else self._by_whole_rows()

    def _by_key(self) -> sql.Composed:
        tests = comma(
            sql.SQL("{} is distinct from {}").format(_cell("b", place), _cell("a", place))
            for place in range(len(self.columns))
        )
        matches = (same(_cell("b", p), _cell("a", p), null_matches=True) for p in self._key_places)
        return sql.SQL(
            """select case when a.side is null then 'removed' when b.side is null then 'added'
                    else 'changed' end as change,
                1 as times, {} as before, {} as after,
                case when a.side <> b.side then array[{tests}] else '{{}}' end as differs
            from {} b full join {} a on {}
            where a.side is null or b.side is null or true = any (array[{tests}])"""
        ).format(
            self._texts("b"),
            self._texts("a"),
            *self._sides,
            sql.SQL(" and ").join(matches),
            tests=tests,
        )

    def _by_whole_rows(self) -> sql.Composed:
        return sql.SQL(
            """select case when sum(side) < 0 then 'removed' else 'added' end as change,
                abs(sum(side)) as times, {0} as before, {0} as after, array[]::boolean[] as differs
            from ({1} union all {2}) s group by {3} having sum(side) <> 0"""
        ).format(self._texts("s"), *self._sides, comma(self._order or [sql.SQL("()")]))

    @property
    def _order(self) -> list[sql.Composable]:
        if not self.keys:
            return [_cell("s", place) for place in range(len(self.columns))]
        either = sql.SQL("coalesce({}, {})")
        return [either.format(_cell("b", place), _cell("a", place)) for place in self._key_places]

    @cached_property
    def _key_places(self) -> list[int]:
        names = [column.name for column in self.columns]
        for key in self.keys:
            if key not in names:
                raise Problem("The key “%(name)s” is not a column of both sides.", name=key[:200])
        return [names.index(key) for key in dict.fromkeys(self.keys)]

    @cached_property
    def _sides(self) -> list[sql.Composed]:
        """Each with `side`, -1 or 1, and its shared columns as `c0`, `c1`… in their common type."""
        sides = []
        for side, row_set in ((-1, self.before), (1, self.after)):
            cells = [sql.SQL("{} as side").format(side)]
            for place, wanted in enumerate(self.columns):
                value = cast(row_set.column(wanted.name), wanted)
                collation = ' collate "default"' if wanted.base_type in TEXTS else ""
                cells.append(value + sql.SQL(f"{collation} as c{place}"))
            sides.append(sql.SQL("(select {} from {})").format(comma(cells), row_set.relation))
        return sides

    def _texts(self, alias: str) -> sql.Composed:
        cells = (_cell(alias, place) + sql.SQL("::text") for place in range(len(self.columns)))
        return sql.SQL("array[{}]::text[]").format(comma(cells))


_EXACT = Column("", "numeric", "numeric")


def _cell(alias: str, place: int) -> sql.Identifier:
    return sql.Identifier(alias, f"c{place}")


def _lacking(row_set: RowSet, other: RowSet) -> list[str]:
    names = {column.name for column in other.columns}
    return [column.name for column in row_set.columns if column.name not in names]
