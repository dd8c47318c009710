"""The macros that other projects share with a project, and their revisions."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from macroportal.projects.models import Project
from workflows.definition.document import WorkflowType
from workflows.definition.library import Reference
from workflows.models import Share, SharedRevision, Workflow


def shared_with(project: Project) -> QuerySet[Workflow]:
    shares = Share.objects.filter(Q(project=project) | Q(project=None), macro=OuterRef("pk"))
    macros = Workflow.objects.filter(Exists(shares), type=WorkflowType.MACRO)
    others = macros.exclude(project=project).select_related("project")
    return others.order_by("project__slug", "name")


def callee_of(macro: Workflow) -> str:
    return f"{macro.project.slug}/{macro.name}"


def macro_named(project: Project, callee: str) -> Workflow | None:
    slug, _slash, name = callee.partition("/")
    if "\0" in callee:
        return None
    return shared_with(project).filter(project__slug=slug, name=name).first()


def revisions_of(macro: Workflow) -> QuerySet[SharedRevision]:
    """Newest first."""
    found = SharedRevision.objects.filter(revision__workflow=macro)
    return found.select_related("revision__workflow").order_by("-revision__number")


def numbers_of(macro: Workflow) -> list[int]:
    return list(revisions_of(macro).values_list("revision__number", flat=True))


def offered(project: Project, key: Reference) -> SharedRevision | None:
    macro = macro_named(project, key[0])
    return revisions_of(macro).filter(revision__number=key[1] or 0).first() if macro else None
