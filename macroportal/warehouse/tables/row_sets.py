"""A set of rows on its way to a table, and how such sets are stacked by column name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from psycopg import sql

from macroportal.messages import Problem
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.sql.values import ScalarType, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import FITTING, cast, spoken, widest
from macroportal.warehouse.tables.workspace import Workspace

ORDER = sql.Identifier("macroportal order")


@dataclass(frozen=True)
class RowSet:
    # What can follow FROM.
    relation: sql.Composable
    columns: tuple[Column, ...]
    # The schema and name of a table that holds just these rows, and may be moved, not copied.
    movable: tuple[str, str] | None = None
    # Whether the relation also has the column ORDER, to sort by.
    ordered: bool = False

    @classmethod
    def of_table(cls, space: Workspace, name: str) -> "RowSet":
        return cls(space.table(name), tuple(space.columns(name)))

    @classmethod
    def of_values(cls, values: Mapping[str, Value], types: Mapping[str, str]) -> "RowSet":
        """One row. `types` gives a column's type where it is not that of its value."""
        columns = [_column(name, types.get(name, v.column_type)) for name, v in values.items()]
        return _selected(zip(columns, (v.literal for v in values.values()), strict=True), None)

    def picked(self, names: Sequence[tuple[str, str]]) -> list[tuple[Column, Column]]:
        """Pairs of a column here and the column that it becomes, from pairs of their names."""
        pairs = []
        for source, target in names:
            column = self.column(source)
            pairs.append((column, replace(column, name=checked_name(target))))
        return pairs or [(column, column) for column in self.columns]

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        raise Problem(
            "There is no column “%(name)s”. The columns are: %(columns)s.",
            name=name,
            columns=", ".join(column.name for column in self.columns),
        )

    def has_rows(self, space: Workspace, test: sql.Composable | None = None) -> bool:
        query = sql.SQL("select from {} where {} limit 1")
        return space.count(query.format(self.relation, test or sql.SQL("true"))) > 0

    def has_values(self, space: Workspace, column: Column) -> bool:
        return self.has_rows(space, sql.SQL("{} is not null").format(column.identifier))

    def conformed(self, declared: Mapping[str, ScalarType | None]) -> "RowSet":
        wanted = conform(self.columns, declared)
        if wanted == list(self.columns):
            return self
        pairs = zip(self.columns, wanted, strict=True)
        return _selected(((new, cast(old, new)) for old, new in pairs), self.relation)

    def tagged(self, space: Workspace, tags: Mapping[str, Value]) -> "RowSet":
        """With a column for each tag. A column that is there already must agree with its tag."""
        own = {column.name for column in self.columns}
        for name in own & tags.keys():
            differing = sql.SQL("select from {} where {} is distinct from {} limit 1").format(
                self.relation, sql.Identifier(name), tags[name].as_cell.text
            )
            if space.count(differing):
                raise Problem(
                    "The result has its own column “%(name)s”, with values other than the tag's "
                    "“%(value)s”. Rename that column or remove the tag.",
                    name=name,
                    value=tags[name].label,
                )
        added = [
            (_column(name, value.column_type), value.as_cell.literal)
            for name, value in tags.items()
            if name not in own
        ]
        kept = [(column, column.identifier) for column in self.columns]
        return _selected([*kept, *added], self.relation) if added else self


def conform(columns: Sequence[Column], declared: Mapping[str, ScalarType | None]) -> list[Column]:
    """Check columns against a port's. Those declared decimal become so, to divide as decimals."""
    present = {column.name: column for column in columns}
    for name, wanted in declared.items():
        if name not in present:
            raise Problem(
                "The declared column “%(name)s” is missing. The columns are: %(columns)s.",
                name=name,
                columns=", ".join(present),
            )
        if wanted and present[name].base_type not in FITTING[wanted]:
            raise Problem(
                "The column “%(name)s” is declared as %(wanted)s, but holds %(found)s.",
                name=name,
                wanted=wanted.spoken,
                found=spoken(present[name]),
            )
        if wanted is ScalarType.DECIMAL and present[name].base_type != "numeric":
            present[name] = replace(present[name], type="numeric", base_type="numeric")
    return list(present.values())


def common_columns(space: Workspace, row_sets: Sequence[RowSet]) -> list[Column]:
    """The columns of all row sets by name, each with a type that loses nothing."""
    found: dict[str, list[tuple[Column, RowSet]]] = {}
    for row_set in row_sets:
        for column in row_set.columns:
            found.setdefault(column.name, []).append((column, row_set))
    return [_common(space, sources) for sources in found.values()]


def stacked(row_sets: Sequence[RowSet], columns: Sequence[Column]) -> sql.Composable:
    """The query for the rows of all sets with these columns, NULL where a set lacks one."""
    ordered = all(row_set.ordered for row_set in row_sets)
    selects = []
    for row_set in row_sets:
        cells = _stacked_cells(row_set.columns, tuple(columns), ordered)
        selects.append(sql.SQL(f"select {cells} from ") + row_set.relation)
    union = sql.SQL(" union all ").join(selects)
    if not ordered:
        return union
    names = comma(column.identifier for column in columns)
    return sql.SQL("select {} from ({}) stacked order by {}").format(names, union, ORDER)


@lru_cache(maxsize=64)
def _stacked_cells(present: tuple[Column, ...], wanted: tuple[Column, ...], ordered: bool) -> str:
    own = {column.name: column for column in present}
    cells: list[sql.Composable] = [ORDER] if ordered else []
    for column in wanted:
        null = sql.SQL(f"null::{column.type}")
        cell = cast(own[column.name], column) if column.name in own else null
        cells.append(sql.SQL("{} as {}").format(cell, column.identifier))
    return comma(cells).as_string()


def comma(items: Iterable[sql.Composable]) -> sql.Composed:
    return sql.SQL(", ").join(items)


def _common(space: Workspace, sources: list[tuple[Column, RowSet]]) -> Column:
    given = [column for column, _ in sources]
    if len({column.type for column, _ in sources}) > 1:
        # `select null as x` makes a text column, which has no value to disagree with.
        typed = [(c, p) for c, p in sources if c.type != "text" or p.has_values(space, c)]
        sources = typed or sources
    result = sources[0][0]
    for column, _ in sources[1:]:
        wider = widest(result, column)
        if wider is None:
            raise Problem(
                "The column “%(name)s” is %(first)s on one side and %(second)s on the other, and "
                "no type holds both. Give both sides one type, with a formula such as “as text” or "
                "“as a number”.",
                name=column.name,
                first=spoken(result),
                second=spoken(column),
            )
        result = wider
    return result.with_marks_of(given)


def _column(name: str, type_name: str) -> Column:
    return Column(checked_name(name), type_name, type_name)


def _selected(
    cells: Iterable[tuple[Column, sql.Composable]], source: sql.Composable | None
) -> RowSet:
    pairs = list(cells)
    listed = comma(
        sql.SQL("({})::{} as {}").format(cell, sql.SQL(column.type), column.identifier)
        for column, cell in pairs
    )
    origin = sql.SQL(" from {}").format(source) if source else sql.SQL("")
    relation = sql.SQL("(select {}{}) row_set").format(listed, origin)
    return RowSet(relation, tuple(column for column, _ in pairs))
