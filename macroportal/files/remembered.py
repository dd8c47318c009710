"""What an import keeps of a file, so that the next one is read alike."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from macroportal.files import limits
from macroportal.files.options import DateOrder, DecimalMark, Encoding, ImportOptions
from macroportal.messages import LabelledEnum, translatable

# `any` is the type of a column that has only ever been empty.
ColumnType: TypeAlias = Literal[
    "text", "bigint", "numeric", "boolean", "date", "timestamp", "timestamptz", "time", "any"
]


class OnChange(LabelledEnum):
    FAIL = "fail", translatable("Fail")
    WARN = "warn", translatable("Import it with a warning")
    FAIL_IF_SIMILAR = "fail_if_similar", translatable("Fail, unless it is another file altogether")


class Remembered(BaseModel):
    """The columns of an earlier file, and how it was read."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    columns: dict[str, ColumnType] = Field(default={}, max_length=limits.MAX_COLUMNS)
    # These three serve only where the new file does not show its own.
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    encoding: Encoding = None
    # The other options that were set. Those that are set now come first.
    options: ImportOptions | None = None
    # What `options.sheet` was chosen among, and what `options.names` replaced.
    sheets: list[str] | None = None
    header: list[str] | None = None

    def without_options(self) -> "Remembered":
        """For a step, which holds its options itself."""
        return self.model_copy(update=dict.fromkeys(("options", "sheets", "header")))
