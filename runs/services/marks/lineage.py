"""What a table was really made from, and what was made from it."""

from collections.abc import Iterable
from dataclasses import dataclass

from macroportal.messages import Message
from macroportal.projects.models import Project
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import origins
from macroportal.warehouse.ledger.origins import Origin
from macroportal.warehouse.ledger.versions import ABSENT
from macroportal.warehouse.sql.placeholders import could_be
from runs.services.marks.contents import contents
from runs.services.marks.results import Marks, view_sources
from workflows.definition.document import WorkflowType
from workflows.definition.fingerprints import Fingerprints
from workflows.models import Step, Workflow
from workflows.services.finding import library_of

MOST_LISTED = 200


@dataclass(frozen=True)
class Neighbour:
    item: Item
    exists: bool
    is_view: bool
    # Why it is out of date itself.
    reasons: list[Message]
    # For a source that has changed since the table was made from it.
    new_content: int | None = None
    # For a result: the step that made it.
    workflow: Workflow | None = None
    step: str = ""


@dataclass(frozen=True)
class Lineage:
    sources: list[Neighbour]
    results: list[Neighbour]
    unlisted_sources: int
    unlisted_results: int
    # The steps of which no result is on record, each with the name that its text gives the table.
    writers: list[tuple[Step, str]]
    readers: list[tuple[Step, str]]


def lineage(project: Project, session: Session, name: str) -> Lineage:
    item = Item.table(name)
    views = view_sources(session)
    origin = None if item in views else origins.of_items(session, [item]).get(item)
    made = {i: o for i, o in origins.made_from(session, item).items() if i not in views}
    writes = [*origin.earlier, origin] if origin else []
    read_by = {Item(other): one for one in writes for other in one.read}
    sources = sorted(read_by if origin else views.get(item, ()))
    results = sorted({*made, *(view for view, read in views.items() if item in read)})
    listed = {*sources[:MOST_LISTED], *results[:MOST_LISTED]}
    marks, now = Marks(project, session, listed), contents(project, session, listed)
    workflows = project.workflows.defer("content").in_bulk({o.workflow for o in made.values()})

    def source(other: Item) -> Neighbour:
        has_changed = origin and read_by[other].sources.get(other, now[other]) != now[other]
        new_content = now[other] if has_changed else None
        exists = now[other] != ABSENT
        return Neighbour(other, exists, other in views, marks.reasons(other), new_content)

    def result(other: Item) -> Neighbour:
        if other not in made:
            return Neighbour(other, True, True, marks.reasons(other))
        workflow, step = workflows.get(made[other].workflow), made[other].step.partition("/")[0]
        return Neighbour(other, True, False, marks.reasons(other), None, workflow, step)

    return Lineage(
        list(map(source, sources[:MOST_LISTED])),
        # A document may have been replaced or deleted since.
        [result(i) for i in results[:MOST_LISTED] if i not in made or made[i].content == now[i]],
        len(sources[MOST_LISTED:]),
        len(results[MOST_LISTED:]),
        *_hints(project, session, name, [*made.values(), *writes]),
    )


def _hints(
    project: Project, session: Session, table: str, known: Iterable[Origin]
) -> tuple[list[tuple[Step, str]], list[tuple[Step, str]]]:
    # A macro's steps see their scratch schema, whatever their tables are called.
    steps = (
        Step.objects.filter(workflow__project=project)
        .exclude(workflow__type=WorkflowType.MACRO)
        .order_by("workflow__name", "position")
    )
    writers = [(step, found) for step in steps if (found := _match(table, step.writes))]
    readers = [(step, found) for step in steps if (found := _match(table, step.reads))]
    workflows = project.workflows.in_bulk({step.workflow_id for step, _ in (*writers, *readers)})
    recorded = [*known, *origins.of_workflows(session, workflows.keys()).values()]
    have_run = set[int | str]().union(*(origin.sources.values() for origin in recorded))
    prints = Fingerprints(library_of(project, *workflows.values()))

    def not_run(hints: list[tuple[Step, str]]) -> list[tuple[Step, str]]:
        found = []
        for step, name in hints:
            workflow = workflows.get(step.workflow_id)
            declared = workflow.document.steps_by_name.get(step.name) if workflow else None
            if workflow and declared and prints.of_step(declared) not in have_run:
                step.workflow = workflow
                found.append((step, name))
        return found

    return not_run(writers), not_run(readers)


def _match(table: str, names: list[str]) -> str | None:
    """The first name that is the table's, or could be once its variables are filled in."""
    fitting = (name for name in names if could_be(name, table))
    return table if table in names else next(fitting, None)
