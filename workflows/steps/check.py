from typing import Literal

from psycopg import sql

from macroportal.messages import Invalid, LabelledEnum, Message, Problem, translatable
from macroportal.warehouse.tables.keys import spelled_out
from macroportal.warehouse.tables.row_sets import comma
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, Query, SourceTable, Template, field
from workflows.definition.sorting import sort_terms
from workflows.definition.step import Group, Step
from workflows.definition.table_step import Description
from workflows.steps.parts.conditions import (
    Match,
    RowCondition,
    narrowed,
    predicate,
)


class Severity(LabelledEnum):
    FAIL = "fail", translatable("Fail")
    WARN = "warn", translatable("Warn")


class Expectation(LabelledEnum):
    NO_ROWS = "no_rows", translatable("No such row")
    SOME_ROWS = "some_rows", translatable("At least one such row")
    ALL_ROWS = "all_rows", translatable("Only such rows")


class Check(Step):
    label = translatable("Check")
    help = translatable("Fails or warns when it finds offending rows, and shows the first of them.")
    group = Group.CONTROL
    example = {
        "source": "sales",
        "where": [{"column": "amount", "operator": "less_than", "value": 0}],
        "message": "Negative amounts",
    }

    type: Literal["check"] = "check"
    source: SourceTable | None = field("Table", "The table to look in.", default=None)
    where: list[RowCondition] = field(
        "Rows to look for",
        "Describe what would be wrong, such as a total that does not equal 0. To describe what "
        "is right instead, choose “Only such rows” below.",
        default=[],
        max_length=100,
        of="source",
    )
    match: Match = field(
        "Tests that such a row meets", "All of them, or any one.", default=Match.ALL
    )
    duplicates_of: list[ColumnName] = field(
        "Duplicates of",
        "Find only the rows that share these columns with another.",
        default=[],
        max_length=100,
        of="source",
    )
    query: Query | None = field(
        "Query", "SQL that finds the rows, in place of a table.", default=None
    )
    expect: Expectation = field("The check passes if it finds", default=Expectation.NO_ROWS)
    severity: Severity = field("Otherwise", default=Severity.FAIL)
    message: Template = field("Message", "What it means when the check fails.", default="")

    def check(self) -> None:
        if (self.source is None) == (self.query is None):
            raise Invalid([(("query",), Message("Give either a table or a query."))])
        if self.query and (self.where or self.duplicates_of):
            raise Problem("Tests on rows go with a table, not with a query.")
        if self.expect is Expectation.ALL_ROWS and (self.duplicates_of or not self.where):
            message = Message("“Only such rows” needs tests on rows, and takes no duplicates.")
            raise Invalid([(("expect",), message)])

    def run(self, context: StepContext) -> int:
        query = context.logged(self._query(context))
        found = context.space.count(query)
        if self.passes(found):
            return found
        meaning = context.fill(self.message).rstrip(".") or Message("The check did not pass")
        message = Message("%(meaning)s. No row was found.", meaning=meaning)
        if found:
            context.keep_sample(query)
            message = Message(
                "%(meaning)s. Offending rows: %(count)s, such as (%(example)s).",
                meaning=meaning,
                count=found,
                example=spelled_out(next(iter(context.report.sample), {})),
            )
        if self.severity is Severity.FAIL:
            raise Problem.of(message)
        context.report.warnings.append(message)
        return found

    def describe(self, context: StepContext) -> Description:
        """The rows that it looks for."""
        return Description(self._query(context))

    def passes(self, found: int) -> bool:
        return bool(found) == (self.expect is Expectation.SOME_ROWS)

    def _query(self, context: StepContext) -> sql.Composable:
        if self.source is None:
            assert self.query
            return context.render(self.query)
        table = context.source(self.source)
        test = predicate(context, table, self.where, self.match)
        if self.expect is Expectation.ALL_ROWS:
            test = sql.SQL("({}) is not true").format(test)
        if not self.duplicates_of:
            return sql.SQL("select * from {} where {}").format(table.relation, test)
        keys = [table.column(name) for name in self.duplicates_of]
        return sql.SQL(
            'select {0} from (select *, count(*) over (partition by {1}) as "macroportal copies" '
            'from {2}) counted where "macroportal copies" > 1 order by {3}'
        ).format(
            comma(column.identifier for column in table.columns),
            comma(key.identifier for key in keys),
            narrowed(table, test, "found").relation,
            comma(term for key in keys for term in sort_terms(key, "counted")),
        )
