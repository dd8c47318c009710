"""A file's cells, parsed once and kept on disk by column.

A chunk is one column's cells for a batch of rows, in UTF-8 and joined by NUL. Checking and
converting whole chunks with bytes methods is what keeps Python out of the per-cell work.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import IO


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(cell: bytes) -> str:
    return cell.decode(errors="surrogateescape")


class Spool:
    def __init__(self, file: IO[bytes], checkpoint: Callable[[], object]) -> None:
        self._file = file
        self._checkpoint = checkpoint
        self._batches: list[tuple[Sequence[int], Sequence[int]]] = []
        self.rows = 0
        self.filled: set[int] = set()  # The positions of the columns that hold something.

    def add(self, lines: Sequence[int], columns: Sequence[Sequence[str]]) -> None:
        self._checkpoint()
        chunks = [encode("\0".join(cells)) for cells in columns]
        offsets = array("Q", accumulate(map(len, chunks), initial=self._file.seek(0, 2)))
        self._file.writelines(chunks)
        self._batches.append((lines if isinstance(lines, range) else array("L", lines), offsets))
        self.rows += len(lines)
        self.filled.update(n for n, chunk in enumerate(chunks) if chunk.strip(b"\0 "))

    def chunks(self, position: int) -> Iterator[tuple[Sequence[int], bytes]]:
        for lines, offsets in self._batches:
            self._checkpoint()
            if position + 1 < len(offsets):
                self._file.seek(offsets[position])
                yield lines, self._file.read(offsets[position + 1] - offsets[position])
            else:
                yield lines, b"\0" * (len(lines) - 1)


@dataclass(frozen=True)
class Cells:
    """One column of a spool."""

    name: str
    spool: Spool
    position: int

    def chunks(self) -> Iterator[bytes]:
        return (chunk for _, chunk in self.spool.chunks(self.position))

    def first(self, test: Callable[[str], object]) -> tuple[int, str] | None:
        """The line and text of the first cell that is not blank and passes the test."""
        for lines, chunk in self.spool.chunks(self.position):
            cells = decode(chunk).split("\0")
            for cell in dict.fromkeys(cells):
                if cell.strip() and test(cell):
                    return lines[cells.index(cell)], cell
        return None
