"""The workflows that a document may call, as they were at one moment."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

from workflows.definition.calling import Calling, MacroCall
from workflows.definition.document import Document, dump_step
from workflows.definition.fields import Name
from workflows.definition.validation import validate

# Starts the name of a callee that is gone. No workflow can take it, so none is called in its place.
MISSING = "[missing] "


@dataclass(frozen=True)
class Definition:
    document: Document
    revision: int


# A workflow's name and the pinned revision, or None for the latest. A name holds no slash, so
# another project's macro is `project/macro`.
Reference: TypeAlias = tuple[str, int | None]
Library: TypeAlias = Callable[[Reference], Definition | None]


def reference(step: Calling) -> Reference:
    return str(step.callee), step.revision


def is_shared(key: Reference) -> bool:
    return "/" in key[0]


def missing(name: str) -> str:
    return (MISSING + name.removeprefix(MISSING))[: Name.max_length].strip()


def unused_name(name: str, taken: set[str]) -> str:
    numbered = (f"{name[: Name.max_length - 7]} ({number})" for number in count(2))
    return next(n for n in numbered if n not in taken) if name in taken else name


def calling(step: Calling, name: str, revision: int | None) -> Calling:
    """The same step, with another callee."""
    if reference(step) == (name, revision):
        return step
    data = dump_step(step, brief=True) | {"revision": revision}
    if not isinstance(step, MacroCall):
        return validate(type(step), data | {"workflow": name})
    project, _slash, macro = name.rpartition("/")
    return validate(type(step), data | {"project": project or None, "macro": macro})


def calling_steps(document: Document) -> Iterator[Calling]:
    return (step for step in document.steps if isinstance(step, Calling))


def shared_calls(document: Document) -> Iterator[MacroCall]:
    return (step for step in document.steps if isinstance(step, MacroCall) and step.project)


def reachable(document: Document, library: Library) -> dict[Reference, Definition]:
    """All that a document calls, at any depth. A pinned revision comes with the latest one,
    which says whether the workflow is still a macro."""
    found: dict[Reference, Definition] = {}
    waiting = [document]
    while waiting:
        for step in calling_steps(waiting.pop()):
            for key in (reference(step), (str(step.callee), None)):
                if key not in found and (definition := library(key)):
                    found[key] = definition
                    waiting.append(definition.document)
    return found


def called_by(step: Calling, library: Library) -> dict[Reference, Definition]:
    """What a step calls, and then all that this calls. Nothing where its callee is missing."""
    callee = library(reference(step))
    return {reference(step): callee, **reachable(callee.document, library)} if callee else {}
