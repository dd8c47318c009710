from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO, Literal, cast

from psycopg import sql

from macroportal.files.importing import Import, Outcome
from macroportal.files.options import ImportOptions
from macroportal.files.remembered import OnChange, Remembered
from macroportal.files.stacking import Stack
from macroportal.files.wording import about, named, naming
from macroportal.messages import Invalid, LabelledEnum, Message, translatable
from macroportal.warehouse.connection.accesses import How
from macroportal.warehouse.sql.names import spare_name
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, NewColumn, TargetTable, Template, field
from workflows.definition.paths import WildcardPath, fill_wildcard
from workflows.definition.step import Group, Step
from workflows.steps.parts.adding import add_file
from workflows.steps.parts.folders import matching, no_match


class ImportFileOptions(ImportOptions):
    """How to read a file. What is left out is detected."""

    sheet: Template | None = field(
        "Sheet", "The name of the workbook's sheet, such as Sales {month:%Y-%m}.", default=None
    )


class ImportMode(LabelledEnum):
    REPLACE = "replace", translatable("Replace its rows and columns")
    APPEND = "append", translatable("Add the file’s rows, or update it by key")


class ImportFile(Step):
    label = translatable("Import file")
    help = translatable("Reads a CSV file, other delimited text or a workbook into a table.")
    group = Group.FILES
    example = {"path": "inbox/sales.csv", "target": "imported"}

    type: Literal["import_file"] = "import_file"
    path: WildcardPath = field(
        "Document",
        "Such as inbox/sales_{month:%Y%m}.csv, or inbox/*.csv to stack the files of a folder.",
    )
    target: TargetTable = field("Target table", "It is made if it is missing.")
    mode: ImportMode = field("If the table exists", default=ImportMode.REPLACE)
    keys: list[ColumnName] = field(
        "Keys",
        "The columns that identify a row. With none, every row is added.",
        default=[],
        max_length=50,
        of="target",
    )
    source_column: NewColumn | None = field(
        "Column for the path", "A column to add, with the file that each row is from.", default=None
    )
    options: ImportFileOptions = field(
        "How to read it", "What is left out is detected.", default=ImportFileOptions()
    )
    remembered: Remembered | None = field(
        "Remembered file",
        "Later files get its column types, and must have its columns.",
        default=None,
    )
    on_change: OnChange = field("If a file differs from it", default=OnChange.FAIL)

    def check(self) -> None:
        if self.keys and self.mode is ImportMode.REPLACE:
            said = Message(
                "Keys serve to update a table. Choose to add to it (mode), or give none."
            )
            raise Invalid([(("keys",), said)])

    @property
    def reads(self) -> set[str]:
        return super().reads if self.mode is ImportMode.REPLACE else {*super().reads, self.target}

    @property
    def writing(self) -> How:
        if self.mode is ImportMode.REPLACE:
            return How.REPLACED
        return How.UPSERTED if self.keys else How.APPENDED

    def preview(self, context: StepContext) -> Outcome:
        with self._source(context) as reading:
            return reading.preview()

    def run(self, context: StepContext) -> int:
        space, target, spare = context.space, context.name(self.target), spare_name()
        table = sql.Identifier(space.spare_schema, spare)
        with self._source(context) as reading:
            if isinstance(reading, Stack):
                loaded = reading.load(space.session.cursor, table)
                context.report.warnings += loaded.warnings
            else:
                with naming(reading.filename):
                    loaded = reading.load(space.session.cursor, table)
                context.report.warnings += [about(reading.filename, w) for w in loaded.warnings]
        if self.mode is ImportMode.REPLACE:
            space.adopt(spare, target)
        else:
            add_file(context, spare, target, self.keys)
        space.analyze(space.table(target), loaded.row_count)
        # A file that updates a few columns is no pattern for the next.
        if loaded.remembered and len(loaded.columns) == len(space.columns(target)):
            # For the next upload over this table. No step reads it.
            kept = loaded.remembered.model_dump_json(exclude_none=True)
            space.run(sql.SQL("comment on table {} is {}").format(space.table(target), kept))
        context.report.notes += loaded.notes
        return loaded.row_count

    def _reading(self, context: StepContext, path: str, file: IO[bytes]) -> Import:
        stop = context.space.session.stop
        sheet = self.options.sheet and context.fill(self.options.sheet)
        options = self.options.model_copy(update={"sheet": sheet})
        return Import(
            cast(BinaryIO, file), path, options, self.remembered, self.on_change, stop.check
        )

    @contextmanager
    def _source(self, context: StepContext) -> Iterator[Import | Stack]:
        @contextmanager
        def opened(path: str) -> Iterator[Import]:
            with context.files.open(path) as file:
                yield self._reading(context, path, file)

        path, paths = context.path(self.path), self._matches(context)
        if paths or self.source_column:
            yield Stack(paths or [path], opened, self.options, self.on_change, self.source_column)
        else:
            with opened(path) as reading:
                yield reading

    def _matches(self, context: StepContext) -> list[str]:
        """Empty where the path is one document's, as it is if a document has this very name."""
        wildcard = fill_wildcard(self.path, context.variables)
        if wildcard.is_plain:
            return []
        paths = [entry.path for entry in matching(context, wildcard)]
        if not context.files.exists(wildcard.path):
            if not paths:
                raise no_match(wildcard)
            return paths
        if others := [path for path in paths if path != wildcard.path]:
            context.report.warnings.append(
                Message(
                    "A document is named “%(path)s”, so only that one was read. Rename it to "
                    "read these too: %(paths)s.",
                    path=wildcard.path,
                    paths=named(others),
                )
            )
        return []
