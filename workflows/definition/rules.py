"""What a workflow may hold and call. Checked on save, on conversion and again at run time."""

from collections.abc import Iterator
from dataclasses import dataclass

from macroportal.messages import FieldPath, Message
from workflows.definition.bindings import mismatches
from workflows.definition.calling import Calling, MacroCall
from workflows.definition.document import Document
from workflows.definition.library import Library, Reference, calling_steps, is_shared, reference
from workflows.definition.step import Step

MAX_DEPTH = 16


@dataclass(frozen=True)
class Finding:
    step: str
    # From the step.
    path: FieldPath
    message: Message


def breaches(document: Document, library: Library) -> list[Finding]:
    return [
        Finding(step.name, path, message)
        for step in document.steps
        for path, message in step_breaches(step, document, library)
    ]


def step_breaches(
    step: Step, document: Document, library: Library
) -> Iterator[tuple[FieldPath, Message]]:
    if document.is_macro and step.effect:
        yield ("type",), forbidden_in_macro(step)
    elif isinstance(step, Calling):
        if message := _bad_callee(step, library) or _bad_nesting(step, document, library):
            yield ("macro" if isinstance(step, MacroCall) else "workflow",), message
        elif isinstance(step, MacroCall) and (macro := library(reference(step))):
            yield from mismatches(macro.document.ports, step.inputs, step.outputs)


def forbidden_in_macro(step: Step) -> Message:
    assert step.effect
    return Message(
        "A macro cannot hold the step “%(step)s”: %(reason)s. Move it to the caller.",
        step=step.name,
        reason=step.effect.value,
    )


def not_shared(key: Reference) -> Message:
    """The same words whether or not there is such a project, macro or revision."""
    return Message(
        "Revision %(number)s of “%(name)s” is not shared with this project. Choose a macro from "
        "the library.",
        name=key[0],
        number=key[1] or 0,
    )


def _bad_callee(step: Calling, library: Library) -> Message | None:
    name = str(step.callee)
    latest, chosen = library((name, None)), library(reference(step))
    if is_shared(reference(step)):
        if chosen is None:
            return not_shared(reference(step))
        latest = chosen
    if latest is None:
        return Message("The project has no workflow or macro “%(name)s”.", name=name)
    if chosen is None:
        return Message(
            "“%(name)s” has no revision %(number)s.", name=name, number=step.revision or 0
        )
    are_macros = {latest.document.is_macro, chosen.document.is_macro}
    if isinstance(step, MacroCall):
        if False in are_macros:
            return Message(
                "“%(name)s” is not a macro. Convert it to a macro, or choose another.", name=name
            )
        return None
    if True in are_macros:
        return Message(
            "“%(name)s” is a macro, which this step cannot run. Put a Macro Run step in the "
            "caller instead.",
            name=name,
        )
    return None


def is_far_too_deep(step: Calling, library: Library) -> bool:
    """Past any chain that ordinary edits can have left, and soon past what can be gone through."""
    return any(len(chain) > 4 * MAX_DEPTH for chain in _chains(step, library))


def _bad_nesting(step: Calling, document: Document, library: Library) -> Message | None:
    for callees in _chains(step, library):
        chain = (document.name, *callees)
        if chain[-1] in chain[:-1]:
            return Message("These call each other in a cycle: %(chain)s.", chain=" → ".join(chain))
        if len(callees) + document.is_macro > MAX_DEPTH:
            return Message(
                "Calls are nested past the depth of %(limit)s: %(chain)s.",
                limit=MAX_DEPTH,
                chain=" → ".join(chain),
            )
    return None


def _chains(step: Calling, library: Library) -> Iterator[tuple[str, ...]]:
    """The names along each way down from a step. A cycle has no end, so the reader must stop."""
    return _chains_from(reference(step), (), library, {})


def _chains_from(
    key: Reference, above: tuple[str, ...], library: Library, walked: dict[Reference, int]
) -> Iterator[tuple[str, ...]]:
    """`walked` has the greatest depth at which each was met, so that a shared callee is not gone
    through each time."""
    chain = (*above, key[0])
    yield chain
    if walked.get(key, 0) < len(chain) and (definition := library(key)):
        for inner in calling_steps(definition.document):
            yield from _chains_from(reference(inner), chain, library, walked)
        walked[key] = len(chain)
