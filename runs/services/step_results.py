"""Whether the rows that a table holds now are one step's result, and up to date."""

from dataclasses import dataclass

from macroportal.messages import Message
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger.writes import last_write
from macroportal.warehouse.sql.placeholders import could_be, fill, names_in
from runs.models import Call, Run, State, StepRun
from runs.services.marks.results import Marks
from workflows.definition.calling import MacroCall
from workflows.definition.library import reference
from workflows.definition.step import Step
from workflows.models import Workflow

# How many of the workflow's runs are looked through for a step's record.
RUNS_SEARCHED = 50


@dataclass(frozen=True)
class Standing:
    """What to say above a table's rows. With neither, they are what the step would make now."""

    # Why they are not as the step left them.
    not_its_own: Message | None = None
    out_of_date: tuple[Message, ...] = ()


def last_record(workflow: Workflow, step: Step) -> StepRun | None:
    """Of the last run that came to the step."""
    runs = workflow.runs.values("id")[:RUNS_SEARCHED]
    records = StepRun.objects.filter(run__in=runs, path=step.name, ended_at__isnull=False)
    return records.exclude(state=State.SKIPPED).order_by("-ended_at").first()


def tables_of(step: Step, record: StepRun | None) -> list[str]:
    """Those that it names, and those that it wrote under names that only a run can tell."""
    named = {fill(name, {}) for name in step.writes if not names_in(name)}
    written = record.detail.get("tables", []) if record else []
    is_open = bool(step.sql_texts or not step.writes)
    fitting = {t for t in written if is_open or any(could_be(name, t) for name in step.writes)}
    return sorted(named | fitting)


def standing(workflow: Workflow, step: Step, table: str, session: Session) -> Standing:
    """Of one of the project's tables, which exists."""
    item = Item.table(table)
    marks = Marks(workflow.project, session, [item])
    origin = marks.origins.get(item)
    # An origin follows a step through a rename. A deleted workflow, or a macro, has no edits.
    if origin and origin.workflow and (edits := marks.edits.get(origin.run)):
        today = edits.writer(origin)
        path = today.names[0] if today else origin.step
        owner: int | None = origin.workflow
        name = workflow.project.workflows.get(pk=origin.workflow).name
    else:
        write = last_write(session, table)
        run = workflow.project.runs.filter(id=write.run).first() if write else None
        if not (write and run and run.kind == Run.Kind.WORKFLOW):
            return Standing(Message("The table was last written outside this workflow."))
        owner, path, name = run.workflow_id, write.step, run.name
    writer = path.partition("/")[0]
    if (owner, writer) == (workflow.pk, step.name):
        return Standing(out_of_date=tuple(marks.reasons(item)))
    return Standing(
        Message(
            "The table was last written by the step “%(step)s” of “%(workflow)s”.",
            step=writer,
            workflow=name,
        )
    )


def standing_in_test(macro: Workflow, step: Step, table: str, call: Call) -> Standing:
    """Of a table as a test run's call left it."""
    calling = call.run.document.steps[0]
    tested = isinstance(calling, MacroCall) and call.run.library(reference(calling))
    assert tested
    then = tested.document.steps_by_name
    done = [then[s["name"]] for s in call.detail["steps"] if s["state"] == State.SUCCEEDED]
    writers = [one.name for one in done if any(could_be(name, table) for name in one.writes)]
    if step.name not in writers:
        return Standing(Message("The latest test run did not make it with this step."))
    if writers[-1] != step.name:
        return Standing(Message("The step “%(step)s” wrote the table after it.", step=writers[-1]))
    if call.revision != macro.revision:
        return Standing(out_of_date=(Message("The macro has changed since its test run."),))
    return Standing()
