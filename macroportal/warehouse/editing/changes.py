"""Changes to some rows of a table, checked against the rows as they are now."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

from macroportal.messages import Conflict, FieldPath, Invalid, Message, Problem
from macroportal.warehouse.editing.history import CellTexts, Kind
from macroportal.warehouse.editing.stored_rows import StoredRow, StoredRows, most_rows, too_large
from macroportal.warehouse.editing.values import checked_text
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.column_types import read_as

# By column. None is NULL.
Values: TypeAlias = Mapping[str, str | None]
# Rewrites the text of a value of some type in standard notation.
Reader: TypeAlias = Callable[[str, str], str]

MAX_ERRORS = 200


@dataclass(frozen=True)
class Change:
    # A `StoredRow`'s id, or values that only that row has. With neither, a row is added.
    row: str | Values | None = None
    values: Values = field(default_factory=dict)
    delete: bool = False


@dataclass(frozen=True)
class RowEdit:
    kind: Kind
    row: StoredRow | None
    values: Values

    def cells(self, columns: Sequence[Column]) -> list[CellTexts]:
        before = self.row.texts if self.row else [None] * len(columns)
        is_gone = self.kind is Kind.DELETED
        return [
            CellTexts(c.name, c.base_type, old, None if is_gone else self.values.get(c.name, old))
            for c, old in zip(columns, before, strict=True)
        ]


class Outdated(Conflict):
    """Some changes are for rows that are no longer as they were read."""

    # Their places in the list of changes.
    changes: Sequence[int] = ()


def _keep_total_label(column: Column, after: str | None) -> None:
    if after not in column.total_labels:
        raise Problem(
            "This label keeps the total row out of sums. Change it in the Pivot step, or with an "
            "Update rows step."
        )


def row_edits(stored: StoredRows, changes: Sequence[Change], read: Reader) -> list[RowEdit]:
    """Without those that change nothing. Each bad value is reported, at its change and column."""
    table, edits, outdated, taken = stored.table, [], [], set[str]()
    errors: list[tuple[FieldPath, Message]] = []

    @contextmanager
    def blamed(*path: str | int) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            errors.append((("changes", *path), problem.message))

    def checked(index: int, part: str, values: Values) -> Values:
        texts: dict[str, str | None] = {}
        for name, text in values.items():
            with blamed(index, part, name):
                column = table.column(name)
                kind = read_as(column.base_type)
                texts[name] = None if text is None else checked_text(column, read(kind, text))
        return texts

    for index, change in enumerate(changes):
        values, wanted = checked(index, "set", change.values), change.row
        if wanted is None:
            edits.append(RowEdit(Kind.ADDED, None, values))
            continue
        with blamed(index, "where"):
            if isinstance(wanted, str):
                row = stored.by_id.get(wanted)
            else:
                row = stored.having(checked(index, "where", wanted))
            if row is None:
                outdated.append(index)
            elif row.id in taken:
                raise Problem("An earlier change is for the same row. Make them one.")
            else:
                taken.add(row.id)
                edits.append(RowEdit(Kind.DELETED if change.delete else Kind.CHANGED, row, values))
                for column, before in zip(table.columns, row.texts, strict=True):
                    if before in column.total_labels:
                        with blamed(index, "set", column.name):
                            _keep_total_label(column, values.get(column.name, before))
    if errors:
        raise Invalid(errors[:MAX_ERRORS])
    if outdated:
        refusal = Outdated(
            "Nothing was saved, because someone or a run has changed or deleted rows since you "
            "read them. Changes that find no row: %(count)s.",
            count=len(outdated),
        )
        refusal.changes = outdated
        raise refusal
    kinds = [edit.kind for edit in edits]
    if len(stored.rows) + kinds.count(Kind.ADDED) - kinds.count(Kind.DELETED) > most_rows(table):
        raise too_large(table)
    return [
        edit
        for edit in edits
        if edit.kind is not Kind.CHANGED
        or any(cell.before != cell.after for cell in edit.cells(table.columns))
    ]
