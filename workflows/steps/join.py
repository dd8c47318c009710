from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from psycopg import sql

from macroportal.messages import Invalid, LabelledEnum, Message, translatable
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.tables.column_types import cast, comparable
from macroportal.warehouse.tables.keys import same, shared_type
from macroportal.warehouse.tables.row_sets import RowSet, comma
from workflows.definition.bindings import SelectedColumn
from workflows.definition.context import StepContext
from workflows.definition.fields import Calculation, ColumnName, Model, SourceTable, Text, field
from workflows.definition.step import Group
from workflows.definition.table_step import Description, Guard, Level, QueryStep, Reaction, Remark
from workflows.steps.parts.columns import MAX_COLUMNS, check_distinct, named


class JoinKind(LabelledEnum):
    INNER = "inner", translatable("Inner: rows that match")
    LEFT = "left", translatable("Left: all left rows")
    FULL = "full", translatable("Full: all rows of both")
    ANTI = "anti", translatable("Anti: left rows with no match")
    CROSS = "cross", translatable("Cross: every pair of rows")


class JoinKey(Model):
    left: ColumnName = field("Left column", of="left")
    right: ColumnName = field("Right column", of="right")


@dataclass(frozen=True)
class _Sides:
    """The two tables, as `l` and `r`."""

    left: RowSet
    right: RowSet
    # Each key's two cells, in one type.
    keys: list[tuple[sql.Composable, sql.Composable]]
    matching: sql.Composable

    def unmatched(self, own: RowSet, other: RowSet) -> sql.Composed:
        return sql.SQL("from {} where not exists (select from {} where {})").format(
            own.relation, other.relation, self.matching
        )


