"""A file's cells, parsed once and kept on disk by column.

A chunk is one column's cells for a batch of rows, in UTF-8 and joined by NUL. Checking and
converting whole chunks with bytes methods is what keeps Python out of the per-cell work.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from typing import IO

_BATCH_CHARACTERS = 96 * 1024


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(cell: bytes) -> str:
    return cell.decode(errors="surrogateescape")


class Spool:
    def __init__(self, file: IO[bytes], checkpoint: Callable[[], object]) -> None:
        self._file = file
        self.checkpoint = checkpoint
        self._batches: list[tuple[Sequence[int], Sequence[int]]] = []
        self._pending: list[tuple[Sequence[int], list[str]]] = []
        self._pending_size = 0
        self.rows = 0
        self.filled: set[int] = set()  # The positions of the columns that hold something.

    def add(self, lines: Sequence[int], columns: Sequence[Sequence[str]]) -> None:
        joined = list(map("\0".join, columns))
        self._pending.append((lines, joined))
        self._pending_size += sum(map(len, joined)) + len(lines)
        if self._pending_size > _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        """Store the rows added so far as one batch."""
        self.checkpoint()
        if not self._pending:
            return
        width = max(len(joined) for _, joined in self._pending)
        padded = [j + ["\0" * (len(n) - 1)] * (width - len(j)) for n, j in self._pending]
        chunks = [encode("\0".join(parts)) for parts in zip(*padded, strict=True)]
        offsets = array("Q", accumulate(map(len, chunks), initial=self._file.seek(0, 2)))
        self._file.writelines(chunks)
        height = sum(len(lines) for lines, _ in self._pending)
        lines: Sequence[int] = range(self._pending[0][0][0], self._pending[-1][0][-1] + 1)
        if len(lines) != height:
            lines = array("I", chain.from_iterable(lines for lines, _ in self._pending))
        self._batches.append((lines, offsets))
        self.rows += height
        self.filled.update(n for n, chunk in enumerate(chunks) if chunk.strip(b"\0 "))
        self._pending, self._pending_size = [], 0

    @property
    def batch_count(self) -> int:
        return len(self._batches)

    def last_lines(self, count: int) -> list[int]:
        return [line for lines, _ in self._batches[-count:] for line in lines[-count:]][-count:]

    def last_cells(self, position: int, count: int) -> list[str]:
        chunks = self.chunks(position, first_batch=-count)
        ends = (cell for _, chunk in chunks for cell in chunk.rsplit(b"\0", count)[-count:])
        return list(map(decode, list(ends)[-count:]))

    def chunks(self, position: int, first_batch: int = 0) -> Iterator[tuple[Sequence[int], bytes]]:
        for lines, offsets in self._batches[first_batch:]:
            self.checkpoint()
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

    @property
    def is_blank(self) -> bool:
        return self.position not in self.spool.filled

    def sample(self) -> list[str]:
        """Cells that are not blank, trimmed, from all along the column."""
        chunks = islice(self.chunks(), 0, None, self.spool.batch_count // 20 + 1)
        cells = list(filter(str.strip, decode(b"\0".join(chunks)).split("\0")))
        return [cell.strip() for cell in cells[:: len(cells) // 100 + 1]]

    def first(self, test: Callable[[str], object]) -> tuple[int, str] | None:
        """The line and text of the first cell that is not blank and passes the test."""
        for lines, chunk in self.spool.chunks(self.position):
            cells = decode(chunk).split("\0")
            for cell in dict.fromkeys(cells):
                if cell.strip() and test(cell):
                    return lines[cells.index(cell)], cell
        return None
