"""Making a test of a test run. The run kept only its first rows, so its call is made again."""

import json
from contextlib import suppress
from typing import Any
from uuid import uuid4

from psycopg import sql

from macroportal.messages import Conflict, Invalid, Message, Problem
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Role
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.connection.stopping import Interrupted
from macroportal.warehouse.dimensions.members import MEMBERS, members_query
from macroportal.warehouse.sql.values import DIMENSION, Value
from macroportal.warehouse.tables.cell_types import CellType
from macroportal.warehouse.tables.row_sets import RowSet
from macroportal.warehouse.tables.scratch import Scratch
from macroportal.warehouse.tables.sequences import hold_sequences
from macroportal.warehouse.tables.workspace import Workspace
from macroportal.web.errors import translated
from runs.engine.call.binding import BoundCall
from runs.engine.call.inputs import Sources
from runs.engine.run.environment import Environment
from runs.engine.run.heartbeat import limited
from runs.engine.run.records import CallRecord, pairs
from runs.engine.testing.calling import Results, call_and_read
from runs.engine.testing.runner import MISHAPS, SECONDS_EACH
from runs.engine.testing.tables import Table, read
from runs.models import Call, Run, State
from workflows.definition.calling import MacroCall
from workflows.definition.library import reference
from workflows.definition.macro_tests import MAX_CELLS, MAX_ROWS, MacroTest, written
from workflows.definition.ports import Port
from workflows.definition.renames import followed
from workflows.definition.validation import validate
from workflows.models import Workflow
from workflows.services import history, merged_saving
from workflows.services.merged_saving import Edit

MOST_WORDS_CHARACTERS = 200


class Untestable(Conflict):
    """The run cannot become a test. This is no failure of its macro."""


class _ReadSources(Sources):
    """Also keeps the rows that each input is given."""

    def __init__(self, caller: Workspace) -> None:
        super().__init__(caller)
        self.given: dict[str, dict[str, Any]] = {}

    def bring_in(self, scratch: Scratch, port: Port, call: BoundCall) -> None:
        try:
            with scratch.session.explained():
                super().bring_in(scratch, port, call)
        except Problem as problem:
            raise Untestable.of(problem.message) from None
        if port.name not in call.step.inputs:
            return
        table = read(scratch, RowSet.of_table(scratch, port.name))
        for column in table.columns:
            if CellType.of(column.base_type) is None:
                raise Untestable(
                    "A test cannot hold the column “%(name)s”, of the type %(type)s. Leave it out "
                    "of the test run’s columns.",
                    name=column.name,
                    type=column.type,
                )
        self.given[port.name] = _as_data(port.name, table)


def save_as_test(user: Actor, run: Run, name: str) -> Workflow:
    test = as_test(user, run, name)
    assert run.workflow
    with merged_saving.latest(user, run.workflow) as macro:
        opened = merged_saving.opened(macro, macro.revision)
        try:
            document = macro.document.changed(tests=[*macro.document.tests, test])
        except Invalid as invalid:
            raise Conflict.of(invalid.message) from None
        label = Message("Add the test “%(name)s”", name=name)
        return history.change_steps(user, macro, Edit(opened, document), label)


def as_test(user: Actor, run: Run, name: str) -> MacroTest:
    """With all that the call read, and what it gave or how it failed."""
    require(user, run.project, Role.EDITOR)
    macro, call = run.workflow, run.calls.filter(parent=None).first()
    has_ended = call and call.state in (State.SUCCEEDED, State.FAILED)
    if not (run.kind == Run.Kind.TEST and macro and macro.is_macro and call and has_ended):
        raise Conflict("Only a macro’s test run whose call has ended can become a test.")
    # Under other ids, so that nothing of the run itself is touched.
    again = Run.objects.get(id=run.id)
    again.id = again.lineage = uuid4()
    environment = Environment(again)
    try:
        with limited(environment, SECONDS_EACH) as session, session.transaction(commit=False):
            hold_sequences(session)
            test = validate(MacroTest, {"name": name, **_called_again(environment, session, call)})
    except Interrupted:
        raise Conflict(
            "The call takes more than the %(seconds)s s that a test may take.", seconds=SECONDS_EACH
        ) from None
    except Invalid as invalid:
        raise Conflict.of(invalid.errors[0][1]) from None
    finally:
        environment.documents.discard_group(again.lineage.hex)
    since = merged_saving.renames_since(macro, call.revision)
    tried = macro.revisions.get(number=call.revision).document
    return test.with_ports_renamed(followed(tried, "ports", since))


def _called_again(environment: Environment, session: Session, call: Call) -> dict[str, Any]:
    [step] = environment.run.document.steps
    assert isinstance(step, MacroCall)
    macro = environment.library(reference(step))
    assert macro
    record = CallRecord(path="", step=step.name, macro=step.macro, revision=macro.revision)
    sources, results, error = _ReadSources(Workspace.of_project(session)), Results(), None
    try:
        with session.transaction():
            results = call_and_read(environment, macro.document, step.inputs, sources, record)
    except (Untestable, *MISHAPS):
        raise
    except Problem as problem:
        error = problem.message
    now = json.loads(json.dumps([error is not None, pairs(record.outputs), record.samples]))
    if now != [call.state == State.FAILED, call.outputs, call.detail.get("samples", [])]:
        raise Conflict(
            "The same call now gives other figures than this run did. Make a new test run, and "
            "save that one."
        )
    used = environment.fingerprints.of_macro(step).variables
    values = {port: value for port, value in record.inputs.items() if port in step.inputs}
    return {
        "inputs": {port: {"value": value} for port, value in values.items()} | sources.given,
        "outputs": {port: {"value": value} for port, value in results.values.items()}
        | {port: _as_data(port, table) for port, table in results.tables.items()},
        "fails_with": _innermost(error) if error else "",
        "variables": {name: v for name, v in environment.scope.project.items() if name in used},
        "dimensions": _dimensions_read(session),
    }


def _as_data(port: str, table: Table) -> dict[str, Any]:
    if table.rows is None or table.count > MAX_ROWS:
        raise Untestable(
            "“%(port)s” is too large for a test, whose tables have at most %(limit)s rows. Give "
            "the test run a filter.",
            port=port,
            limit=MAX_ROWS,
        )
    types = {column.name: CellType.of(column.base_type) for column in table.columns}
    return {
        "columns": [{"name": name, "type": kind} for name, kind in types.items()],
        "rows": [
            {name: written(types[name], text) for name, text in zip(types, row, strict=True)}
            for row in table.rows
        ],
    }


def _dimensions_read(session: Session) -> dict[str, list[dict[str, str | None]]]:
    found = {}
    for name in sorted(item.name for item in session.accesses.reads if item.kind == "dimension"):
        # The call may have failed on a dimension that is not there.
        with suppress(Problem):
            members = members_query(session, Value(DIMENSION, name), MEMBERS)
            query = sql.SQL("{} order by path limit {}").format(members, MAX_CELLS)
            found[name] = [{"member": row[0], "parent": row[1]} for row in session.execute(query)]
    return found


def _innermost(error: Message) -> str:
    """Without the names of the macro and the step, which may change."""
    while isinstance(reason := error.parameters.get("reason"), Message):
        error = reason
    return translated(error)[:MOST_WORDS_CHARACTERS]
