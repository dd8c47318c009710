from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from psycopg import sql

from macroportal.messages import Invalid, LabelledEnum, Message, translatable
from macroportal.warehouse.sql.blanks import is_filled
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import NUMBERS
from macroportal.warehouse.tables.keys import row_spelled_out
from macroportal.warehouse.tables.row_sets import RowSet, comma
from macroportal.warehouse.tables.total_rows import refuse_losing_labels
from workflows.definition.bindings import SelectedColumn
from workflows.definition.context import StepContext
from workflows.definition.fields import Calculation, ColumnName, Model, SourceTable, Text, field
from workflows.definition.step import Group
from workflows.definition.table_step import Description, Guard, Level, QueryStep, Reaction, Remark
from workflows.steps.parts.columns import MAX_COLUMNS, check_distinct, named
from workflows.steps.parts.in_force import InForce
from workflows.steps.parts.sides import Sides


class JoinKind(LabelledEnum):
    INNER = "inner", translatable("Inner: rows that match")
    LEFT = "left", translatable("Left: all left rows")
    FULL = "full", translatable("Full: all rows of both")
    ANTI = "anti", translatable("Anti: left rows with no match")
    CROSS = "cross", translatable("Cross: every pair of rows")


class JoinKey(Model):
    left: ColumnName = field("Left column", of="left")
    right: ColumnName = field("Right column", of="right")


