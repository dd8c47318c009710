"""A table as a feed: its address, and the Power Query text with which Excel or Power BI read it."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from django.conf import settings
from django.urls import reverse

from macroportal.messages import Conflict
from macroportal.projects.models import Project
from macroportal.warehouse.browsing.grid import Table
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.sql.values import INTEGER_TYPES
from macroportal.warehouse.tables.built_in import built_in_columns
from macroportal.warehouse.tables.column_types import NUMBERS

_TYPES = {
    **dict.fromkeys((*NUMBERS, "money"), "type number"),
    **dict.fromkeys(INTEGER_TYPES, "Int64.Type"),
    "boolean": "type logical",
    "date": "type date",
    "time without time zone": "type time",
    "timestamp without time zone": "type datetime",
    "timestamp with time zone": "type datetimezone",
}
# The digits that `Currency.Type` always holds before the point, and those to which it rounds after.
_FIXED_WHOLE_DIGITS, _FIXED_DECIMALS = 14, 4

# The culture says how the feed writes numbers and dates, so the reader's own has no say.
_QUERY = """\
let
    Response = Web.Contents(
        {address},
        [Timeout = #duration(0, 0, 0, {seconds}), ManualStatusHandling = {{404, 409}}]
    ),
    Body = if Value.Metadata(Response)[Response.Status] = 200 then Response
        else error Json.Document(Response)[detail],
    Cells = Csv.Document(Body, [Delimiter = ",", Encoding = 65001, QuoteStyle = QuoteStyle.Csv]),
    Named = Table.PromoteHeaders(Cells),
    Filled = Table.ReplaceValue(Named, "", null, Replacer.ReplaceValue, Table.ColumnNames(Named)),
    Rows = {rows},
    Typed = Table.TransformColumnTypes(Rows, {{
        {types}
    }}, "en-US")
in
    Typed"""


@dataclass(frozen=True)
class Feed:
    table: str
    # Each column's type in Power Query.
    types: dict[str, str]
    # The column and the label of a pivot's total rows, which Excel or Power BI would add up too.
    total_rows: list[tuple[str, str]]

    @classmethod
    def of(cls, session: Session, table: Table) -> "Feed":
        columns = built_in_columns(session, table.identifier)
        total_rows = [(c.name, label) for c in table.columns for label in c.total_labels]
        return cls(table.name, {c.name: _type_of(c.built_in_type) for c in columns}, total_rows)

    @property
    def layout(self) -> str:
        """Equal as long as the same Power Query text reads the table right."""
        return digest(repr((sorted(self.types.items()), self.total_rows)), 12)

    def check_layout(self, expected: str) -> None:
        """Power Query would round away the cents of a column that had none, and say nothing."""
        if expected != self.layout:
            raise Conflict(
                "The columns of “%(name)s”, or their types, have changed since this query was "
                "made. Copy its text again from the table’s Connect page.",
                name=self.table,
            )

    def address(self, origin: str, project: Project) -> str:
        tables = reverse("api_tables", args=[project.slug])
        return f"{origin}{tables}{quote(self.table, safe='')}/download/?as=csv&raw=true"

    def power_query(self, origin: str, project: Project) -> str:
        types = (f"{{{text_literal(name)}, {kind}}}" for name, kind in self.types.items())
        is_kept = " and ".join(
            f"Record.Field(_, {text_literal(name)}) <> {text_literal(label)}"
            for name, label in self.total_rows
        )
        return _QUERY.format(
            rows=f"Table.SelectRows(Filled, each {is_kept})" if is_kept else "Filled",
            address=text_literal(f"{self.address(origin, project)}&layout={self.layout}"),
            seconds=round(settings.LONG_QUERY_SECONDS),
            types=",\n        ".join(types),
        )


def text_literal(text: str) -> str:
    """In Power Query's language, where `#(` starts an escape."""
    escaped = text.replace("#(", "#(#)(").replace('"', '""')
    return '"' + "".join(c if c.isprintable() else f"#({ord(c):08X})" for c in escaped) + '"'


def _type_of(declared: str) -> str:
    if found := re.fullmatch(r"numeric\((\d+),(\d+)\)", declared):
        digits, decimals = map(int, found.groups())
        if decimals <= _FIXED_DECIMALS and digits - decimals <= _FIXED_WHOLE_DIGITS:
            return "Currency.Type"
    return _TYPES.get(re.sub(r"\(.*\)", "", declared), "type text")
