"""Standard to advanced, advanced to macro, and back."""

from macroportal.messages import Conflict, Invalid
from macroportal.projects.access import Actor
from workflows.definition.document import WorkflowType, dump_step
from workflows.models import Workflow
from workflows.services.saving import update


def convert_to_advanced(user: Actor, workflow: Workflow) -> Workflow:
    """Chain the steps, so that their order holds."""
    document = workflow.document
    if document.type is not WorkflowType.STANDARD:
        raise Conflict("“%(name)s” is not a standard workflow.", name=workflow.name)
    steps = [dump_step(step) | {"after": document.graph[step.name]} for step in document.steps]
    changed = document.changed(type=WorkflowType.ADVANCED, steps=steps)
    return update(user, workflow, changed, workflow.revision)


def convert_to_macro(user: Actor, workflow: Workflow) -> Workflow:
    if workflow.is_macro:
        raise Conflict("“%(name)s” is already a macro.", name=workflow.name)
    if workflow.type != WorkflowType.ADVANCED:
        raise Conflict(
            "Only an advanced workflow can become a macro. Convert “%(name)s” to advanced first.",
            name=workflow.name,
        )
    changed = workflow.document.changed(type=WorkflowType.MACRO)
    try:
        return update(user, workflow, changed, workflow.revision)
    except Invalid as invalid:
        raise Conflict.of(invalid.message) from None


def demote(user: Actor, workflow: Workflow) -> Workflow:
    """The ports stay stored. Callers stay too, and fail until the next conversion."""
    workflow.check_is_macro()
    changed = workflow.document.changed(type=WorkflowType.ADVANCED)
    return update(user, workflow, changed, workflow.revision)
