import re
from collections import Counter
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Annotated, Literal

import pydantic

from macroportal.files import limits
from macroportal.files.wording import naming
from macroportal.files.writing.pack_sheets import PackSheet, naming_sheet
from macroportal.files.writing.pack_writer import write_pack
from macroportal.files.writing.rows import Rows
from macroportal.files.writing.templates import filling
from macroportal.messages import Invalid, Message, Problem, translatable
from macroportal.warehouse.sql.values import INTEGER_TYPES
from macroportal.warehouse.tables.column_types import NUMBERS
from macroportal.warehouse.tables.plain_copies import COPY_ORDER, plain_copy
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.total_rows import refuse_counting_twice
from workflows.definition.bindings import SelectedColumn
from workflows.definition.context import StepContext
from workflows.definition.fields import (
    ColumnName,
    DocumentPath,
    Model,
    SourceTable,
    TargetDocument,
    Template,
    Text,
    field,
)
from workflows.definition.sorting import SortKey, sort_field
from workflows.definition.step import Group, Step
from workflows.steps.parts.columns import MAX_COLUMNS, check_distinct, chosen, columns_field

# Quoted text, an escaped character, a colour or a condition, and the codes themselves.
_FORMAT_PART = (
    r"""(?:"[^"]*"|[\\_*].|\[[^][]+\]|general|am/pm|a/p|e[-+]|[dmyhs]|[^\w"\\*\[\];]|\d)*"""
)
_DECIMALS = set(NUMBERS) - set(INTEGER_TYPES)
_NUMBER_FORMAT = re.compile(rf"{_FORMAT_PART}+(?:;{_FORMAT_PART}+){{0,3}}", re.IGNORECASE)


class NumberFormat(Text):
    min_length = 1
    max_length = 255

    def check(self) -> None:
        # Excel refuses to open a workbook with a format that it cannot read.
        if not _NUMBER_FORMAT.fullmatch(self) or re.search(r"[\x00-\x1f\ufffe\uffff]", self):
            raise Problem(
                "Write a format as an English Excel does, such as #,##0.00 or dd/mm/yyyy, with "
                "any words in double quotes."
            )


class CellAddress(Text):
    def check(self) -> None:
        if not re.fullmatch(r"[A-Z]{1,2}[1-9][0-9]{0,3}", self):
            raise Problem("Write a cell like B4.")


class SheetName(Template):
    min_length = 1


class Sheet(Model):
    name: SheetName = field("Sheet")
    source: SourceTable = field("Source table")
    title: Template | None = field("Title", "Such as Results for {month:%Y-%m}.", default=None)
    totals: list[ColumnName] = field(
        "Totals", "The columns to add up in a last row.", default=[], max_length=500, of="source"
    )
    formats: dict[ColumnName, NumberFormat] = field(
        "Number formats",
        "A column, and a format such as #,##0.00 or dd/mm/yyyy.",
        default={},
        max_length=MAX_COLUMNS,
        of="source",
    )
    decimal_format: NumberFormat | None = field(
        "Format of other decimals",
        "For each column of decimals that has no format above, such as those of a pivot.",
        default=None,
    )
    sort: list[SortKey] = sort_field("source")
    columns: list[SelectedColumn] = columns_field("source")
    widths: dict[ColumnName, Annotated[int, pydantic.Field(ge=1, le=255)]] = field(
        "Widths",
        "A column, and its width in characters. The others fit their content.",
        default={},
        max_length=MAX_COLUMNS,
        of="source",
    )
    freeze: bool = field("Freeze the header", default=True)
    start: CellAddress | None = field(
        "First heading’s cell",
        "Such as B4, for a template whose headings are not the columns’ names.",
        default=None,
    )

    def check(self) -> None:
        check_distinct(column.target for column in self.columns)

    def rows(self, context: StepContext) -> RowSet:
        return chosen(context.source(self.source), self.columns, self.sort)

    def to_write(self, context: StepContext, copies: ExitStack) -> PackSheet:
        with naming_sheet(name := context.fill(self.name)):
            rows = self.rows(context)
            renamed = {str(column.source): str(column.target) for column in self.columns}
            renamed |= {column.name: column.name for column in rows.columns}

            def shown(column: str) -> str:
                """A column may be given under its old name or its new one."""
                return rows.column(renamed.get(column, column)).name

            source = context.source(self.source)
            for old, new in source.picked([(c.source, c.target) for c in self.columns]):
                if old.base_type in NUMBERS and new.name in map(shown, self.totals):
                    refuse_counting_twice(context.space, source, old.identifier)
            decimals = (c.name for c in rows.columns if c.base_type in _DECIMALS)
            usual = dict.fromkeys(decimals, str(self.decimal_format)) if self.decimal_format else {}
            return PackSheet(
                name,
                Rows(copies.enter_context(plain_copy(context.space, rows)), order=COPY_ORDER),
                context.fill(self.title) if self.title else "",
                usual | {shown(column): str(text) for column, text in self.formats.items()},
                {shown(column): width for column, width in self.widths.items()},
                [*map(shown, self.totals)],
                self.freeze,
                self.start,
            )


