"""What a change to a project's variables would do to its workflows and schedules."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from django.db import transaction

from macroportal.messages import Message
from macroportal.projects.access import Actor
from macroportal.projects.models import Project
from workflows.definition.calling import FanOut, Loop
from workflows.definition.document import Document
from workflows.definition.prechecks import Precheck
from workflows.definition.rules import Finding
from workflows.services import saving
from workflows.services.consequences import Consequence, Trial, of_schedules
from workflows.services.finding import library_of

T = TypeVar("T")


def tried(
    user: Actor,
    project: Project,
    change: Callable[[], T],
    accept: Callable[[list[Consequence]], bool],
) -> Trial[T]:
    """Change the project's variables, and take that back unless its consequences are accepted."""
    with saving.exclusively(user, project):
        workflows = list(project.workflows.all())
        library, known = library_of(project, *workflows), of_schedules(workflows)
        before = Precheck(library, project.variables.values_list("name", flat=True))
        result = change()
        after = Precheck(library, project.variables.values_list("name", flat=True))
        found = [
            Consequence(workflow.name, finding.step, finding.message)
            for workflow in workflows
            for finding in _new_failures(workflow.document, before, after)
        ]
        found += (one for key, one in of_schedules(workflows).items() if key not in known)
        kept = accept(found)
        transaction.set_rollback(not kept)
    return Trial(result, found, kept)


def _new_failures(document: Document, before: Precheck, after: Precheck) -> Iterator[Finding]:
    if not (deleted := before.project_variables - after.project_variables):
        return
    known = {(finding.step, str(finding.message)) for finding in before.failures(document)}
    found = {(finding.step, str(finding.message)): finding for finding in after.failures(document)}
    yield from (finding for key, finding in found.items() if key not in known)
    lacking = deleted - document.variables.keys() - {port.name for port in document.inputs}
    passing = document.steps_by_name.keys() - {step for step, _ in found}
    for step in document.steps:
        # Which columns such a driver has is not known until it runs.
        is_open = isinstance(step, FanOut | Loop) and step.driver and not step.driver.columns
        if is_open and step.name in passing and not step.disabled:
            for name in sorted(lacking & {name for _, name in step.variables_used()}):
                said = Message(
                    "It uses {%(name)s}, and will fail unless its driver has a column of that "
                    "name.",
                    name=name,
                )
                yield Finding(step.name, (), said)
