from typing import BinaryIO, Literal, cast

from psycopg import sql

from macroportal.files.importing import load_table
from macroportal.files.options import ImportOptions
from macroportal.messages import Message, Problem, translatable
from macroportal.warehouse.sql.names import spare_name
from workflows.definition.context import StepContext
from workflows.definition.fields import DocumentPath, TargetTable, field
from workflows.definition.step import Group, Step


class ImportFile(Step):
    label = translatable("Import file")
    help = translatable("Reads a CSV file, other delimited text or a workbook into a table.")
    group = Group.FILES
    example = {"path": "inbox/sales.csv", "target": "imported"}

    type: Literal["import_file"] = "import_file"
    path: DocumentPath = field("Document", "Such as inbox/sales_{month:%Y%m}.csv.")
    target: TargetTable = field("Target table", "It is made, or replaced.")
    options: ImportOptions = field(
        "How to read it", "What is left out is detected.", default=ImportOptions()
    )

    def run(self, context: StepContext) -> int:
        space, path, target = context.space, context.path(self.path), context.name(self.target)
        spare = spare_name()
        table = sql.Identifier(space.spare_schema, spare)
        with context.files.open(path) as file:
            try:
                loaded = load_table(
                    space.session.cursor,
                    table,
                    cast(BinaryIO, file),
                    path,
                    self.options,
                    checkpoint=space.session.stop.check,
                )
            except Problem as problem:
                message = Message("“%(path)s”: %(reason)s", path=path, reason=problem.message)
                raise Problem.of(message) from problem
        space.adopt(spare, target)
        space.analyze(space.table(target), loaded.rows)
        context.report.notes += loaded.notes
        return loaded.rows
