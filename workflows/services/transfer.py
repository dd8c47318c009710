"""Exporting and importing workflows as YAML."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.db import transaction

from macroportal.messages import FieldPath, Invalid, Message, Problem
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role
from workflows.definition.bundle import Bundle, Numbered
from workflows.definition.document import Document, read_document
from workflows.definition.fields import Model, Query, Script, field
from workflows.definition.library import (
    Definition,
    Reference,
    is_shared,
    reachable,
    reference,
    shared_calls,
)
from workflows.definition.validation import validate
from workflows.models import PinnedMacro, Workflow
from workflows.services import consequences, saving, yaml_text
from workflows.services.consequences import Consequence
from workflows.services.finding import get_workflow, library_of
from workflows.services.pins import Pin, Repinning, revisions_like
from workflows.services.references import ports_as_in
from workflows.services.sharing import copies
from workflows.services.yaml_text import Node

# In a workflow of a file: those of its revisions that the file's steps pin.
PINNED = "pinned_revisions"
# And the other projects' macros that it calls, in those revisions or in its latest.
SHARED = "shared_macros"
MAX_FILE_MB = 5
MAX_FILE_BYTES = MAX_FILE_MB * 1024**2
MAX_WORKFLOWS = 1000
MAX_ERRORS = 50


class Outcome(StrEnum):
    CREATED = "created"
    REPLACED = "replaced"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Imported:
    document: Document
    outcome: Outcome
    # The revision that the project had before, or 0.
    based_on: int
    # The pinned revisions that the project lacked.
    added: list[Document]


@dataclass(frozen=True)
class Report:
    workflows: list[Imported]
    consequences: list[Consequence]


class _Shared(Model, extra="allow"):
    project: str = field("Project", pattern="^[-a-zA-Z0-9_]+$", max_length=60)


class _WithPinned(Model, extra="allow"):
    pinned_revisions: list[Numbered] = field("Revisions", default=[], max_length=MAX_WORKFLOWS)
    shared_macros: list[_Shared] = field("Macros", default=[], max_length=MAX_WORKFLOWS)


@dataclass(frozen=True)
class Contents:
    documents: list[Document]
    pinned: dict[Pin, Document]
    # Each with its place in the file.
    shared: list[tuple[FieldPath, Reference, Bundle]]


def to_yaml(
    document: Document, pinned: Sequence[Definition] = (), shared: Sequence[PinnedMacro] = ()
) -> str:
    more = {
        PINNED: [_without(_numbered(one), "name") for one in pinned],
        SHARED: [_shared_data(copy) for copy in shared],
    }
    return yaml_text.write(_as_data(document) | {key: held for key, held in more.items() if held})


def _shared_data(copy: PinnedMacro) -> dict[str, Any]:
    return {"project": copy.callee.partition("/")[0]} | copy.bundle.to_json(_as_data)


def _numbered(definition: Definition) -> dict[str, Any]:
    return {"revision": definition.revision} | _as_data(definition.document)


def _as_data(document: Document) -> dict[str, Any]:
    data = document.to_json(brief=True)
    for step, dumped in zip(document.steps, data["steps"], strict=True):
        for key, value in dumped.items():
            if isinstance(getattr(step, key, None), Query | Script):
                dumped[key] = yaml_text.Block(value)
    return data


def export(project: Project, names: Sequence[str] = ()) -> str:
    """The named workflows with all that they call, or all of them, in an order that no collation
    changes."""
    chosen = [get_workflow(project, name) for name in set(names)] or list(project.workflows.all())
    library = library_of(project, *chosen)
    found: dict[Reference, Definition] = {(w.name, None): w.definition for w in chosen}
    for workflow in chosen:
        found |= reachable(workflow.document, library)
    revisions: dict[str, list[Definition]] = {}
    for name, number in sorted(found, key=lambda key: (key[0], key[1] or 0)):
        if not is_shared((name, number)):
            revisions.setdefault(name, []).append(found[name, number])
    held = {(copy.callee, copy.revision): copy for copy in project.pinned_macros.all()}

    def written(latest: Definition, *pinned: Definition) -> str:
        steps = (step for one in (latest, *pinned) for step in shared_calls(one.document))
        keys = sorted({(step.callee, step.revision or 0) for step in steps})
        return to_yaml(latest.document, pinned, [held[key] for key in keys])

    return "---\n".join(written(*definitions) for definitions in revisions.values())


def import_file(
    user: Actor, project: Project, content: bytes, accept: Callable[[Report], bool] = bool
) -> Report:
    """Create or replace every workflow of the file, or none. The others are left alone.

    Nothing is saved unless the report is accepted.
    """
    require(user, project, Role.EDITOR)
    nodes = read_nodes(content)
    contents = contents_of(nodes)
    in_file, pinned = contents.documents, contents.pinned
    with saving.exclusively(user, project):
        present = {w.name: w for w in project.workflows.all()}

        def put() -> Report:
            _restore_former_ports(user, present, in_file)
            pins = Repinning({w.name: w for w in project.workflows.all()}, in_file, pinned)
            documents = [pins.repinned(document) for document in in_file]
            try:
                shared = _take_shared(project, contents)
                saving.put_all(user, project, documents, pins.added, shared)
            except Invalid as invalid:
                raise _located(nodes, invalid.errors) from None
            copies.drop_uncalled(project)
            imported = [_imported(d, present.get(d.name), pins) for d in documents]
            return Report(imported, [*pins.doubts, *_from_file_alone(imported, shared)])

        names = {document.name for document in in_file}
        trial = consequences.tried(user, project, names, put, lambda found: True)
        report = Report(trial.result.workflows, [*trial.result.consequences, *trial.consequences])
        transaction.set_rollback(not accept(report))
    return report


def _take_shared(project: Project, contents: Contents) -> dict[Reference, PinnedMacro]:
    taken = {}
    for path, key, bundle in contents.shared:
        try:
            taken[key] = copies.keep_from_file(project, key, bundle)
        except Problem as problem:
            raise Invalid([(path, problem.message)]) from None
    return taken


def _from_file_alone(
    imported: list[Imported], shared: Mapping[Reference, PinnedMacro]
) -> Iterator[Consequence]:
    for document in (one.document for one in imported if one.outcome is not Outcome.UNCHANGED):
        for step in shared_calls(document):
            if (copy := shared.get(reference(step))) and copy.source_id is None:
                said = Message(
                    "It will run the file’s copy of revision %(number)s of “%(name)s”. No such "
                    "macro is shared with this project, so no newer revision will be offered.",
                    name=copy.callee,
                    number=copy.revision,
                )
                yield Consequence(document.name, step.name, said)


def _restore_former_ports(
    user: Actor, present: Mapping[str, Workflow], in_file: list[Document]
) -> None:
    """A macro as it was before a port was renamed takes its callers back, as its revision would."""
    for document in in_file:
        old = present.get(document.name)
        if old and old.revisions.filter(carries_callers=True).exists():
            same = next(revisions_like(document, old.revisions.all()), None)
            if same and ports_as_in(same):
                saving.restore(user, same)


def _imported(document: Document, old: Workflow | None, pins: Repinning) -> Imported:
    added = [other for other in pins.added if other.name == document.name]
    if old is None:
        return Imported(document, Outcome.CREATED, 0, added)
    outcome = Outcome.UNCHANGED if old.holds(document) else Outcome.REPLACED
    return Imported(document, outcome, old.revision, added)


def read_nodes(content: bytes) -> list[Node]:
    """One for each workflow. A YAML document is a workflow or a list of them."""
    if len(content) > MAX_FILE_BYTES:
        raise Problem(
            "The file is larger than %(limit)s MB. Split it into several.", limit=MAX_FILE_MB
        )
    nodes = [
        node
        for top in yaml_text.read(content)
        for node in (top.children.values() if isinstance(top.value, list) else [top])
        if node.value is not None
    ]
    if not nodes:
        raise Problem("The file holds no workflow.")
    if len(nodes) > MAX_WORKFLOWS:
        raise Problem(
            "The file holds more than %(limit)s workflows. Split it into several.",
            limit=MAX_WORKFLOWS,
        )
    return nodes


def contents_of(nodes: list[Node]) -> Contents:
    documents: dict[str, Document] = {}
    pinned: dict[Pin, Document] = {}
    shared: list[tuple[FieldPath, Reference, Bundle]] = []

    def errors(place: int, data: Any) -> Iterator[tuple[FieldPath, Message]]:
        inside: FieldPath = ()
        try:
            is_mapping = isinstance(data, dict)
            document = read_document(_without(data, PINNED, SHARED) if is_mapping else data)
            if documents.setdefault(document.name, document) is not document:
                yield ("name",), _used_twice(document.name)
            validate(_WithPinned, data)
            for index, earlier in enumerate(data.get(PINNED, [])):
                inside, number = (PINNED, index), earlier["revision"]
                revision = read_document(_without(earlier, "revision") | {"name": document.name})
                if pinned.setdefault((document.name, number), revision) is not revision:
                    yield (*inside, "revision"), _used_twice(f"{document.name} #{number}")
            for index, macro in enumerate(data.get(SHARED, [])):
                inside = (SHARED, index)
                bundle = Bundle.from_json(_without(macro, "project"))
                key = (f"{macro['project']}/{bundle.macro.document.name}", bundle.macro.revision)
                shared.append(((place, *inside), key, bundle))
        except Invalid as invalid:
            yield from (((*inside, *path), message) for path, message in invalid.errors)

    if found := [
        ((n, *at), said) for n, one in enumerate(nodes) for at, said in errors(n, one.value)
    ]:
        raise _located(nodes, found)
    return Contents(list(documents.values()), pinned, shared)


def _without(data: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {other: value for other, value in data.items() if other not in keys}


def _used_twice(name: str) -> Message:
    return Message("The name “%(name)s” is used twice.", name=name)


def _located(nodes: list[Node], errors: list[tuple[FieldPath, Message]]) -> Invalid:
    """Each error's path starts with its workflow's place in the file."""

    def message(path: FieldPath, reason: Message) -> Message:
        node, inner = nodes[int(path[0])], path[1:]
        line, place = node.line_of(inner), ".".join(map(str, inner))
        if not isinstance(node.value, dict):
            return Message("Line %(line)s: %(reason)s", line=line, reason=reason)
        return Message(
            "Line %(line)s, workflow “%(name)s”, %(path)s: %(reason)s",
            line=line,
            name=str(node.value.get("name") or "?")[:100],
            path=place,
            reason=reason,
        )

    return Invalid((path, message(path, reason)) for path, reason in errors[:MAX_ERRORS])
