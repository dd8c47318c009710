"""Trying a query on a project's tables, and keeping it as a step."""

import re

from django.conf import settings
from django.http import FileResponse
from psycopg import sql

from macroportal.files.options import ExportOptions
from macroportal.files.writing.rows import Rows
from macroportal.messages import Invalid, Message, Problem
from macroportal.projects import downloads
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role
from macroportal.warehouse.browsing import queries
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.placeholders import Variables
from macroportal.warehouse.tables.workspace import Workspace
from workflows.definition.document import Document, WorkflowType
from workflows.definition.fields import Model, Query, field
from workflows.definition.validation import validate
from workflows.models import Workflow
from workflows.services import saving
from workflows.steps.sql_query import SqlQuery

# It is built in the web request, where these take about ten seconds.
MAX_WORKBOOK_CELLS = 1_000_000
_CHANGE = re.compile(r"\s*(insert|update|delete|merge|truncate|create|alter|drop)\b", re.IGNORECASE)


class TypedQuery(Model):
    query: Query = field("Query", "One SELECT. {name} stands for a variable's value.")

    def check(self) -> None:
        # PostgreSQL would call these a syntax error, since the query is run inside another.
        if _CHANGE.match(self.query):
            said = Message("A query may only read. To change a table, use a SQL script step.")
            raise Invalid([(("query",), said)])

    def rendered(self, space: Workspace, variables: Variables) -> sql.Composable:
        return self.query.template.render(variables, space.relation)


def first_rows(user: Actor, project: Project, typed: TypedQuery, limit: int) -> queries.Answer:
    require(user, project, Role.EDITOR)
    variables = project.typed_variables()
    with (
        sessions.limited(project.database, settings.QUERY_SECONDS) as session,
        session.transaction(commit=False),
    ):
        space = Workspace.of_project(session)
        return queries.first_rows(space, typed.rendered(space, variables), limit)


def download(
    user: Actor, project: Project, typed: TypedQuery, kind: str, options: ExportOptions
) -> FileResponse:
    require(user, project, Role.EDITOR)
    variables = project.typed_variables()

    def rows(session: Session) -> Rows:
        space = Workspace.of_project(session)
        copy, cells = queries.copy_of(space, typed.rendered(space, variables))
        if kind == "xlsx" and cells > MAX_WORKBOOK_CELLS:
            raise Problem(
                "A query’s workbook has at most %(most)s cells. Download it as CSV, or save it as "
                "a step and download its table.",
                most=MAX_WORKBOOK_CELLS,
            )
        return Rows(copy)

    return downloads.rows_file(project, "query", kind, options, rows)


def save_as_step(
    user: Actor, project: Project, workflow_name: str, *, name: str, target: str, query: str
) -> Workflow:
    """The step runs after all the others. The workflow is made if there is none of that name."""
    step = validate(SqlQuery, {"name": name, "target": target, "query": query})
    with saving.exclusively(user, project):
        workflow = project.workflows.filter(name=workflow_name).first()
        if workflow is None:
            try:
                document = validate(Document, {"name": workflow_name, "steps": [step]})
            except Invalid as invalid:
                raise Invalid((("workflow",), said) for _, said in invalid.errors) from None
            return saving.create(user, project, document)
        document = workflow.document
        if document.is_macro:
            said = Message("A macro cannot read the project’s tables. Choose another workflow.")
            raise Invalid([(("workflow",), said)])
        if document.type is not WorkflowType.STANDARD:
            awaited = {name for other in document.steps for name in other.after}
            last = [other.name for other in document.steps if other.name not in awaited]
            step = step.model_copy(update={"after": last})
        return saving.update(user, workflow, document.changed(steps=[*document.steps, step]), None)
