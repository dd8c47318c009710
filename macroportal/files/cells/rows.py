"""What the CSV and workbook readers return: rows of text with their line numbers."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeAlias

from macroportal.files.options import ImportOptions
from macroportal.files.remembered import Remembered
from macroportal.messages import Message

# The prefix of a workbook's number cell, whose decimal mark is always a point. It is stored as the
# byte FF, which no UTF-8 text contains.
NUMBER_CELL = "\udcff"

Row: TypeAlias = list[str]
Batch: TypeAlias = tuple[Sequence[int], list[Row]]
Batches: TypeAlias = Iterator[Batch]


@dataclass
class Findings:
    """What has been learnt about a file so far. A preview shows it even when reading fails."""

    settings: ImportOptions
    remembered: Remembered = field(default_factory=Remembered)
    sheets: list[str] = field(default_factory=list)
    text_columns: set[str] = field(default_factory=set)
    # The lines on which a workbook has a formula that sums its own column.
    sum_lines: set[int] = field(default_factory=set)
    # The header's index in the first batch, if the reader has chosen it, and then its cells.
    header: int | None = None
    labels: Row = field(default_factory=list)
    # The lines of the latest rows that have fewer cells than the table.
    short_lines: deque[int] = field(default_factory=lambda: deque(maxlen=100))
    # The rows that `footer_rows` left out, by line.
    footer: dict[int, Row] = field(default_factory=dict)
    # The decimal mark and the date order, if the file has shown them or the user has set them.
    conventions: dict[str, str] = field(default_factory=dict)
    notes: list[Message] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    problems: list[Message] = field(default_factory=list)

    def set_detected(self, **settings: object) -> None:
        """Record detected settings, where the user has set none."""
        unset = {k: v for k, v in settings.items() if getattr(self.settings, k) is None}
        self.settings = self.settings.model_copy(update=unset)


def is_empty(row: Row) -> bool:
    return not "".join(row).strip()


def duration(length: timedelta) -> str:
    minutes, rest = divmod(abs(length), timedelta(minutes=1))
    sign = "-" if length < timedelta(0) else ""
    return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{str(rest)[5:]}"


def shown(text: str) -> str:
    """A cell as a message quotes it."""
    text = text.replace(NUMBER_CELL, "")
    return text if len(text) <= 80 else text[:80] + "…"
