"""Exporting and importing workflows as YAML."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from django.db import transaction

from macroportal.messages import FieldPath, Invalid, Message, Problem
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role
from workflows.definition.document import Document, read_document
from workflows.definition.fields import Query, Script
from workflows.services import saving, yaml_text
from workflows.services.finding import get_workflow
from workflows.services.yaml_text import Node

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


def to_yaml(document: Document) -> str:
    data = document.to_json(brief=True)
    for step, dumped in zip(document.steps, data["steps"], strict=True):
        for key, value in dumped.items():
            if isinstance(getattr(step, key, None), Query | Script):
                dumped[key] = yaml_text.Block(value)
    return yaml_text.write(data)


def export(project: Project, names: Sequence[str] = ()) -> str:
    """The named workflows, or all of them, in an order that no collation changes."""
    chosen = [get_workflow(project, name) for name in set(names)] or project.workflows.all()
    return "---\n".join(to_yaml(w.document) for w in sorted(chosen, key=lambda w: w.name))


def import_file(
    user: Actor, project: Project, content: bytes, *, dry_run: bool = False
) -> list[Imported]:
    """Create or replace every workflow of the file, or none. The others are left alone."""
    require(user, project, Role.EDITOR)
    nodes = read_nodes(content)
    documents = documents_of(nodes)
    with transaction.atomic():
        Project.objects.select_for_update(no_key=True).filter(pk=project.pk).exists()
        present = {w.name: w for w in project.workflows.all()}
        try:
            saving.put_all(user, project, documents)
        except Invalid as invalid:
            raise _located(nodes, invalid.errors) from None
        transaction.set_rollback(dry_run)

    def imported(document: Document) -> Imported:
        if (old := present.get(document.name)) is None:
            return Imported(document, Outcome.CREATED, 0)
        same = old.holds(document)
        return Imported(document, Outcome.UNCHANGED if same else Outcome.REPLACED, old.revision)

    return list(map(imported, documents))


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
    documents: dict[str, Document] = {}

    def errors() -> Iterator[tuple[FieldPath, Message]]:
        for index, node in enumerate(nodes):
            try:
                document = read_document(node.value)
            except Invalid as invalid:
                yield from (((index, *path), message) for path, message in invalid.errors)
                continue
            if documents.setdefault(document.name, document) is not document:
                said = Message("The name “%(name)s” is used twice.", name=document.name)
                yield (index, "name"), said

    if found := list(errors()):
        raise _located(nodes, found)
    return list(documents.values())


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
