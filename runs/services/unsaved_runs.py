"""A run that is never saved, for trying a document's steps from a page."""

from macroportal.projects.models import Project
from runs.models import Run
from runs.services.starting import with_callees
from workflows.definition.document import Document
from workflows.models import stored


def unsaved_run(project: Project, document: Document) -> Run:
    run = Run(project=project, content=stored(document))
    run.lineage = run.id
    run.project_variables = dict(project.variables.values_list("name", "value"))
    return with_callees(run)