class Join(QueryStep):
    label = translatable("Join")
    help = translatable("Puts the columns of two tables side by side where their keys match.")
    group = Group.TABLES
    example = {
        "left": "sales",
        "right": "regions",
        "kind": "left",
        "keys": [{"left": "region", "right": "region"}],
        "target": "sales_by_region",
    }

    type: Literal["join"] = "join"
    left: SourceTable = field("Left table")
    right: SourceTable = field("Right table")
    kind: JoinKind = field(
        "Kind of join",
        "Left keeps every left row, inner only those that match, full the rows of both tables, "
        "anti the left rows with no match, and cross makes every pair.",
        default=JoinKind.LEFT,
    )
    keys: list[JoinKey] = field("Keys", "Columns that must be equal.", default=[], max_length=50)
    null_keys_match: bool = field(
        "Blank keys match", "A NULL key matches a NULL key.", default=False
    )
    expression: Calculation | None = field(
        "Further condition", "SQL, in which l is the left table and r the right.", default=None
    )
    left_columns: list[SelectedColumn] = field(
        "Left columns",
        "All of them if none is chosen.",
        default=[],
        max_length=MAX_COLUMNS,
        of="left",
    )
    right_columns: list[SelectedColumn] = field(
        "Right columns",
        "All of them if none is chosen.",
        default=[],
        max_length=MAX_COLUMNS,
        of="right",
    )
    suffix: Text = field(
        "Suffix", "For a right column that has the name of a left one.", default=Text("_right")
    )
    on_multiplied: Reaction = field("When a left row matches several", default=Reaction.WARN)

    def check(self) -> None:
        if self.kind is JoinKind.CROSS and (self.keys or self.expression):
            raise Invalid([(("keys",), Message("A cross join takes no key and no condition."))])
        if self.kind is not JoinKind.CROSS and not (self.keys or self.expression):
            raise Invalid([(("keys",), Message("Choose the columns that must be equal."))])
        if self.kind is JoinKind.ANTI and self.right_columns:
            raise Invalid([(("right_columns",), Message("An anti join keeps no right column."))])
        check_distinct(column.target for column in self.left_columns)
        check_distinct(column.target for column in self.right_columns)

    def describe(self, context: StepContext) -> Description:
        sides = self._sides(context)
        cells, remarks = self._cells(sides)
        query = self._query(sides, comma(named(cell, name) for name, cell in cells))
        guards = [] if self.kind is JoinKind.CROSS else [self._matches(context, sides)]
        return Description(query, guards, remarks)

    def _sides(self, context: StepContext) -> _Sides:
        left, right = _aliased(context, self.left, "l"), _aliased(context, self.right, "r")
        keys: list[tuple[sql.Composable, sql.Composable]] = []
        for key in self.keys:
            first, second = comparable(left.column(key.left)), comparable(right.column(key.right))
            both = shared_type(context.space, key.left, [(left, first), (right, second)])
            keys.append((sql.SQL("l.") + cast(first, both), sql.SQL("r.") + cast(second, both)))
        tests = [same(*cells, null_matches=self.null_keys_match) for cells in keys]
        if self.expression:
            tests.append(sql.SQL("({})").format(context.render(self.expression)))
        return _Sides(left, right, keys, sql.SQL(" and ").join(tests))

    def _query(self, sides: _Sides, cells: sql.Composable) -> sql.Composable:
        if self.kind is JoinKind.ANTI:
            return sql.SQL("select {}\n{}").format(cells, sides.unmatched(sides.left, sides.right))
        return sql.SQL("select {}\nfrom {}\n{} join {}{}").format(
            cells,
            sides.left.relation,
            sql.SQL(self.kind.value),
            sides.right.relation,
            sql.SQL("" if self.kind is JoinKind.CROSS else " on {}").format(sides.matching),
        )

    def _cells(self, sides: _Sides) -> tuple[list[tuple[str, sql.Composable]], list[Remark]]:
        lefts = sides.left.picked([(c.source, c.target) for c in self.left_columns])
        rights = sides.right.picked([(c.source, c.target) for c in self.right_columns])
        pairs = {(key.left, key.right): c for key, c in zip(self.keys, sides.keys, strict=True)}
        taken = {new.name: old.name for old, new in lefts}
        # A key that has one name on both sides is one column.
        rights = [(old, new) for old, new in rights if (taken.get(new.name), old.name) not in pairs]
        # A row from the right alone would otherwise lose its key.
        merged = {
            str(left): sql.SQL("coalesce({}, {})").format(*both)
            for (left, right), both in pairs.items()
            if self.kind is JoinKind.FULL and all(old.name != right for old, _ in rights)
        }
        cells: list[tuple[str, sql.Composable]] = [
            (new.name, merged.get(old.name, sql.Identifier("l", old.name))) for old, new in lefts
        ]
        remarks = []
        for old, new in [] if self.kind is JoinKind.ANTI else rights:
            name = checked_name(new.name + self.suffix) if new.name in taken else new.name
            cells.append((name, sql.Identifier("r", old.name)))
            if name != new.name:
                message = Message(
                    "Both tables have a column “%(name)s”. The right one is now “%(new)s”.",
                    name=new.name,
                    new=name,
                )
                remarks.append(Remark(Level.NOTE, message))
        check_distinct(name for name, _ in cells)
        return cells, remarks

    def _matches(self, context: StepContext, sides: _Sides) -> Guard:
        """Finds the rows with no match, and those with several."""
        names = {"left": context.name(self.left), "right": context.name(self.right)}
        left_alone = sides.unmatched(sides.left, sides.right)

        def judge(found: dict[str, Any], rows: int) -> Iterator[Remark]:
            total, lefts, rights = map(int, found.values())
            message = Message(
                "Rows with no match: %(lefts)s of “%(left)s”, %(rights)s of “%(right)s”.",
                lefts=lefts,
                rights=rights,
                **names,
            )
            if lefts and self.kind in (JoinKind.INNER, JoinKind.LEFT):
                yield Remark(Level.WARNING, message, sql.SQL("select * {}").format(left_alone))
            else:
                yield Remark(Level.NOTE, message)
            expected = total + {JoinKind.INNER: -lefts, JoinKind.FULL: rights}.get(self.kind, 0)
            if rows > expected and (level := self.on_multiplied.level):
                message = Message(
                    "The join multiplied rows: it gave %(rows)s instead of %(expected)s, since "
                    "rows of “%(left)s” match several rows of “%(right)s”. Sums will count those "
                    "more than once. Add a key, or remove the duplicates.",
                    rows=rows,
                    expected=expected,
                    **names,
                )
                yield Remark(level, message)

        query = sql.SQL(
            "select (select count(*) from {}) as total, (select count(*) {}) as left_alone, "
            "(select count(*) {}) as right_alone"
        ).format(sides.left.relation, left_alone, sides.unmatched(sides.right, sides.left))
        return Guard(query, judge)


def _aliased(context: StepContext, name: SourceTable, alias: str) -> RowSet:
    table = context.source(name)
    return RowSet(table.relation + sql.SQL(f" {alias}"), table.columns)
