"""What a user can set on an import or an export."""

import codecs
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from macroportal.messages import translatable
from macroportal.warehouse.sql.values import ScalarType

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
DecimalMark: TypeAlias = Literal[".", ","]
ThousandsMark: TypeAlias = Literal["", ",", ".", " ", "'"]

_POINT, _COMMA, _SPACE = translatable("point"), translatable("comma"), translatable("space")
# The label of each value, by option.
OPTION_LABELS = {
    "delimiter": {
        ",": _COMMA,
        ";": translatable("semicolon"),
        "\t": translatable("tab"),
        " ": _SPACE,
    },
    "decimal": {".": _POINT, ",": _COMMA},
    "thousands": {
        "": translatable("none"),
        ".": _POINT,
        ",": _COMMA,
        " ": _SPACE,
        "'": translatable("apostrophe"),
    },
    "date_order": {
        "dmy": translatable("day first"),
        "mdy": translatable("month first"),
        "ymd": translatable("year first"),
    },
    "totals": {"skip": translatable("Skip them"), "keep": translatable("Keep them")},
    "quotes": {"enclose": translatable("Enclose cells"), "plain": translatable("Plain text")},
    "conventions": {"standard": translatable("Standard"), "french": translatable("French")},
}

# Python's codecs also include transformations, such as zlib and unicode_escape.
_CHARACTER_SETS = (
    *("utf-8", "utf-16", "utf-32", "ascii", "cp", "iso8859", "mac-", "koi8"),
    *("shift_jis", "euc", "gb", "big5"),
)


def _encoding(name: str) -> str:
    try:
        if (known := codecs.lookup(name).name).startswith(_CHARACTER_SETS):
            return known
    except LookupError:
        pass
    raise ValueError(translatable("Use an encoding such as utf-8, utf-16 or cp1252."))


def _delimiter(text: str) -> str:
    character = "\t" if text.lower() in ("tab", "\\t") else text
    if len(character) != 1 or character not in "\t ,;|:~^!#$%&*/":
        raise ValueError(translatable("Use one separator, such as a comma, a semicolon or tab."))
    return character


Encoding: TypeAlias = Annotated[
    Annotated[str, AfterValidator(_encoding)] | None,
    Field(
        title=translatable("Encoding"),
        description=translatable("For example utf-8, utf-16 or cp1252."),
    ),
]
Delimiter: TypeAlias = Annotated[
    Annotated[str, AfterValidator(_delimiter)] | None,
    Field(
        title=translatable("Separator"),
        description=translatable("The character between cells. Write tab for a tab."),
    ),
]


class ImportOptions(BaseModel):
    """How to read a file. What is left out is detected."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    sheet: str | None = Field(
        default=None,
        title=translatable("Sheet"),
        description=translatable("The name of the workbook's sheet to read."),
    )
    header_row: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        title=translatable("Header row"),
        description=translatable("The line that names the columns, counted from 1."),
    )
    delimiter: Delimiter = None
    encoding: Encoding = None
    decimal: DecimalMark | None = Field(
        default=None,
        title=translatable("Decimal mark"),
        description=translatable("The point in 12.5 or the comma in 12,5."),
    )
    thousands: ThousandsMark | None = Field(
        default=None,
        title=translatable("Thousands mark"),
        description=translatable("The character between groups of three digits."),
    )
    date_order: DateOrder | None = Field(
        default=None,
        title=translatable("Date order"),
        description=translatable("Day first (dmy), month first (mdy) or year first (ymd)."),
    )
    types: dict[str, ScalarType] | None = Field(
        default=None,
        title=translatable("Column types"),
        description=translatable("The type of a column, by its name."),
    )
    names: list[str] | None = Field(
        default=None,
        title=translatable("Column names"),
        description=translatable("Names to use instead of the header's, from left to right."),
    )
    missing: list[str] | None = Field(
        default=None,
        title=translatable("Missing values"),
        description=translatable("Texts that stand for an empty cell, such as N/A."),
    )
    no_header: bool | None = Field(
        default=None,
        title=translatable("No header"),
        description=translatable("The first row holds values, not column names."),
    )
    footer_rows: int | None = Field(
        default=None,
        ge=0,
        le=1_000,
        title=translatable("Footer rows"),
        description=translatable("How many rows to leave out at the end, such as totals."),
    )
    totals: Literal["skip", "keep"] | None = Field(
        default=None,
        title=translatable("Total rows"),
        description=translatable("What to do with totals and subtotals that add up other rows."),
    )
    quotes: Literal["enclose", "plain"] | None = Field(
        default=None,
        title=translatable("Quotes"),
        description=translatable("Whether double quotes enclose cells, or are part of the text."),
    )
    uneven_rows: bool | None = Field(
        default=None,
        title=translatable("Uneven rows"),
        description=translatable("Accept rows with more or fewer cells than the others."),
    )
    trim: bool | None = Field(
        default=None,
        title=translatable("Trim spaces"),
        description=translatable("Remove the spaces before and after each text."),
    )
    raw: bool | None = Field(
        default=None,
        title=translatable("Raw text"),
        description=translatable("Keep the apostrophe that protects a text such as '=A1."),
    )

    @model_validator(mode="after")
    def _marks_differ(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError(translatable("The decimal mark and the thousands mark must differ."))
        return self


class ExportOptions(BaseModel):
    """How to write a file."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    conventions: Literal["standard", "french"] = Field(
        default="standard",
        title=translatable("CSV conventions"),
        description=translatable("French has semicolons, decimal commas and day-first dates."),
    )
    delimiter: Delimiter = None
    encoding: Encoding = None
    raw: bool = Field(
        default=False,
        title=translatable("Raw text"),
        description=translatable("For programs: do not protect text that looks like a formula."),
    )
    sheet: str | None = None
    sheet_per: str | None = Field(
        default=None,
        title=translatable("One sheet per"),
        description=translatable("A column: each of its values gets a sheet of its own."),
    )
