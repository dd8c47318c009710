from typing import Literal

from psycopg import sql

from macroportal.messages import Problem, translatable
from macroportal.warehouse.sql.names import spare_name
from workflows.definition.context import StepContext
from workflows.definition.fields import TargetTable, Template, field
from workflows.definition.paths import FolderPath, fill_wildcard
from workflows.definition.step import Group, Step
from workflows.definition.wildcards import Wildcard
from workflows.steps.parts.folders import matching, no_match

_ROWS = sql.SQL(
    """select * from unnest({}::text[], {}::text[], {}::bigint[], {}::timestamptz[])
    as documents (path, name, size, modified_at)"""
)


class ListDocuments(Step):
    label = translatable("List documents")
    help = translatable("Makes a table of the documents in a folder, to drive calls or a loop.")
    group = Group.FILES
    example = {"folder": "inbox", "pattern": "*.csv", "target": "files"}

    type: Literal["list_documents"] = "list_documents"
    folder: FolderPath | None = field(
        "Folder", "Such as inbox/{month:%Y-%m}. The top folder if it is left empty.", default=None
    )
    pattern: Template | None = field(
        "Names",
        "Such as *.csv, where * stands for any text. All of them if it is left empty.",
        default=None,
    )
    target: TargetTable = field(
        "Target table", "It gets the columns path, name, size and modified_at."
    )
    allow_empty: bool = field(
        "Allow an empty list", "Otherwise the step fails when no document matches.", default=False
    )

    def check(self) -> None:
        if self.pattern and self.pattern.startswith("/"):
            raise Problem("The names cannot start with a slash. Write them like *.csv.")

    def run(self, context: StepContext) -> int:
        folder = fill_wildcard(self.folder, context.variables).rstrip("/") if self.folder else ""
        names = fill_wildcard(self.pattern or "*", context.variables)
        wildcard = Wildcard(f"{folder}/{names}" if folder else names)
        found = matching(context, wildcard, dated=True)
        if not (found or self.allow_empty):
            raise no_match(wildcard)
        rows = _ROWS.format(
            [entry.path for entry in found],
            [entry.path.rpartition("/")[2] for entry in found],
            [entry.size for entry in found],
            [entry.modified_at for entry in found],
        )
        space, spare = context.space, spare_name()
        space.create_table(sql.Identifier(space.spare_schema, spare), rows)
        space.adopt(spare, context.name(self.target))
        return len(found)
