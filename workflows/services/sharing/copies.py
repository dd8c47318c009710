"""A project's own copies of the shared macros that it pins."""

from macroportal.messages import Problem
from macroportal.projects.models import Project
from workflows.definition.bundle import Bundle
from workflows.definition.library import Reference
from workflows.models import PinnedMacro, Workflow
from workflows.services.sharing import offers


def held(project: Project, key: Reference) -> PinnedMacro | None:
    callee, number = key
    if number is None or "\0" in callee:
        return None
    return project.pinned_macros.filter(callee=callee, revision=number).first()


def bundle_for(project: Project, key: Reference) -> Bundle | None:
    """What a step runs, or would run once it is saved."""
    found = held(project, key) or offers.offered(project, key)
    return found.bundle if found else None


def keep(project: Project, callee: str, bundle: Bundle, source: Workflow | None) -> PinnedMacro:
    number = bundle.macro.revision
    copy, _ = project.pinned_macros.get_or_create(
        callee=callee, revision=number, defaults={"content": bundle.text, "source": source}
    )
    if not copy.bundle.is_like(bundle):
        raise Problem(
            "This project already pins a different macro as revision %(number)s of “%(name)s”, "
            "and cannot hold both. Choose another revision.",
            name=callee,
            number=number,
        )
    if source and copy.source_id is None:
        copy.source = source
        copy.save(update_fields=["source"])
    return copy


def keep_from_file(project: Project, key: Reference, bundle: Bundle) -> PinnedMacro:
    """It has a source only where the very same macro is shared with the project."""
    shared = offers.offered(project, key)
    source = shared.revision.workflow if shared and shared.bundle.is_like(bundle) else None
    return keep(project, key[0], bundle, source)


def drop_uncalled(project: Project) -> None:
    project.pinned_macros.filter(called_by=None).delete()
