"""A total row that no pivot has recorded, such as a file's. A sum would count its rows twice."""

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

from psycopg import sql

from macroportal.files.totals.candidates import LABEL


def total_row_label(
    sums: Iterable[tuple[sql.Composable, Decimal | None]],
    texts_where: Callable[[sql.Composable], Iterable[Sequence[str | None]]],
) -> str | None:
    """What the row is called, if one is called a total and holds half of each column's sum.

    `sums` pairs each column's cell with its sum. `texts_where` gives the texts of the rows that
    meet a condition. A blank cell, such as a total row's year, counts neither for nor against.
    """
    halves = [
        sql.SQL("2 * {}::text::numeric = {}").format(cell, total) for cell, total in sums if total
    ]
    if not halves:
        return None
    condition = sql.SQL("true = all(array_remove(array[{0}], null)) and coalesce({0})")
    rows = texts_where(condition.format(sql.SQL(", ").join(halves)))
    return next((text[:200] for row in rows for text in row if text and LABEL.search(text)), None)
