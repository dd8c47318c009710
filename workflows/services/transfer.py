"""Exporting and importing workflows as YAML."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.db import transaction

from macroportal.messages import FieldPath, Invalid, Message, Problem
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role
from workflows.definition.document import Document, read_document
from workflows.definition.fields import Model, Query, Script, field
from workflows.definition.library import Definition, Reference, reachable
from workflows.definition.validation import validate
from workflows.models import Workflow
from workflows.services import consequences, saving, yaml_text
from workflows.services.consequences import Consequence
from workflows.services.finding import get_workflow, library_of
from workflows.services.pins import Pin, Repinning, revisions_like
from workflows.services.references import ports_as_in
from workflows.services.yaml_text import Node

# In a workflow of a file: those of its revisions that the file's steps pin.
PINNED = "pinned_revisions"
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


class _Numbered(Model, extra="allow"):
    revision: int = field("Revision", ge=1, strict=True)


class _WithPinned(Model, extra="allow"):
    pinned_revisions: list[_Numbered] = field("Revisions", default=[], max_length=MAX_WORKFLOWS)


def to_yaml(document: Document, pinned: Sequence[Definition] = ()) -> str:
    earlier = [{"revision": one.revision} | _as_data(one.document) for one in pinned]
    for data in earlier:
        del data["name"]
    return yaml_text.write(_as_data(document) | ({PINNED: earlier} if earlier else {}))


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
        revisions.setdefault(name, []).append(found[name, number])
    return "---\n".join(to_yaml(latest.document, pinned) for latest, *pinned in revisions.values())


def import_file(
    user: Actor, project: Project, content: bytes, accept: Callable[[Report], bool] = bool
) -> Report:
    """Create or replace every workflow of the file, or none. The others are left alone.

    Nothing is saved unless the report is accepted.
    """
    require(user, project, Role.EDITOR)
    nodes = read_nodes(content)
    in_file, pinned = _read(nodes)
    with saving.exclusively(user, project):
        present = {w.name: w for w in project.workflows.all()}

        def put() -> Report:
            _restore_former_ports(user, present, in_file)
            pins = Repinning({w.name: w for w in project.workflows.all()}, in_file, pinned)
            documents = [pins.repinned(document) for document in in_file]
            try:
                saving.put_all(user, project, documents, pins.added)
            except Invalid as invalid:
                raise _located(nodes, invalid.errors) from None
            return Report([_imported(d, present.get(d.name), pins) for d in documents], pins.doubts)

        names = {document.name for document in in_file}
        trial = consequences.tried(user, project, names, put, lambda found: True)
        report = Report(trial.result.workflows, [*trial.result.consequences, *trial.consequences])
        transaction.set_rollback(not accept(report))
    return report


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


def documents_of(nodes: list[Node]) -> list[Document]:
    return _read(nodes)[0]


def _read(nodes: list[Node]) -> tuple[list[Document], dict[Pin, Document]]:
    documents: dict[str, Document] = {}
    pinned: dict[Pin, Document] = {}

    def errors(data: Any) -> Iterator[tuple[FieldPath, Message]]:
        inside: FieldPath = ()
        try:
            is_mapping = isinstance(data, dict)
            document = read_document(_without(data, PINNED) if is_mapping else data)
            if documents.setdefault(document.name, document) is not document:
                yield ("name",), _used_twice(document.name)
            validate(_WithPinned, data)
            for index, earlier in enumerate(data.get(PINNED, [])):
                inside, number = (PINNED, index), earlier["revision"]
                revision = read_document(_without(earlier, "revision") | {"name": document.name})
                if pinned.setdefault((document.name, number), revision) is not revision:
                    yield (*inside, "revision"), _used_twice(f"{document.name} #{number}")
        except Invalid as invalid:
            yield from (((*inside, *path), message) for path, message in invalid.errors)

    if found := [((n, *at), said) for n, one in enumerate(nodes) for at, said in errors(one.value)]:
        raise _located(nodes, found)
    return list(documents.values()), pinned


def _without(data: dict[str, Any], key: str) -> dict[str, Any]:
    return {other: value for other, value in data.items() if other != key}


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