class AsOf(Model):
    left: ColumnName = field("Date of the left row", of="left")
    right: ColumnName = field("Date from which the right row applies", of="right")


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
    as_of: AsOf | None = field(
        "In force on a date",
        "Takes the right row with the latest date on or before the left row’s, such as the rate "
        "in force.",
        default=None,
    )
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
    on_unmatched: Reaction | None = field(
        "When a left row has no match",
        "Unless you choose, a join on a date fails, and a left or inner join warns.",
        default=None,
    )

    def check(self) -> None:
        if self.as_of and (self.expression or self.kind in (JoinKind.FULL, JoinKind.CROSS)):
            message = Message(
                "A join on a date is a left, inner or anti join, and takes no further condition. "
                "Filter the right table first."
            )
            raise Invalid([(("as_of",), message)])
        if self.kind is JoinKind.CROSS and (self.keys or self.expression):
            raise Invalid([(("keys",), Message("A cross join takes no key and no condition."))])
        if self.kind is not JoinKind.CROSS and not (self.keys or self.expression or self.as_of):
            raise Invalid([(("keys",), Message("Choose the columns that must be equal."))])
        if self.kind is JoinKind.ANTI and self.right_columns:
            raise Invalid([(("right_columns",), Message("An anti join keeps no right column."))])
        check_distinct(column.target for column in self.left_columns)
        check_distinct(column.target for column in self.right_columns)

    def describe(self, context: StepContext) -> Description:
        pairs = [(key.left, key.right) for key in self.keys]
        sides = Sides.of(context, self.left, self.right, pairs, null_matches=self.null_keys_match)
        if self.expression:
            sides = sides.also(sql.SQL("({})").format(context.render(self.expression)))
        guards = (
            [] if self.kind is JoinKind.CROSS or self.as_of else [self._matches(context, sides)]
        )
        if self.as_of:
            in_force = InForce.of(context.space, sides, self.as_of.left, self.as_of.right)
            sides = in_force.joined(context.name(self.right))
            guards = [self._dated(context, sides, in_force), *self._blanks(context, sides)]
        self._keep_labels(context, sides)
        cells, remarks = self._cells(sides)
        query = self._query(sides, comma(named(cell, new.name) for new, cell in cells))
        return Description(query, guards, remarks, labelling=[new for new, _ in cells])

    def _query(self, sides: Sides, cells: sql.Composable) -> sql.Composable:
        if self.kind is JoinKind.ANTI:
            return sql.SQL("select {}\n{}").format(cells, sides.unmatched(sides.left, sides.right))
        return sql.SQL("select {}\nfrom {}\n{} join {}{}").format(
            cells,
            sides.left.relation,
            sql.SQL(self.kind.value),
            sides.right.relation,
            sql.SQL("" if self.kind is JoinKind.CROSS else " on {}").format(sides.matching),
        )

    def _keep_labels(self, context: StepContext, sides: Sides) -> None:
        """Of the total rows that come through the join."""
        chosen = ("l", sides.left, self.left_columns), ("r", sides.right, self.right_columns)
        for alias, table, columns in chosen:
            if columns:
                rows = sql.SQL("({}) joined").format(self._query(sides, sql.SQL(f"{alias}.*")))
                kept = [table.column(column.source) for column in columns]
                refuse_losing_labels(context.space, RowSet(rows, table.columns), kept)

    def _cells(self, sides: Sides) -> tuple[list[tuple[Column, sql.Composable]], list[Remark]]:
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
        cells: list[tuple[Column, sql.Composable]] = []
        for old, new in lefts:
            # A left key tells the right table's totals apart as well as the right key does.
            equals = [sides.right.column(right) for left, right in pairs if left == old.name]
            marked = new if self.kind is JoinKind.ANTI else new.with_marks_of(equals)
            cells.append((marked, merged.get(old.name, sql.Identifier("l", old.name))))
        remarks = []
        for old, new in [] if self.kind is JoinKind.ANTI else rights:
            name = checked_name(new.name + self.suffix) if new.name in taken else new.name
            cells.append((replace(new, name=name), sql.Identifier("r", old.name)))
            if name != new.name:
                message = Message(
                    "Both tables have a column “%(name)s”. The right one is now “%(new)s”.",
                    name=new.name,
                    new=name,
                )
                remarks.append(Remark(Level.NOTE, message))
        check_distinct(new.name for new, _ in cells)
        return cells, remarks

    @property
    def _unmatched_level(self) -> Level | None:
        if self.on_unmatched:
            return self.on_unmatched.level
        if self.kind in (JoinKind.INNER, JoinKind.LEFT):
            return Level.FAILURE if self.as_of else Level.WARNING
        return None

    def _about_unmatched(self, sides: Sides, message: Message, count: int) -> Remark:
        if not count or not self._unmatched_level:
            return Remark(Level.NOTE, message)
        rows = sql.SQL("select * {}").format(sides.unmatched(sides.left, sides.right))
        return Remark(self._unmatched_level, message, rows)

    def _dated(self, context: StepContext, sides: Sides, in_force: InForce) -> Guard:
        def judge(found: dict[str, Any], _: int) -> Iterator[Remark]:
            message = Message(
                "Rows of “%(left)s” for which no row of “%(right)s” is in force: %(count)s, such "
                "as (%(example)s).",
                left=context.name(self.left),
                right=context.name(self.right),
                **found,
            )
            yield self._about_unmatched(sides, message, int(found["count"]))

        return Guard(in_force.uncovered, judge)

    def _blanks(self, context: StepContext, sides: Sides) -> Iterator[Guard]:
        """A row in force that lacks its figure, such as the rate, is as bad as none."""
        assert self.as_of
        found_by = {self.as_of.right, *(key.right for key in self.keys)}
        rights = sides.right.picked([(c.source, c.target) for c in self.right_columns])
        taken = [old for old, _ in rights if old.name not in found_by]
        level = self._unmatched_level
        if not taken or not level or self.kind is JoinKind.ANTI:
            return
        # A column of rates that a file left empty was imported as text.
        figures = [column for column in taken if column.base_type in NUMBERS] or taken
        is_blank = sql.SQL(" or " if figures[0].base_type in NUMBERS else " and ").join(
            sql.SQL("({}) is not true").format(is_filled(sql.Identifier("r", column.name)))
            for column in figures
        )
        rows = sql.SQL(
            "from {0} join {1} on {2} where ({3}) and exists (select from {4} r where {3})"
        ).format(
            sides.left.relation,
            sides.right.relation,
            sides.matching,
            is_blank,
            context.source(self.right).relation,
        )

        def judge(found: dict[str, Any], _: int) -> Iterator[Remark]:
            message = Message(
                "Rows of “%(left)s” whose row in force in “%(right)s” has a blank: %(count)s, such "
                "as (%(example)s). Fill it in, or leave that column out of the right columns.",
                left=context.name(self.left),
                right=context.name(self.right),
                **found,
            )
            yield Remark(level, message, sql.SQL("select l.* {}").format(rows))

        shown = [column for column in sides.right.columns if column.name in found_by] + figures
        query = sql.SQL("select count(*), min({}) as example {} having count(*) > 0")
        yield Guard(query.format(row_spelled_out(shown, "r"), rows), judge)

    def _matches(self, context: StepContext, sides: Sides) -> Guard:
        """Finds the rows with no match, and those with several."""
        names = {"left": context.name(self.left), "right": context.name(self.right)}

        def judge(found: dict[str, Any], rows: int) -> Iterator[Remark]:
            total, lefts, rights = map(int, found.values())
            message = Message(
                "Rows with no match: %(lefts)s of “%(left)s”, %(rights)s of “%(right)s”.",
                lefts=lefts,
                rights=rights,
                **names,
            )
            yield self._about_unmatched(sides, message, lefts)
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

        if not self.expression and self.kind is not JoinKind.ANTI:
            return Guard(
                sides.counts(groups_left=not context.space.is_large(names["right"])), judge
            )
        query = sql.SQL(
            "select (select count(*) from {}) as total, (select count(*) {}) as left_alone, "
            "(select count(*) {}) as right_alone"
        ).format(
            sides.left.relation,
            sides.unmatched(sides.left, sides.right),
            sides.unmatched(sides.right, sides.left),
        )
        return Guard(query, judge)
