from enum import StrEnum
from typing import Literal

from psycopg import sql

from macroportal.messages import Message, Problem, translatable
from workflows.definition.context import SAMPLE_ROWS, StepContext
from workflows.definition.fields import Query, Template, field
from workflows.definition.step import Group, Step


class Severity(StrEnum):
    FAIL = "fail"
    WARN = "warn"


class Check(Step):
    label = translatable("Check")
    help = translatable("Fails or warns when a query finds rows, and shows the first of them.")
    group = Group.CONTROL
    example = {"query": "select * from sales where amount < 0", "message": "Negative amounts"}

    type: Literal["check"] = "check"
    query: Query = field("Offending rows", "A query that finds no row when all is well.")
    severity: Severity = field("When it finds rows", default=Severity.FAIL)
    message: Template = field("Message", "What it means when rows are found.", default="")

    def run(self, context: StepContext) -> int:
        query = context.logged(context.render(self.query))
        found = context.space.count(query)
        if not found:
            return 0
        first = sql.SQL("select * from ({}) found limit {}").format(query, SAMPLE_ROWS)
        context.report.sample = context.space.rows(first)
        example = next(iter(context.report.sample), {})
        message = Message(
            "%(meaning)s. Offending rows: %(count)s, such as (%(example)s).",
            meaning=context.fill(self.message).rstrip(".") or Message("The check did not pass"),
            count=found,
            example=", ".join(f"{k} = {'NULL' if v is None else v}" for k, v in example.items())[
                :300
            ],
        )
        if self.severity is Severity.FAIL:
            raise Problem.of(message)
        context.report.warnings.append(message)
        return found
