"""Looking up workflows, and what they call."""

from collections.abc import Iterator, Mapping
from functools import cache

from django.db.models import QuerySet
from django.http import Http404
from django.utils.translation import gettext as _

from macroportal.connections.grants import not_granted
from macroportal.projects.models import Project
from macroportal.web.lookups import lookup
from workflows.definition.library import Definition, Library, Reference, calling_steps, is_shared
from workflows.definition.order import StepOrder
from workflows.definition.prechecks import Precheck, unbound_inputs, unseen_variables
from workflows.definition.rules import Finding
from workflows.models import Workflow
from workflows.services.references import as_today
from workflows.services.sharing import copies
from workflows.steps.import_query import ImportQuery


def get_workflow(project: Project, name: str, *, or_former: bool = False) -> Workflow:
    workflow = None if "\0" in name else next(iter(_named(project.pk, frozenset([name]))), None)
    if workflow is None and or_former and "\0" not in name:
        workflow = project.workflows.filter(former_names__name=name).first()
    if workflow is None:
        raise Http404(_("The project has no such workflow."))
    workflow.project = project
    return workflow


@lookup
def _named(project: int, names: frozenset[str]) -> QuerySet[Workflow]:
    return Workflow.objects.filter(project=project, name__in=names).order_by()


@lookup
def workflows_by_key(project: int, keys: frozenset[int]) -> QuerySet[Workflow]:
    return Workflow.objects.filter(project=project, pk__in=keys).order_by()


def library_of(project: Project, *known: Workflow) -> Library:
    """The project's workflows, each read once, with all the callees of one document together.
    It also finds the other projects' macros that the project pins or could pin."""
    latest: dict[str, Workflow | None] = {workflow.name: workflow for workflow in known}

    @cache
    def shared(callee: str, number: int) -> Mapping[Reference, Definition]:
        bundle = copies.bundle_for(project, (callee, number))
        return bundle.definitions(callee) if bundle else {}

    @cache
    def find(reference: Reference) -> Definition | None:
        name, number = reference
        if is_shared(reference):
            return shared("/".join(name.split("/")[:2]), number).get(reference) if number else None
        if name not in latest:
            documents = (workflow.document for workflow in latest.values() if workflow)
            called = {step.callee for document in documents for step in calling_steps(document)}
            wanted = {name, *called} - latest.keys()
            latest.update(dict.fromkeys(wanted))
            latest.update({w.name: w for w in _named(project.pk, frozenset(wanted))})
        workflow = latest[name]
        if workflow is None or number in (None, workflow.revision):
            return workflow.definition if workflow else None
        revision = workflow.revisions.filter(number=number).first()
        return Definition(as_today(revision), revision.number) if revision else None

    return find


def warnings(workflow: Workflow) -> list[Finding]:
    """What an author should know before the run: broken bindings, unknown variables, races."""
    document, library = workflow.document, library_of(workflow.project, workflow)
    precheck = Precheck(library, workflow.project.variables.values_list("name", flat=True))
    races = (
        Finding(race.step, ("after",), race.message)
        for race in StepOrder(document, library).races()
    )
    return [
        *precheck.failures(document),
        *unbound_inputs(document, library),
        *races,
        *unseen_variables(document),
        *_missing_connections(workflow),
    ]


def _missing_connections(workflow: Workflow) -> Iterator[Finding]:
    steps = [s for s in workflow.document.steps if isinstance(s, ImportQuery) and not s.disabled]
    granted = {*workflow.project.connections.values_list("name", flat=True)} if steps else set()
    for step in steps:
        if step.connection not in granted:
            yield Finding(step.name, ("connection",), not_granted(step.connection))
