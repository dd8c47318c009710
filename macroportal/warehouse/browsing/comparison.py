"""How two sets of rows differ: in their columns, their totals and their rows.

Values are compared in a type that holds both sides, so 1.0 equals 1.00, and NULL equals NULL.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import cached_property

from psycopg import sql

from macroportal.messages import Message, Problem
from macroportal.warehouse.browsing.cells import Cell, read_cell
from macroportal.warehouse.connection.refusals import in_plain_words, refusal
from macroportal.warehouse.sql import text
from macroportal.warehouse.sql.values import ScalarType, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import (
    DATES,
    FLOATS,
    NUMBERS,
    TEXTS,
    cast,
    retyped,
    widest,
)
from macroportal.warehouse.tables.keys import spelled_out_in_sql
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.total_rows import is_left_out, nesting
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


def tolerance_of(given: Value | None) -> Decimal:
    tolerance = Decimal((given and given.converted(ScalarType.DECIMAL).text) or 0)
    if tolerance < 0:
        raise Problem("The tolerance cannot be negative.")
    return tolerance


@dataclass(frozen=True)
class Comparison:
    """Rows are matched by `keys`, or without any, by all the columns that both sides have."""

    space: Workspace
    before: RowSet
    after: RowSet
    keys: Sequence[str] = ()
    # By how much two numbers of rows with the same key may differ.
    tolerance: Decimal = Decimal(0)
    # The columns to compare. With none, all that both sides have.
    chosen: Sequence[str] = ()

    @cached_property
    def shared_columns(self) -> list[str]:
        after = {column.name for column in self.after.columns}
        return [column.name for column in self.before.columns if column.name in after]

    @cached_property
    def _pairs(self) -> list[tuple[Column, Column]]:
        for name in (name for name in self.chosen if name not in self.shared_columns):
            raise Problem("“%(name)s” is not a column of both sides.", name=name[:200])
        wanted = {*self.keys, *(self.chosen or self.shared_columns)}
        names = (name for name in self.shared_columns if name in wanted)
        return [(self.before.column(name), self.after.column(name)) for name in names]

    @cached_property
    def columns(self) -> list[Column]:
        """The keys and those to compare, each with the type in which it is compared."""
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

    @cached_property
    def why_no_sums(self) -> Message | None:
        return nesting(self.space, self.before) or nesting(self.space, self.after)

    def totals(self) -> list[Total]:
        """The number of rows, and the sum of each column of numbers."""
        sums = {} if self.why_no_sums else self._sums
        query = sql.SQL(
            """select b::text, a::text, (a - b)::text as difference from unnest(
                (select array[{0}]::numeric[] from {1} s), (select array[{0}]::numeric[] from {2} s)
            ) with ordinality as totals (b, a, place) order by place"""
        ).format(comma([sql.SQL("count(*)"), *sums.values()]), *self._sides)
        rows = zip([None, *sums], self.space.rows(query), strict=True)
        return [Total(name, *map(Decimal, row.values())) for name, row in rows]

    def of_totals(self) -> "Comparison":
        """The same comparison of two single rows, with the sum of each column of numbers."""
        sums = self._sums
        cells = comma(sql.SQL("{} as {}").format(s, sql.Identifier(n)) for n, s in sums.items())
        columns = tuple(Column(name, "numeric", "numeric") for name in sums)
        relation = sql.SQL("(select {} from {} s) totals")
        before, after = (RowSet(relation.format(cells, side), columns) for side in self._sides)
        return Comparison(self.space, before, after, tolerance=self.tolerance)

    def counts(self) -> tuple[dict[Change, int], int]:
        """How many rows differ in each way, and how many differences list them. Refuses a key
        that a side repeats."""
        query = sql.SQL("select change, sum(times), count(*) from ({}) d group by 1")
        with in_plain_words():
            rows = self.space.rows(query.format(self.query))
        found = {Change(row["change"]): int(row["sum"]) for row in rows}
        return dict.fromkeys(Change, 0) | found, sum(row["count"] for row in rows)

    def differences(self, limit: int, offset: int = 0) -> list[Difference]:
        """In the order of their keys."""
        query = sql.SQL("{} order by {} limit {} offset {}").format(
            self.query, comma([*self.order, sql.SQL("1")]), limit, offset
        )

        def cells(texts: list[str | None]) -> dict[str, Cell]:
            pairs = zip(self.columns, texts, strict=True)
            return {column.name: read_cell(column.base_type, cell) for column, cell in pairs}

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
        if not self.keys:
            return self._by_whole_rows()
        tests = comma(self._differs(place, *self.cells(place)) for place in self._places)
        return sql.SQL(
            "select change, 1 as times, {} as before, {} as after, "
            "case when change = 'changed' then array[{}] else '{{}}' end as differs from ({}) s"
        ).format(
            *(_texts(self.cells(place)[side] for place in self._places) for side in (0, 1)),
            tests,
            self.matched,
        )

    @property
    def matched(self) -> sql.Composed:
        """A row for each key that differs, with its `change` and its `cells`.

        The two sides are sorted together, not joined. That takes no longer, finds a repeated key on
        the way, and cannot multiply rows."""
        keys = [_cell(place) for place in self._key_places]
        pairs = {p: self._aggregates(p) for p in self._places if p not in self._key_places}
        named = (
            sql.SQL("{} as {}").format(aggregate, name)
            for place, pair in pairs.items()
            for aggregate, name in zip(pair, self.cells(place), strict=True)
        )
        repeated = refusal(
            Message(
                "Several rows have the key %(key)s. Add a column to the key, or total them first."
            ),
            key=spelled_out_in_sql({self.columns[p].name: _cell(p) for p in self._key_places}),
        )
        tests = [self._differs(place, *pair) for place, pair in pairs.items()]
        return sql.SQL(
            "select {cells}\n"
            "from ({before}\n  union all {after}{order}) s\n"
            "group by ({keys})\n"
            "having case when count(*) = 1 then true\n"
            "  when count(*) = 2 and sum(side) = 0 then {differs} else {repeated} end"
        ).format(
            cells=comma([_CHANGE, *keys, *named]),
            before=self._sides[0],
            after=self._sides[1],
            order=sql.SQL(" order by {}" if keys else "").format(comma(keys)),
            keys=comma(keys),
            differs=sql.SQL(" or ").join(tests) if tests else sql.SQL("false"),
            repeated=repeated,
        )

    def cells(self, place: int) -> tuple[sql.Identifier, sql.Identifier]:
        """The names in `matched` of one of `columns`, before and after. A key has one name."""
        if place in self._key_places:
            return _cell(place), _cell(place)
        return sql.Identifier(f"before{place}"), sql.Identifier(f"after{place}")

    @property
    def order(self) -> list[sql.Composable]:
        """The terms that sort the differences."""
        terms: list[sql.Composable] = []
        for place in self._key_places or self._places:
            is_text = self.columns[place].base_type in TEXTS
            terms += text.sort_terms(_cell(place)) if is_text else [_cell(place)]
        return terms

    def difference(self, place: int, before: sql.Composable, after: sql.Composable) -> sql.Composed:
        """Of two numbers."""
        return sql.SQL("({} - {})").format(*(self._exact(place, cell) for cell in (after, before)))

    def _aggregates(self, place: int) -> tuple[sql.Composed, sql.Composed]:
        """The one value that each side has for a key."""
        name = "bool_or" if self.columns[place].base_type == "boolean" else "max"
        call = sql.SQL(name + "({}) filter (where side = {})")
        return call.format(_cell(place), -1), call.format(_cell(place), 1)

    def _differs(self, place: int, before: sql.Composable, after: sql.Composable) -> sql.Composed:
        test = sql.SQL("{} is distinct from {}").format(before, after)
        if not self.tolerance or self.columns[place].base_type not in NUMBERS:
            return test
        return sql.SQL("({} and (abs({}) <= {}) is not true)").format(
            test, self.difference(place, before, after), self.tolerance
        )

    def _exact(self, place: int, cell: sql.Composable) -> sql.Composed:
        via = "::text" if self.columns[place].base_type in FLOATS else ""
        return sql.SQL(f"({{}}){via}::numeric").format(cell)

    @property
    def _sums(self) -> dict[str, sql.Composed]:
        return {
            column.name: sql.SQL("coalesce(sum({}) filter (where not is_total), 0)").format(
                self._exact(place, _cell(place))
            )
            for place, column in enumerate(self.columns)
            if column.base_type in NUMBERS
        }

    def _by_whole_rows(self) -> sql.Composed:
        cells = [_cell(place) for place in self._places]
        return sql.SQL(
            """select case when sum(side) < 0 then 'removed' else 'added' end as change,
                abs(sum(side)) as times, {0} as before, {0} as after, array[]::boolean[] as differs
            from ({1} union all {2}) s group by ({3}) having sum(side) <> 0"""
        ).format(_texts(cells), *self._sides, comma(cells))

    @property
    def _places(self) -> range:
        return range(len(self.columns))

    @cached_property
    def _key_places(self) -> list[int]:
        names = [column.name for column in self.columns]
        for key in self.keys:
            if key not in names:
                raise Problem("The key “%(name)s” is not a column of both sides.", name=key[:200])
        return [names.index(key) for key in dict.fromkeys(self.keys)]

    @cached_property
    def _sides(self) -> list[sql.Composed]:
        """Each with `side`, -1 or 1, `is_total`, and its shared columns as `c0`, `c1`… in their
        common type."""
        sides = []
        for side, row_set in ((-1, self.before), (1, self.after)):
            is_total = is_left_out(row_set.columns)
            cells = [sql.SQL("{} as side, {} as is_total").format(side, is_total)]
            for place, wanted in enumerate(self.columns):
                value = cast(row_set.column(wanted.name), wanted)
                collation = ' collate "C"' if wanted.base_type in TEXTS else ""
                cells.append(value + sql.SQL(f"{collation} as c{place}"))
            sides.append(sql.SQL("(select {} from {})").format(comma(cells), row_set.relation))
        return sides


_CHANGE = sql.SQL(
    "case sum(side) when -1 then 'removed' when 1 then 'added' else 'changed' end as change"
)


def _cell(place: int) -> sql.Identifier:
    return sql.Identifier(f"c{place}")


def _texts(cells: Iterable[sql.Composable]) -> sql.Composed:
    return sql.SQL("array[{}]::text[]").format(comma(cell + sql.SQL("::text") for cell in cells))


def _lacking(row_set: RowSet, other: RowSet) -> list[str]:
    names = {column.name for column in other.columns}
    return [column.name for column in row_set.columns if column.name not in names]
