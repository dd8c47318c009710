"""The names that a form's pickers and its SQL editor offer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.dimensions.members import list_dimensions
from macroportal.warehouse.sql.placeholders import escaped
from macroportal.warehouse.tables import catalog
from workflows.definition.document import Document
from workflows.definition.ports import PortKind
from workflows.definition.step import Step

MAX_DOCUMENTS = 500


@dataclass(frozen=True)
class Suggestions:
    # Each table's columns, as far as they are known.
    tables: dict[str, list[str]]
    variables: list[str]
    dimensions: list[str]
    documents: list[str]


def suggestions(
    project: Project,
    document: Document | None = None,
    earlier: Sequence[Step] = (),
    *,
    with_documents: bool = False,
) -> Suggestions:
    """The names known to a step that follows `earlier`, or without a document, to the project."""
    with sessions.reading(project.database) as session:
        tables = {escaped(name): c for name, c in catalog.columns_by_table(session).items()}
        dimension_names = [escaped(found.name) for found in list_dimensions(session)]
    variables = {*project.variables.values_list("name", flat=True)}
    if document:
        variables |= document.variables.keys()
    if document and document.is_macro:
        tables = {
            str(p.name): list(p.declared) for p in document.inputs if p.kind is PortKind.TABLE
        }
        tables |= {
            str(p.name): list(p.declared) for p in document.outputs if p.kind is PortKind.TABLE
        }
        variables |= {port.name for port in document.inputs if port.kind is not PortKind.TABLE}
    for step in earlier:
        tables = {name: [] for name in step.writes} | tables
        variables |= step.variables_set
    paths = islice(_paths(Documents(project)), MAX_DOCUMENTS if with_documents else 0)
    return Suggestions(
        dict(sorted(tables.items())), sorted(variables), dimension_names, list(paths)
    )


def _paths(documents: Documents, folder: str = "") -> Iterator[str]:
    entries = documents.listing(folder)
    yield from (escaped(entry.path) for entry in entries if not entry.is_folder)
    for entry in entries:
        if entry.is_folder:
            yield from _paths(documents, entry.path)
