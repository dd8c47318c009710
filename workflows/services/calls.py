"""The steps that call a workflow, and whether each still fits it."""

from dataclasses import dataclass

from macroportal.messages import Message
from workflows.definition.library import calling_steps
from workflows.definition.prechecks import unbound_inputs
from workflows.definition.rules import step_breaches
from workflows.models import Workflow
from workflows.services.finding import callers, library_of


@dataclass(frozen=True)
class Caller:
    workflow: str
    step: str
    problems: list[Message]


def checked_callers(workflow: Workflow) -> list[Caller]:
    """The broken ones come first."""
    # Not a subquery, which PostgreSQL runs once for each workflow until it has statistics.
    keys = list(callers(workflow).order_by().values_list("revision__workflow", flat=True))
    calling = workflow.project.workflows.filter(pk__in=keys)
    library = library_of(workflow.project, workflow, *calling)
    found = []
    for holder in calling:
        document = holder.document
        unbound = list(unbound_inputs(document, library))
        for step in calling_steps(document):
            if step.callee == workflow.name:
                problems = [message for _, message in step_breaches(step, document, library)]
                problems += (finding.message for finding in unbound if finding.step == step.name)
                found.append(Caller(holder.name, step.name, problems))
    return sorted(found, key=lambda caller: not caller.problems)
