"""The query that spreads a pivot's figures over its columns.

It gives the row's keys, then whether it is the total row, then a figure for each heading, and last
the row's total if there is one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import Message
from macroportal.warehouse.connection.refusals import refusal
from macroportal.warehouse.sql.values import Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import DATES, NUMBERS
from macroportal.warehouse.tables.keys import spelled_out_in_sql
from macroportal.warehouse.tables.row_sets import RowSet, comma
from workflows.steps.parts.aggregates import Function, Total

# Testing each row against each heading is the quickest way up to about this many.
FEW_HEADINGS = 24
_COUNTS = (Function.COUNT, Function.COUNT_DISTINCT)
_SEVERAL_ROWS = Message("Several rows fall in the cell (%(key)s). Choose a function, such as sum.")


@dataclass(frozen=True)
class Heading:
    name: str
    # The values that fall under it: one, or for blanks None and any that are only spaces.
    texts: Sequence[str | None] = ()


@dataclass(frozen=True)
class Spreading:
    table: RowSet
    keys: Sequence[Column]
    names_from: Column
    headings: Sequence[Heading]
    # The total in each cell, or else the column whose single value it shows.
    figure: Total | Column
    figure_type: str
    total_column: bool
    total_row: bool

    @property
    def query(self) -> sql.Composed:
        return self._at_once() if len(self.headings) <= FEW_HEADINGS else self._cell_by_cell()

    def _at_once(self) -> sql.Composed:
        figures = [self._cell(self._test(one), sql.Literal(one.name)) for one in self.headings]
        figures += [self._cell(None, sql.NULL)] if self.total_column else []
        return sql.SQL("select {}\nfrom {}\ngroup by {} having count(*) > 0").format(
            comma([*self._keys, self._is_total, *figures]), self.table.relation, self._row_groups
        )

    def _cell_by_cell(self) -> sql.Composed:
        """Works out each cell as a row, then gathers those of a key by their headings' places."""
        keys = [sql.Identifier(f"key{place}") for place in range(len(self.keys))]
        places = {one.texts[0]: place for place, one in enumerate(self.headings) if one.texts}
        blank = places.pop(None, -1)
        heading: sql.Composable = self.names_from.identifier
        if blank >= 0:
            heading = sql.SQL("case when {} then null else {} end").format(
                self._test(self.headings[blank]), heading
            )
        is_count = isinstance(self.figure, Total) and self.figure.function in _COUNTS
        figure = sql.SQL(
            "coalesce((figures ->> {})::{}, 0)" if is_count else "(figures ->> {})::{}"
        )
        figures = (
            figure.format(str(place), sql.SQL(self.figure_type))
            for place in range(len(self.headings) + self.total_column)
        )
        known = [sql.SQL("({}, {})").format(self._literal(t), p) for t, p in places.items()]
        return sql.SQL(
            "select {figures} from (select {row}, jsonb_object_agg(\n"
            "    case when across then {last} else coalesce(place, {blank}) end, figure\n"
            "  ) as figures\n"
            "  from (select {cell} from {table} group by {rows}, {columns} having count(*) > 0\n"
            "  ) cells ({row}, across, heading, figure)\n"
            "  left join (values {known}) places (heading, place) using (heading)\n"
            "  group by {row}) gathered"
        ).format(
            figures=comma([*keys, sql.SQL("is_total"), *figures]),
            row=comma([*keys, sql.SQL("is_total")]),
            last=len(self.headings),
            blank=blank,
            cell=comma(
                [
                    *(*self._keys, self._is_total, sql.SQL("grouping({}) > 0").format(heading)),
                    *(heading, sql.SQL("({})::text").format(self._cell(None, heading))),
                ]
            ),
            table=self.table.relation,
            rows=self._row_groups,
            columns=sql.SQL("rollup (({}))" if self.total_column else "{}").format(heading),
            known=comma(known or [sql.SQL("({}, 0)").format(self._literal(None))]),
        )

    def _cell(self, test: sql.Composable | None, heading: sql.Composable) -> sql.Composable:
        if isinstance(self.figure, Total):
            return self.figure.cell(test)
        key = {column.name: column.identifier for column in self.keys}
        several = refusal(
            _SEVERAL_ROWS, key=spelled_out_in_sql(key | {self.names_from.name: heading})
        )
        # Not every type has a max(), but each has a text.
        via = "" if self.figure.base_type in (*NUMBERS, *DATES) else "::text"
        return sql.SQL(
            "case when count(*){0} <= 1 then (max({1}){0})::{2} when {3} then null end"
        ).format(
            sql.SQL(" filter (where {})" if test else "").format(test),
            self.figure.identifier + sql.SQL(via),
            sql.SQL(self.figure_type),
            several,
        )

    def _test(self, heading: Heading) -> sql.Composable:
        tests = [
            sql.SQL("{} is null" if text is None else "{} = {}").format(
                self.names_from.identifier, self._literal(text)
            )
            for text in heading.texts
        ]
        return sql.SQL(" or ").join(tests) if tests else sql.SQL("false")

    def _literal(self, text: str | None) -> sql.Composable:
        return Value(self.names_from.base_type, text).literal

    @property
    def _keys(self) -> list[sql.Composable]:
        return [key.identifier for key in self.keys]

    @property
    def _row_groups(self) -> sql.Composed:
        return sql.SQL("rollup (({}))" if self.total_row else "({})").format(comma(self._keys))

    @property
    def _is_total(self) -> sql.Composed:
        return sql.SQL("grouping({}) > 0" if self.total_row else "false").format(*self._keys[:1])
