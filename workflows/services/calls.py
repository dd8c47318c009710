"""The steps that call a workflow, and whether each still fits it."""

from collections.abc import Iterable
from dataclasses import dataclass

from macroportal.messages import Message
from macroportal.projects.models import Project
from workflows.definition.calling import Calling, MacroCall, SubWorkflow
from workflows.definition.document import Document
from workflows.definition.library import Reference, calling_steps, reference
from workflows.definition.passing import Inside
from workflows.definition.port_changes import unmade_outputs
from workflows.definition.prechecks import Precheck, step_failed, unbound_inputs
from workflows.definition.rules import Finding, step_breaches
from workflows.models import Workflow
from workflows.services.finding import library_of
from workflows.services.references import callers


@dataclass(frozen=True)
class Caller:
    workflow: str
    step: str
    problems: list[Message]


class CallCheck:
    """Finds the calls that would fail, by their own fault or by one in what they call."""

    def __init__(self, project: Project, workflows: Iterable[Workflow]) -> None:
        self._library = library_of(project, *workflows)
        self._precheck = Precheck(self._library, project.variables.values_list("name", flat=True))
        self._inside: dict[Reference, Message | None] = {}

    def broken(self, document: Document) -> list[Finding]:
        unbound = list(unbound_inputs(document, self._library))
        found: list[Finding] = []
        for step in calling_steps(document):
            faults = list(step_breaches(step, document, self._library))
            faults += ((f.path, f.message) for f in unbound if f.step == step.name)
            if not faults and isinstance(step, SubWorkflow):
                faults += Inside(step, self._library).ignored_variables()
            if not faults and (inner := self._fault_inside(step)):
                faults.append(((), inner))
            found += (Finding(step.name, path, message) for path, message in faults)
        return found

    def _fault_inside(self, step: Calling) -> Message | None:
        key = reference(step)
        if key not in self._inside and (definition := self._library(key)):
            callee = definition.document
            faults = (f for f in self.broken(callee) if not callee.steps_by_name[f.step].disabled)
            fault = next(faults, None)
            # Unlike a workflow, a macro cannot be given a variable that it lacks.
            if fault is None and isinstance(step, MacroCall):
                fault = self._precheck.failure_inside(step, callee)
            if fault:
                self._inside[key] = step_failed(fault.step, fault.message, callee.name)
            else:
                self._inside[key] = next(unmade_outputs(callee), None)
        return self._inside.get(key)


def checked_callers(workflow: Workflow) -> list[Caller]:
    """The broken ones come first."""
    # Not a subquery, which PostgreSQL runs once for each workflow until it has statistics.
    keys = list(callers(workflow).order_by().values_list("revision__workflow", flat=True))
    calling = workflow.project.workflows.filter(pk__in=keys)
    check = CallCheck(workflow.project, [workflow, *calling])
    found = []
    for holder in calling:
        broken = check.broken(holder.document)
        for step in calling_steps(holder.document):
            if step.callee == workflow.name:
                problems = [finding.message for finding in broken if finding.step == step.name]
                found.append(Caller(holder.name, step.name, problems))
    return sorted(found, key=lambda caller: not caller.problems)


def broken_calls(project: Project, workflows: Iterable[Workflow]) -> dict[int, list[Finding]]:
    """By the workflow's key."""
    workflows = list(workflows)
    check = CallCheck(project, workflows)
    return {workflow.pk: check.broken(workflow.document) for workflow in workflows}
