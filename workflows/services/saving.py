"""Saving, renaming, restoring and deleting workflows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from django.db import transaction

from macroportal.messages import Conflict, FieldPath, Invalid, Message, Problem
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role
from workflows.definition.calling import Calling
from workflows.definition.carrying import NewNames
from workflows.definition.document import Document
from workflows.definition.library import (
    MISSING,
    Definition,
    Library,
    Reference,
    called_by,
    is_shared,
    reference,
)
from workflows.definition.renames import evident_renames
from workflows.definition.rules import breaches, is_far_too_deep
from workflows.models import CallingStep, FormerName, PinnedMacro, Revision, Step, Workflow, stored
from workflows.services import deleted
from workflows.services.finding import library_of
from workflows.services.references import as_today, callers, calls_in_use, ports_as_in
from workflows.services.sharing import bundling, pinning

NONE_CARRIED: NewNames = {}
NONE_GIVEN: Mapping[Reference, PinnedMacro] = {}


class Stale(Conflict):
    """Someone else saved the workflow since it was read."""


def put(
    user: Actor, project: Project, document: Document, based_on: int | None = None
) -> tuple[Workflow, bool]:
    """Create or replace the workflow of the document's name. Says whether it is new."""
    with exclusively(user, project):
        workflow = project.workflows.filter(name=document.name).first()
        if workflow:
            _check_fresh(workflow, based_on)
        _refuse(_new_breaches(document, workflow, _library_with(document, project)))
        saved = _write(user, project, workflow, document)
        update_shared(user, project)
        return saved, workflow is None


def put_all(
    user: Actor,
    project: Project,
    documents: Sequence[Document],
    pinned: Sequence[Document] = (),
    shared: Mapping[Reference, PinnedMacro] = NONE_GIVEN,
) -> None:
    """Create or replace workflows that may call each other, all or none.

    Each of `pinned` first becomes a revision of its workflow, for the others to pin. `shared`
    holds the other projects' macros that came with them, and need not be shared with this one.
    """
    with exclusively(user, project):
        present = {
            w.name: w for w in project.workflows.filter(name__in=[d.name for d in documents])
        }
        revisions = []
        for index, document in enumerate([*pinned, *documents]):
            old = present.get(document.name)
            if index < len(pinned) or not (old and old.holds(document)):
                revisions.append(_revise(user, project, old, document))
                present[document.name] = revisions[-1].workflow
        # Last, since a caller may come before its callee.
        places = {document.name: index for index, document in enumerate(documents)}
        for revision in revisions:
            try:
                _write_calls(revision, shared)
            except Invalid as invalid:
                place = places[revision.document.name]
                raise Invalid(((place, *path), said) for path, said in invalid.errors) from None
        library = library_of(project, *present.values())
        _refuse(
            ((index, *path), message)
            for index, document in enumerate(documents)
            for path, message in _grave_breaches(document, library)
        )
        update_shared(user, project)


def create(user: Actor, project: Project, document: Document) -> Workflow:
    with exclusively(user, project):
        _check_free(project, document.name)
        return put(user, project, document)[0]


def update(
    user: Actor,
    workflow: Workflow,
    document: Document,
    based_on: int | None,
    carried: NewNames = NONE_CARRIED,
) -> Workflow:
    """Save a new revision, unless there is one newer than `based_on`.

    Callers follow a new name, and their bindings follow the `carried` ports.
    """
    with exclusively(user, workflow.project):
        current = fresh(workflow, based_on)
        _refuse(_new_breaches(document, current, _library_with(document, workflow.project)))
        if is_renamed := document.name != current.name:
            _check_free(workflow.project, document.name)
            _forget_name(current)
            current.former_names.create(name=current.name)
        _write(user, workflow.project, current, document, carried)
        if is_renamed or carried:
            _bring_up_to_date(user, {step.workflow for step in callers(current)})
        update_shared(user, workflow.project)
        return current


def rearrange(workflow: Workflow, document: Document) -> None:
    """Save other places on the canvas, which is no new revision. Call it inside `exclusively`."""
    workflow.content = stored(document)
    workflow.save(update_fields=["content"])
    workflow.revisions.filter(number=workflow.revision).update(content=workflow.content)


