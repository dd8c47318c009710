"""How a column's cells become values that PostgreSQL reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from macroportal.files.options import ScalarType
from macroportal.files.rows import shown
from macroportal.files.spool import Cells, decode, encode
from macroportal.messages import Message, Problem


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
        raise Problem(
            "Line %(line)s, column “%(column)s”: “%(value)s” is not %(expected)s. Correct it, "
            "list it as a missing value (missing), or set the column's type to string (types).",
            line=bad[0],
            column=cells.name,
            value=shown(bad[1]),
            expected=expected,
        )
