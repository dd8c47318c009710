"""The right row that is in force on each left row's date.

It is found once for each key and date of the left table, by sorting those among the right table's.
The join is then one on equal values, which costs the same for daily rates as for yearly ones.
"""

from dataclasses import dataclass

from psycopg import sql

from macroportal.messages import Message
from macroportal.warehouse.connection.refusals import refusal
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import NUMBERS, TIMESTAMPS, cast
from macroportal.warehouse.tables.keys import row_spelled_out, same, shared_type, spelled_out_in_sql
from macroportal.warehouse.tables.row_sets import comma
from macroportal.warehouse.tables.workspace import Workspace
from workflows.steps.parts.operands import date_in
from workflows.steps.parts.sides import Sides

_SERVED = "macroportal left date"
_COPIES = "macroportal copies"


@dataclass(frozen=True)
class InForce:
    sides: Sides
    left: Column
    right: Column
    # The two columns' cells, in one type.
    left_date: sql.Composable
    right_date: sql.Composable

    @classmethod
    def of(cls, space: Workspace, sides: Sides, left_name: str, right_name: str) -> "InForce":
        left, right = sides.left.column(left_name), sides.right.column(right_name)
        columns = [(sides.left, left), (sides.right, right)]
        for table, column in columns:
            # Periods such as 202601 have the order of dates.
            if column.base_type not in NUMBERS:
                date_in(space, table, column)
        both = shared_type(space, left_name, columns)
        left_date, right_date = sql.SQL("l.") + cast(left, both), sql.SQL("r.") + cast(right, both)
        if left.base_type == "date" and right.base_type in TIMESTAMPS:
            # A date stands for its whole day.
            left_date = sql.SQL("({} + interval '1 day -1 microsecond')").format(left_date)
        return cls(sides, left, right, left_date, right_date)

    def joined(self, right_name: str) -> Sides:
        """With each right row once for every left date on which it is in force."""
        sides, rights = self.sides, [right for _, right in self.sides.keys]
        dated = [*(sides.right.column(name) for _, name in sides.names), self.right]
        twice = refusal(
            Message(
                "Several rows of “%(name)s” are in force from the same date: (%(key)s). Remove all "
                "but one, or add a key that tells them apart."
            ),
            name=right_name,
            key=row_spelled_out(dated, "r"),
        )
        tests = [
            same(right, sql.Identifier("d", key), null_matches=sides.null_matches)
            for right, key in zip(rights, self._key_names, strict=True)
        ]
        query = sql.SQL(
            "select r.*, case when r.{copies} = 1 or d.day is null then d.day\n"
            "  when {twice} then d.day end as {served}\n"
            "from (select r.*, count(*) over (partition by {dated}) as {copies} from {right}) r\n"
            "join ({dates}) d on {tests}\n"
            # Without it, the left rows might each be joined to all the dates of their key.
            "offset 0"
        ).format(
            copies=sql.Identifier(_COPIES),
            twice=twice,
            served=sql.Identifier(_SERVED),
            dated=comma([*rights, self.right_date]),
            right=sides.right.relation,
            dates=self._dates,
            tests=sql.SQL(" and ").join([*tests, sql.SQL("{} = d.since").format(self.right_date)]),
        )
        served = sql.SQL("{} = {}").format(self.left_date, sql.Identifier("r", _SERVED))
        return sides.with_right(query).also(served)

    @property
    def uncovered(self) -> sql.Composed:
        """The query for the `count` of left rows with no row in force, and an `example`."""
        names = [*(own for own, _ in self.sides.names), self.left.name]
        cells = [
            *map(sql.Identifier, self._key_names),
            sql.SQL("day::date" if self.left.base_type == "date" else "day"),
        ]
        return sql.SQL(
            "select sum(rows) as count, min({}) as example\n"
            "from ({}) d where since is null having count(*) > 0"
        ).format(spelled_out_in_sql(dict(zip(names, cells, strict=True))), self._dates)

    @property
    def _key_names(self) -> list[str]:
        return [f"key{place}" for place in range(len(self.sides.keys))]

    @property
    def _dates(self) -> sql.Composed:
        """Each key and `day` of the left table, with its number of `rows` and the right date
        `since` which a row is in force."""
        sides, keys = self.sides, [sql.Identifier(name) for name in self._key_names]
        lefts = [*(left for left, _ in sides.keys), self.left_date]
        rights = [*(right for _, right in sides.keys), self.right_date]
        filled = rights[-1:] if sides.null_matches else rights
        return sql.SQL(
            "select * from (select *, case when day is not null then\n"
            "    max(day) filter (where rows = 0) over ({partition} order by day) end as since\n"
            "  from (select {lefts}, count(*) from {left} group by {lefts}\n"
            "    union all select {rights}, 0 from {right} where {filled}) dates ({names})\n"
            ") dates where rows > 0"
        ).format(
            partition=sql.SQL("partition by {}" if keys else "").format(comma(keys)),
            lefts=comma(lefts),
            left=sides.left.relation,
            rights=comma(rights),
            right=sides.right.relation,
            filled=sql.SQL(" and ").join(cell + sql.SQL(" is not null") for cell in filled),
            names=comma([*keys, sql.SQL("day, rows")]),
        )
