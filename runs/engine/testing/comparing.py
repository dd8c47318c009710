"""Whether an output is what a test expects."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import TypeAlias

from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import UNTYPED, Value
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.cell_types import CellType
from macroportal.warehouse.tables.column_types import spoken
from runs.engine.testing.outcomes import Difference, DifferingRows, Outcome, Row
from runs.engine.testing.tables import Table
from workflows.definition.macro_tests import PortData, value_type
from workflows.definition.ports import Port

MOST_SHOWN = 20
SHOWN_CHARACTERS = 300
_INTEGERS = {CellType.INTEGER, CellType.SMALL_INTEGER}
# As the API writes a decimal. `007` is a code, and no way to write 7.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?|NaN|-?Infinity", re.ASCII)

# A row's cells as they are compared, and as they are shown.
Keyed: TypeAlias = tuple[tuple[Hashable, ...], Row]


@dataclass(frozen=True)
class Comparison:
    """Adds what differs to the outcome."""

    outcome: Outcome
    # That of a time that is written with none.
    zone: tzinfo

    def value(self, port: Port, expected: Value, given: Value) -> None:
        kind = value_type(port)
        if self._key(kind, kind.standard(expected.text)) != self._key(kind, given.text):
            raise Problem(
                "It gave %(given)s, and the test expects %(expected)s.",
                given=_quoted(given.text),
                expected=_quoted(expected.text),
            )

    def table(self, port: Port, expected: PortData, given: Table) -> None:
        types = expected.types_for(port)
        # `rows: []` alone says nothing of the columns, and an output that was not made has none.
        if types and (given.columns or expected.rows):
            _check_names(list(types), given.columns)
        if given.rows is None:
            raise Problem(
                "It gave %(given)s rows, which hold more than a test can expect.", given=given.count
            )
        columns = [_expected(c, types.get(c.name), expected.cells(c.name)) for c in given.columns]
        wanted = [[cells[n] for cells in columns] for n in range(len(expected.rows or ()))]
        kinds = [CellType.of(column.base_type) for column in given.columns]
        missing, unexpected = _unmatched(self._keyed(kinds, wanted), self._keyed(kinds, given.rows))
        if missing or unexpected:
            self.outcome.tables.append(
                DifferingRows(
                    port.name,
                    [column.name for column in given.columns],
                    [column.base_type for column in given.columns],
                    len(missing),
                    len(unexpected),
                    _paired(missing, unexpected),
                )
            )
            raise Problem(
                "The rows differ. Expected and missing: %(missing)s. Given and not expected: "
                "%(unexpected)s.",
                missing=len(missing),
                unexpected=len(unexpected),
            )

    def _keyed(self, kinds: list[CellType | None], rows: Sequence[Row]) -> list[Keyed]:
        return [(tuple(map(self._key, kinds, row)), row) for row in rows]

    def _key(self, kind: CellType | None, text: str | None) -> Hashable:
        """30.5 is 30.50, and a moment is the same in every zone. All else goes by its text."""
        if text is None or kind is None:
            return text
        if kind.is_number:
            return Decimal(text) if text != "NaN" else text
        if kind in (CellType.TIMESTAMP, CellType.TIMESTAMPTZ):
            with suppress(ValueError, OverflowError):
                moment = datetime.fromisoformat(text)
                if kind is CellType.TIMESTAMP:
                    return moment
                return moment.replace(tzinfo=moment.tzinfo or self.zone).astimezone(UTC)
        return text


def _check_names(expected: list[str], given: Sequence[Column]) -> None:
    names = [column.name for column in given]
    if set(names) != set(expected):
        raise Problem(
            "It gave the columns (%(given)s), and the test expects (%(expected)s).",
            given=", ".join(names),
            expected=", ".join(expected),
        )


def _expected(column: Column, wanted: CellType | None, cells: list[Value]) -> Row:
    """The cells of one column in standard notation, if they can be of the type that it has."""
    kind = CellType.of(column.base_type)
    if wanted and wanted is not kind and {wanted, kind} != _INTEGERS:
        raise Problem(
            "The column “%(name)s” holds %(found)s, and the test expects %(wanted)s.",
            name=column.name,
            found=Message(kind.label) if kind else spoken(column),
            wanted=Message(wanted.label),
        )
    if wanted:
        return [wanted.standard(cell.text) for cell in cells]
    try:
        return [None if cell.text is None else _as(kind, cell) for cell in cells]
    except Problem as problem:
        raise Problem(
            "The column “%(name)s” holds %(found)s. %(reason)s",
            name=column.name,
            found=spoken(column),
            reason=problem.message,
        ) from None


def _as(kind: CellType | None, cell: Value) -> str | None:
    """A cell whose column has no type in the test. Text may stand for a value of any type."""
    own = CellType.of(cell.column_type)
    assert own
    assert cell.text is not None
    is_text = cell.type == UNTYPED
    if kind and kind.is_number:
        if own.is_number or (is_text and _PLAIN_NUMBER.fullmatch(cell.text)):
            return cell.text
    elif is_text or own is (kind or CellType.STRING):
        return (kind or CellType.STRING).standard(cell.text)
    raise Problem(
        "The test expects “%(value)s” there, whose type is %(type)s.",
        type=Message((CellType.INTEGER if own in _INTEGERS else own).label),
        value=cell.text[:SHOWN_CHARACTERS],
    )


def _unmatched(expected: list[Keyed], given: list[Keyed]) -> tuple[list[Keyed], list[Keyed]]:
    """Each row matches one other, so a row that is given twice must be expected twice."""
    waiting = defaultdict(list)
    for row in expected:
        waiting[row[0]].append(row)
    unexpected = [row for row in given if not (waiting[row[0]] and waiting[row[0]].pop())]
    return [row for rows in waiting.values() for row in rows], unexpected


def _paired(missing: list[Keyed], unexpected: list[Keyed]) -> list[Difference]:
    """The first of them. A missing row goes beside one that shares half its cells or more."""
    found, others = [], list(unexpected)
    for key, row in missing[:MOST_SHOWN]:
        apart = [[n for n, cell in enumerate(key) if cell != other[n]] for other, _ in others]
        cells = min(apart, key=len, default=None)
        if cells and (2 * len(cells) <= len(key) or len(missing) == len(unexpected) == 1):
            found.append(Difference(_cut(row), _cut(others.pop(apart.index(cells))[1]), cells))
        else:
            found.append(Difference(_cut(row), None))
    room = MOST_SHOWN - (len(unexpected) - len(others))
    return found + [Difference(None, _cut(row)) for _, row in others[:room]]


def _cut(row: Row) -> Row:
    return [c[:SHOWN_CHARACTERS] + "…" if c and len(c) > SHOWN_CHARACTERS else c for c in row]


def _quoted(text: str | None) -> Message | str:
    return "NULL" if text is None else Message("“%(name)s”", name=text[:SHOWN_CHARACTERS])