def restore(user: Actor, revision: Revision, based_on: int | None = None) -> Workflow:
    """It calls what it called then, even what was deleted since. Callers follow its ports back."""
    project = revision.workflow.project
    with exclusively(user, project):
        current = fresh(revision.workflow, based_on)
        revision = current.revisions.get(pk=revision.pk)
        for callee in (returned := deleted.bring_back(revision)):
            _write_steps(callee, callee.document)
            audit.record(user, callee, audit.ADDITION, f"#{callee.revision}")
        _bring_up_to_date(user, returned)
        document, carried = as_today(revision), ports_as_in(revision)
        _write(user, project, current, document, carried)
        if carried:
            _bring_up_to_date(user, {step.workflow for step in callers(current)})
        _refuse(_grave_breaches(document, library_of(project, current)))
        update_shared(user, project)
        return current


def duplicate(user: Actor, workflow: Workflow, name: str) -> Workflow:
    with exclusively(user, workflow.project):
        document = fresh(workflow, None).document.changed(name=name)
        _check_free(workflow.project, name)
        return _write(user, workflow.project, None, document)


def delete(user: Actor, workflow: Workflow) -> None:
    with exclusively(user, workflow.project):
        current = fresh(workflow, None)
        holders = dict.fromkeys(
            step.workflow.name if step.is_in_latest else str(step.revision)
            for step in calls_in_use(current)
        )
        if holders:
            raise Conflict(
                "“%(name)s” is still called by: %(callers)s. Remove those steps first.",
                name=current.name,
                callers=", ".join(holders),
            )
        audit.record(user, current, audit.DELETION)
        _forget_name(current)
        deleted.remove(current)


def update_shared(user: Actor, project: Project) -> None:
    """After a change, inside `exclusively`. A shared macro gets a revision when one that it calls
    has changed, since a revision means the same to every project that pins it."""
    if macros := bundling.shared_macros(project):
        for macro in bundling.with_changed_callees(macros):
            _write_calls(_revise(user, project, macro, macro.document))
        bundling.bundle_new_revisions(project, macros)


@contextmanager
def exclusively(user: Actor, project: Project) -> Iterator[None]:
    """One save at a time in a project, so that two cannot make a cycle between them."""
    require(user, project, Role.EDITOR)
    with transaction.atomic():
        Project.objects.select_for_update(no_key=True).filter(pk=project.pk).exists()
        yield


def fresh(workflow: Workflow, based_on: int | None) -> Workflow:
    """As it is now. Raises `Stale` if it is gone, or newer than `based_on`."""
    current = workflow.project.workflows.filter(pk=workflow.pk).first()
    if current is None:
        raise Stale("“%(name)s” was deleted meanwhile.", name=workflow.name)
    _check_fresh(current, based_on)
    return current


def _check_fresh(workflow: Workflow, based_on: int | None) -> None:
    if based_on is not None and based_on != workflow.revision:
        latest = workflow.revisions.select_related("user").get(number=workflow.revision)
        raise Stale(
            "%(user)s saved “%(name)s” while you were editing it (revision %(number)s). Nothing "
            "was overwritten: look at that change, then save again.",
            user=str(latest.user) if latest.user else Message("Someone"),
            name=workflow.name,
            number=workflow.revision,
        )


def _check_free(project: Project, name: str) -> None:
    if project.workflows.filter(name=name).exists():
        message = Message("The project already has a workflow “%(name)s”.", name=name)
        raise Invalid([(("name",), message)])


def _forget_name(workflow: Workflow) -> None:
    """Its name must not lead to a workflow that had it before."""
    FormerName.objects.filter(workflow__project=workflow.project, name=workflow.name).delete()


def _library_with(document: Document, project: Project) -> Library:
    """The project's workflows as they would be with this one saved."""
    draft = Workflow(name=document.name, content=stored(document), revision=0)
    after, before = library_of(project, draft), library_of(project)

    def find(reference: Reference) -> Definition | None:
        return after(reference) if reference[1] is None else before(reference)

    return find


def _new_breaches(
    document: Document, workflow: Workflow | None, library: Library
) -> Iterator[tuple[FieldPath, Message]]:
    """A step that someone else's change broke does not keep its author from saving the others."""
    found = breaches(document, library)
    old = breaches(workflow.document, library) if workflow and found else []
    known = {(finding.step, finding.path, str(finding.message)) for finding in old}
    places = list(document.steps_by_name)
    for finding in found:
        if (finding.step, finding.path, str(finding.message)) not in known:
            yield ("steps", places.index(finding.step), *finding.path), finding.message


