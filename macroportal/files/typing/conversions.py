"""How a column's cells become values that PostgreSQL reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from macroportal.files.cells.kinds import CellKind, kind_of
from macroportal.files.cells.rows import shown
from macroportal.files.cells.spool import Cells, decode, encode
from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import ScalarType

# The SQL type that holds every value of a narrower one.
WIDER = {"bigint": "numeric", "date": "timestamp"}


@dataclass(frozen=True)
class Conversion:
    type: ScalarType
    sql_type: str
    convert: Callable[[bytes], bytes]  # From a chunk to a chunk, in which empty means NULL.


def cell_by_cell(read: Callable[[str], str | None]) -> Callable[[bytes], bytes]:
    """Convert each distinct cell once. Every cell must have passed `require` first."""

    @lru_cache(maxsize=4_096)
    def converted(cell: bytes) -> bytes:
        if not (text := decode(cell)).strip():
            return b""
        if (value := read(text)) is None:
            raise ValueError(f"Unchecked cell: {text!r}")
        return encode(value)

    return lambda chunk: b"\0".join(map(converted, chunk.split(b"\0")))


def require(cells: Cells, read: Callable[[str], object], expected: Message) -> None:
    """Report the first cell that cannot be read."""
    if bad := cells.first(lambda text: read(text) is None):
        line, value = bad
        raise Problem(
            "Line %(line)s, column “%(column)s”: “%(value)s” is not %(expected)s. %(advice)s",
            line=line,
            column=cells.name,
            value=shown(value),
            expected=expected,
            advice=_advice(value, line == cells.spool.last_lines(1)[0]),
        )


def _advice(value: str, last: bool) -> Message:
    # Some programs write 00000000 or 00.00.0000 for no date.
    if kind_of(value) == CellKind.PLACEHOLDER or not value.strip("0-./ "):
        return Message(
            "Correct it, list it as a missing value (missing), "
            "or set the column's type to string (types)."
        )
    if last and kind_of(value) == CellKind.TEXT:
        return Message(
            "Correct it, or set the column's type to string (types). If every file ends with a row "
            "like this one, leave it out (footer_rows)."
        )
    return Message("Correct it, or set the column's type to string (types).")
