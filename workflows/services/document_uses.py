"""The steps that name a document or a folder, for whoever is about to move it."""

from contextlib import suppress
from dataclasses import dataclass

from macroportal.messages import Problem
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from macroportal.warehouse.sql.placeholders import Variables, could_be, escaped, fill, split
from workflows.definition.fields import DocumentPath
from workflows.definition.paths import FolderPath


@dataclass(frozen=True)
class Use:
    workflow: str
    step: str
    # As the step has it.
    path: str


def uses_of(project: Project, path: str) -> list[Use]:
    """Of the path, or of anything under it, in the latest revisions."""
    names = Documents.checked_path(path).split("/")
    stored = project.typed_variables()
    return [
        Use(workflow.name, step.name, text)
        for workflow in project.workflows.order_by("name")
        for step in workflow.document.steps
        for _, text in step.texts
        if isinstance(text, DocumentPath | FolderPath)
        and _leads_to(text, names, {**stored, **workflow.document.variables})
    ]


def _leads_to(template: str, names: list[str], variables: Variables) -> bool:
    with suppress(Problem):
        if _starts_with(escaped(fill(template, variables)), names):
            return True
    return _starts_with(template, names)


def _starts_with(template: str, names: list[str]) -> bool:
    """A variable or a `*` may stand for any part of a name. Alone, they would name everything."""
    parts = [escaped(part) if isinstance(part, str) else "*" for part in split(template)]
    own = "".join(parts).split("/")[: len(names)]
    return (
        len(own) == len(names)
        and any(name.strip("*") for name in own)
        and all(map(could_be, (name.replace("*", "{any}") for name in own), names))
    )