class ExportWorkbook(Step):
    label = translatable("Export workbook")
    help = translatable("Writes several tables to one formatted workbook, or into a template.")
    group = Group.FILES
    example = {
        "path": "reports/pack.xlsx",
        "sheets": [{"name": "Sales", "source": "sales", "totals": ["amount"]}],
    }

    type: Literal["export_workbook"] = "export_workbook"
    path: TargetDocument = field(
        "Document", "Such as reports/{month:%Y%m}.xlsx. It is made, or replaced whole."
    )
    template: DocumentPath | None = field(
        "Template",
        "A workbook whose sheets of the same names are filled. Its styles and formulas stay.",
        default=None,
    )
    sheets: list[Sheet] = field("Sheets", min_length=1, max_length=limits.MAX_SHEETS)

    def check(self) -> None:
        _check_names([sheet.name for sheet in self.sheets])
        if not self.path.endswith("}"):
            _check_ending(self.path)
        for index, sheet in enumerate(self.sheets):
            if sheet.start and not self.template:
                said = Message("This is only for a template. Choose one, or leave this empty.")
                raise Invalid([(("sheets", index, "start"), said)])

    @property
    def minds_order(self) -> bool:
        return True

    def run(self, context: StepContext) -> int:
        path, session = context.path(self.path), context.space.session
        _check_ending(path)
        _check_names([context.fill(sheet.name) for sheet in self.sheets])
        template = self._template(context, path)
        with TemporaryFile() as file:
            with ExitStack() as copies:
                sheets = [sheet.to_write(context, copies) for sheet in self.sheets]
                if template:
                    written = template.fill(session.cursor, sheets, file, session.stop.check)
                else:
                    written = write_pack(session.cursor, sheets, file)
            file.seek(0)
            context.files.export(path, file)
        context.report.warnings += written.warnings
        return written.rows

    def _template(self, context: StepContext, target: str) -> filling.Template | None:
        if not self.template:
            return None
        if (path := context.path(self.template)) == target:
            raise Problem("The workbook would replace its own template. Give it another path.")
        with context.files.open(path) as file, naming(path):
            return filling.Template(file)


def _check_ending(path: str) -> None:
    if not path.lower().endswith(".xlsx"):
        raise Invalid([(("path",), Message("“%(file)s” must end in .xlsx.", file=path))])


def _check_names(names: list[str]) -> None:
    counts = Counter(name.casefold() for name in names)
    for index, name in reversed(list(enumerate(names))):
        if counts[name.casefold()] > 1:
            said = Message("Two sheets would be called “%(name)s”. Rename one.", name=name)
            raise Invalid([(("sheets", index, "name"), said)])