def _grave_breaches(document: Document, library: Library) -> Iterator[tuple[FieldPath, Message]]:
    """For a document that was written at another time or place. A call that no longer fits its
    callee is let in, and is then marked as broken."""
    places = list(document.steps_by_name)
    for finding in breaches(document, library):
        step = document.steps_by_name[finding.step]
        may_be_broken = not (document.is_macro and step.effect)
        if isinstance(step, Calling) and may_be_broken and not is_far_too_deep(step, library):
            reached = {name for name, _ in called_by(step, library)}
            if step.callee.startswith(MISSING) or (reached and document.name not in reached):
                continue
        yield ("steps", places.index(finding.step), *finding.path), finding.message


def _refuse(errors: Iterator[tuple[FieldPath, Message]]) -> None:
    if found := list(errors):
        raise Invalid(found)


def _bring_up_to_date(user: Actor, workflows: Iterable[Workflow]) -> None:
    for workflow in workflows:
        _write(user, workflow.project, workflow, as_today(workflow.latest))


def _write(
    user: Actor,
    project: Project,
    old: Workflow | None,
    document: Document,
    carried: NewNames = NONE_CARRIED,
) -> Workflow:
    if old and old.holds(document):
        return old
    revision = _revise(user, project, old, document, carried)
    _write_calls(revision)
    return revision.workflow


def _revise(
    user: Actor,
    project: Project,
    old: Workflow | None,
    document: Document,
    carried: NewNames = NONE_CARRIED,
) -> Revision:
    if document.name.startswith(MISSING):
        raise Problem("A workflow’s name cannot start with “%(start)s”.", start=MISSING.strip())
    workflow, content = old or Workflow(project=project, revision=0), stored(document)
    renames = evident_renames(old.document, document) if old else {}
    if carried:
        renames["ports"] = dict(carried)
    workflow.name, workflow.type = str(document.name), document.type.value
    workflow.description, workflow.content = str(document.description), content
    workflow.revision += 1
    workflow.save()
    revision = workflow.revisions.create(
        number=workflow.revision,
        content=content,
        user_id=user.pk,
        renames=renames,
        carries_callers=bool(carried),
    )
    _write_steps(workflow, document)
    audit.record(user, workflow, audit.CHANGE if old else audit.ADDITION, f"#{workflow.revision}")
    return revision


def _write_steps(workflow: Workflow, document: Document) -> None:
    workflow.steps.all().delete()
    Step.objects.bulk_create(
        Step(
            workflow=workflow,
            position=position,
            name=step.name,
            type=step.type,
            reads=sorted(step.reads),
            writes=sorted(step.writes),
        )
        for position, step in enumerate(document.steps)
    )


def _write_calls(revision: Revision, shared: Mapping[Reference, PinnedMacro] = NONE_GIVEN) -> None:
    steps = {n: s for n, s in enumerate(revision.document.steps) if isinstance(s, Calling)}
    names = [step.callee for step in steps.values()]
    named = Workflow.objects.filter(project=revision.workflow.project_id, name__in=names)
    callees = dict(named.values_list("name", "pk"))
    numbers = [step.revision for step in steps.values() if step.revision]
    pinnable = Revision.objects.filter(workflow__in=callees.values(), number__in=numbers)
    pins: dict[Reference, int] = {
        (name, number): pk
        for name, number, pk in pinnable.values_list("workflow__name", "number", "pk")
    }
    held = dict(shared)
    for position, step in steps.items():
        if is_shared(key := reference(step)) and key not in held:
            try:
                held[key] = pinning.pin(revision.workflow, key)
            except Problem as problem:
                raise Invalid([(("steps", position, "macro"), problem.message)]) from None
    CallingStep.objects.bulk_create(
        CallingStep(
            revision=revision,
            position=position,
            name=step.name,
            type=step.type,
            callee_id=callees.get(step.callee),
            pinned_id=pins.get(reference(step)),
            shared=held.get(reference(step)),
        )
        for position, step in steps.items()
    )
