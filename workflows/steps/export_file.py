from tempfile import TemporaryFile
from typing import Literal

from macroportal.files import options as file_options
from macroportal.files.writing.exporting import write_table
from macroportal.files.writing.rows import Rows
from macroportal.messages import translatable
from macroportal.warehouse.tables.plain_copies import COPY_ORDER, plain_copy
from workflows.definition.bindings import SelectedColumn
from workflows.definition.context import StepContext
from workflows.definition.fields import SourceTable, TargetDocument, Template, field
from workflows.definition.sorting import SortKey, sort_field
from workflows.definition.step import Group, Step
from workflows.steps.parts.columns import check_distinct, chosen, columns_field


class ExportOptions(file_options.ExportOptions):
    """How to write a file."""

    sheet: Template | None = field(
        "Sheet", "The name of the workbook's sheet, such as Sales {month:%Y-%m}.", default=None
    )


class ExportFile(Step):
    label = translatable("Export file")
    help = translatable("Writes a table to a workbook or a CSV file among the project's documents.")
    group = Group.FILES
    example = {"source": "sales", "path": "reports/sales.xlsx", "options": {"sheet_per": "region"}}

    type: Literal["export_file"] = "export_file"
    source: SourceTable = field("Source table")
    path: TargetDocument = field(
        "Document",
        "It is made, or replaced whole, so each export needs its own path. Its ending sets the "
        "format: .xlsx, .csv, .tsv or .txt.",
    )
    columns: list[SelectedColumn] = columns_field("source")
    sort: list[SortKey] = sort_field("source")
    options: ExportOptions = field("How to write it", default=ExportOptions())

    def check(self) -> None:
        check_distinct(column.target for column in self.columns)

    @property
    def minds_order(self) -> bool:
        return True

    def run(self, context: StepContext) -> int:
        space, path = context.space, context.path(self.path)
        row_set = chosen(context.source(self.source), self.columns, self.sort)
        sheet = self.options.sheet and context.fill(self.options.sheet)
        options = self.options.model_copy(update={"sheet": sheet})
        with TemporaryFile() as file:
            with plain_copy(space, row_set) as table:
                rows = Rows(table, order=COPY_ORDER if self.sort else None)
                written = write_table(space.session.cursor, rows, file, path, options)
            file.seek(0)
            context.files.export(path, file)
        context.report.warnings += written.warnings
        return written.rows
