from typing import IO, BinaryIO, Literal, cast

from psycopg import sql

from macroportal.files.importing import Import
from macroportal.files.options import ImportOptions
from macroportal.files.remembered import OnChange, Remembered
from macroportal.messages import Message, Problem, translatable
from macroportal.warehouse.sql.names import spare_name
from workflows.definition.context import StepContext
from workflows.definition.fields import DocumentPath, TargetTable, Template, field
from workflows.definition.step import Group, Step


class ImportFileOptions(ImportOptions):
    """How to read a file. What is left out is detected."""

    sheet: Template | None = field(
        "Sheet", "The name of the workbook's sheet, such as Sales {month:%Y-%m}.", default=None
    )


class ImportFile(Step):
    label = translatable("Import file")
    help = translatable("Reads a CSV file, other delimited text or a workbook into a table.")
    group = Group.FILES
    example = {"path": "inbox/sales.csv", "target": "imported"}

    type: Literal["import_file"] = "import_file"
    path: DocumentPath = field("Document", "Such as inbox/sales_{month:%Y%m}.csv.")
    target: TargetTable = field("Target table", "It is made, or replaced.")
    options: ImportFileOptions = field(
        "How to read it", "What is left out is detected.", default=ImportFileOptions()
    )
    remembered: Remembered | None = field(
        "Remembered file",
        "Later files get its column types, and must have its columns.",
        default=None,
    )
    on_change: OnChange = field("If a file differs from it", default=OnChange.FAIL)

    def reading(self, context: StepContext, path: str, file: IO[bytes]) -> Import:
        stop = context.space.session.stop
        sheet = self.options.sheet and context.fill(self.options.sheet)
        options = self.options.model_copy(update={"sheet": sheet})
        return Import(
            cast(BinaryIO, file), path, options, self.remembered, self.on_change, stop.check
        )

    def run(self, context: StepContext) -> int:
        space, path, target = context.space, context.path(self.path), context.name(self.target)
        spare = spare_name()
        table = sql.Identifier(space.spare_schema, spare)
        with context.files.open(path) as file:
            try:
                loaded = self.reading(context, path, file).load(space.session.cursor, table)
            except Problem as problem:
                raise Problem.of(_about(path, problem.message)) from problem
        space.adopt(spare, target)
        space.analyze(space.table(target), loaded.row_count)
        if loaded.remembered:
            # For the next upload over this table. No step reads it.
            kept = loaded.remembered.model_dump_json(exclude_none=True)
            space.run(sql.SQL("comment on table {} is {}").format(space.table(target), kept))
        context.report.notes += loaded.notes
        context.report.warnings += [_about(path, warning) for warning in loaded.warnings]
        return loaded.row_count


def _about(path: str, reason: Message) -> Message:
    return Message("“%(path)s”: %(reason)s", path=path, reason=reason)
