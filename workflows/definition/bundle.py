"""One revision of a shared macro, with all the macros that it calls: what another project pins."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from macroportal.messages import Invalid
from workflows.definition.calling import MacroCall
from workflows.definition.document import Document, read_document
from workflows.definition.fields import Model, field
from workflows.definition.library import (
    Definition,
    Library,
    Reference,
    calling,
    calling_steps,
    missing,
    reference,
    unused_name,
)
from workflows.definition.validation import validate

CALLS = "calls"
MAX_CALLED = 1000


class Numbered(Model, extra="allow"):
    """A document, with its revision's number beside its own keys."""

    revision: int = field("Revision", ge=1, le=2**31 - 1, strict=True)


class _Listed(Numbered):
    calls: list[Numbered] = field("Calls", default=[], max_length=MAX_CALLED)


def _brief(document: Document) -> dict[str, Any]:
    return document.to_json(brief=True)


@dataclass(frozen=True)
class Bundle:
    macro: Definition
    # At any depth. The steps name them as they are named here, with no project and no revision.
    called: tuple[Definition, ...]

    @classmethod
    def of(cls, macro: Definition, library: Library) -> "Bundle":
        """With what it calls in that library now."""
        names: dict[Reference, str] = {}
        called: list[Definition] = []

        def name_of(key: Reference) -> str:
            callee = library(key)
            if callee is None or not callee.document.is_macro:
                return missing(key[0].rpartition("/")[2])
            if key not in names:
                names[key] = unused_name(callee.document.name, set(names.values()))
                called.append(taken(callee, names[key]))
            return names[key]

        def taken(definition: Definition, name: str) -> Definition:
            document = definition.document
            named = {
                s.name: calling(s, name_of(reference(s)), None) for s in calling_steps(document)
            }
            steps = [
                named.get(s.name, s).model_copy(update={"position": None}) for s in document.steps
            ]
            # Not its tests, whose rows may come from its project's tables.
            keys = ("type", "description", "variables", "ports")
            kept = {key: getattr(document, key) for key in keys} | {"name": name, "steps": steps}
            return Definition(validate(Document, kept), definition.revision)

        own = taken(macro, macro.document.name)
        return cls(own, tuple(sorted(called, key=lambda one: one.document.name)))

    @classmethod
    def from_json(cls, data: object) -> "Bundle":
        """Raises `Invalid`."""
        listed, called = validate(_Listed, data), []
        for index, one in enumerate(listed.calls):
            try:
                called.append(_definition(one))
            except Invalid as invalid:
                raise Invalid(((CALLS, index, *at), said) for at, said in invalid.errors) from None
        return cls(_definition(listed), tuple(called))

    def to_json(self, dump: Callable[[Document], dict[str, Any]] = _brief) -> dict[str, Any]:
        own, *called = ({"revision": one.revision} | dump(one.document) for one in self.macros)
        return own | ({CALLS: called} if called else {})

    @property
    def text(self) -> str:
        return json.dumps(self.to_json(), ensure_ascii=False)

    @property
    def macros(self) -> tuple[Definition, ...]:
        return (self.macro, *self.called)

    def named(self, name: str) -> "Bundle":
        macro = Definition(self.macro.document.changed(name=name), self.macro.revision)
        return Bundle(macro, self.called)

    def is_like(self, other: "Bundle") -> bool:
        """Whether the two hold the same documents, whatever their revisions' numbers."""
        mine, theirs = (
            json.dumps([_brief(one.document) for one in bundle.macros]) for bundle in (self, other)
        )
        return mine == theirs

    def definitions(self, callee: str) -> dict[Reference, Definition]:
        """For the steps that call it as `project/macro`. What it calls is `project/macro/other`
        at the same revision, so that no other macro is ever found in its place."""
        number = self.macro.revision

        def pinning(found: Definition) -> Definition:
            steps = [
                calling(step, f"{callee}/{step.macro}", number)
                if isinstance(step, MacroCall)
                else step
                for step in found.document.steps
            ]
            return Definition(found.document.changed(steps=steps), found.revision)

        names = [callee, *(f"{callee}/{one.document.name}" for one in self.called)]
        return {(name, number): pinning(one) for name, one in zip(names, self.macros, strict=True)}


@lru_cache(maxsize=256)
def parsed_bundle(text: str) -> Bundle:
    return Bundle.from_json(json.loads(text))


def _definition(numbered: Numbered) -> Definition:
    return Definition(read_document(numbered.model_extra), numbered.revision)
