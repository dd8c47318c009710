"""Fixing what each revision of a project's shared macros calls."""

from django.db.models import Exists, F, OuterRef

from macroportal.projects.models import Project
from workflows.definition.bundle import Bundle
from workflows.definition.library import Definition, Library, calling_steps
from workflows.models import Revision, Share, SharedRevision, Workflow
from workflows.services.finding import library_of
from workflows.services.references import as_today


def shared_macros(project: Project) -> list[Workflow]:
    return list(project.workflows.filter(Exists(Share.objects.filter(macro=OuterRef("pk")))))


def with_changed_callees(macros: list[Workflow]) -> list[Workflow]:
    """Those whose latest revision no longer does at home what it does for other projects."""
    callers = [macro for macro in macros if any(calling_steps(macro.document))]
    latest = SharedRevision.objects.select_related("revision__workflow__project").filter(
        revision__workflow__in=callers, revision__number=F("revision__workflow__revision")
    )
    return [shared.revision.workflow for shared in latest if not is_current(shared)]


def is_current(shared: SharedRevision) -> bool:
    """Whether the macros that it was bundled with are those that it calls at home today."""
    if not any(calling_steps(shared.revision.document)):
        return True
    library = library_of(shared.revision.workflow.project)
    return shared.bundle.is_like(_bundle(shared.revision, library))


def bundle_new_revisions(project: Project, macros: list[Workflow]) -> None:
    library = library_of(project, *macros)
    lacking = Revision.objects.filter(workflow__in=macros, shared=None).select_related("workflow")
    SharedRevision.objects.bulk_create(
        SharedRevision(revision=revision, content=_bundle(revision, library).text)
        for revision in lacking
        if revision.document.is_macro
    )


def _bundle(revision: Revision, library: Library) -> Bundle:
    return Bundle.of(Definition(as_today(revision), revision.number), library)
