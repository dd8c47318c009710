"""Whom a macro is shared with and who calls it, as far as one of its owners may know."""

from collections.abc import Collection
from dataclasses import dataclass

from macroportal.messages import Invalid, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, projects_of, require
from macroportal.projects.models import Project, Role
from workflows.definition.prechecks import SharedPrecheck, step_failed
from workflows.models import CallingStep, Share, Workflow
from workflows.services import saving
from workflows.services.finding import library_of
from workflows.services.references import IN_LATEST_REVISION


@dataclass(frozen=True)
class Sharing:
    everyone: bool
    # Only the user's own projects are ever named. The others are counted.
    projects: list[Project]
    other_projects: int
    calling_workflows: int
    calling_projects: list[Project]
    other_calling_projects: int


def sharing_of(user: Actor, macro: Workflow) -> Sharing:
    require(user, macro.project, Role.OWNER)
    own = list(projects_of(user))
    chosen = set(macro.shares.values_list("project", flat=True))
    steps = CallingStep.objects.filter(IN_LATEST_REVISION, shared__source=macro)
    callers = dict(steps.values_list("revision__workflow", "revision__workflow__project"))
    calling, keys = set(callers.values()), {project.pk for project in own}
    return Sharing(
        everyone=None in chosen,
        projects=[project for project in own if project.pk in chosen],
        other_projects=len(chosen - keys - {None}),
        calling_workflows=len(callers),
        calling_projects=[project for project in own if project.pk in calling],
        other_calling_projects=len(calling - keys),
    )


def fault_if_shared(macro: Workflow) -> Message | None:
    """Why another project's call is sure to fail, as where it uses a project's variable."""
    fault = SharedPrecheck(library_of(macro.project, macro)).certain_failure(macro.document)
    return step_failed(fault.step, fault.message) if fault else None


def share(
    user: Actor,
    macro: Workflow,
    projects: Collection[str] = (),
    *,
    everyone: bool = False,
    keep_others: bool = False,
) -> None:
    """With the projects of these slugs and no others. `keep_others` keeps those that the user is
    not in, and so cannot name."""
    require(user, macro.project, Role.OWNER)
    own = dict(projects_of(user).exclude(pk=macro.project_id).values_list("slug", "pk"))
    if unknown := [slug for slug in projects if slug not in own]:
        message = Message("“%(name)s” is not another project of yours.", name=unknown[0])
        raise Invalid([(("projects",), message)])
    with saving.exclusively(user, macro.project):
        macro = saving.fresh(macro, None)
        if projects or everyone:
            macro.check_is_macro()
        before = set(macro.shares.values_list("project", flat=True))
        wanted: set[int | None] = {own[slug] for slug in projects}
        wanted |= before - {None, *own.values()} if keep_others else set()
        wanted |= {None} if everyone else set()
        if wanted != before:
            macro.shares.all().delete()
            Share.objects.bulk_create(Share(macro=macro, project_id=key) for key in wanted)
            audit.record(user, macro, audit.CHANGE, _logged(wanted))
            saving.update_shared(user, macro.project)


def _logged(projects: set[int | None]) -> Message:
    if None in projects:
        return Message("Shared with everyone.")
    if projects:
        return Message("Shared with chosen projects: %(count)s.", count=len(projects))
    return Message("No longer shared.")
