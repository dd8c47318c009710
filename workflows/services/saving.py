"""Saving, renaming, restoring and deleting workflows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction

from macroportal.messages import Conflict, FieldPath, Invalid, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role
from workflows.definition.calling import Calling, MacroCall
from workflows.definition.document import Document
from workflows.definition.library import Definition, Library, Reference, reference
from workflows.definition.renames import evident_renames
from workflows.definition.rules import breaches
from workflows.models import CallingStep, Revision, Step, Workflow, stored
from workflows.services.finding import IN_LATEST_REVISION, callers, library_of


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
        _refuse(_new_breaches(document, workflow, _with([document], project)))
        return _write(user, project, [(workflow, document)])[0], workflow is None


def put_all(user: Actor, project: Project, documents: Sequence[Document]) -> list[Workflow]:
    """Create or replace workflows that may call each other, all or none."""
    with exclusively(user, project):
        present = {
            w.name: w for w in project.workflows.filter(name__in=[d.name for d in documents])
        }
        library = _with(documents, project)
        _refuse(
            ((index, *path), message)
            for index, document in enumerate(documents)
            for path, message in _new_breaches(document, present.get(document.name), library)
        )
        return _write(user, project, [(present.get(d.name), d) for d in documents])


def create(user: Actor, project: Project, document: Document) -> Workflow:
    with exclusively(user, project):
        _check_free(project, document.name)
        return put(user, project, document)[0]


def update(user: Actor, workflow: Workflow, document: Document, based_on: int | None) -> Workflow:
    """Save a new revision, unless there is one newer than `based_on`. Callers follow a new name."""
    project = workflow.project
    with exclusively(user, project):
        current = project.workflows.filter(pk=workflow.pk).first()
        if current is None:
            raise Stale("“%(name)s” was deleted meanwhile.", name=workflow.name)
        _check_fresh(current, based_on)
        _refuse(_new_breaches(document, current, _with([document], project)))
        changes = []
        if document.name != current.name:
            _check_free(project, document.name)
            for caller in {step.workflow for step in callers(current)}:
                changes.append((caller, _following(caller.document, current, document.name)))
        return _write(user, project, [*changes, (current, document)])[-1]


def rearrange(workflow: Workflow, document: Document) -> None:
    """Save other places on the canvas, which is no new revision. Call it inside `exclusively`."""
    workflow.content = stored(document)
    workflow.save(update_fields=["content"])
    workflow.revisions.filter(number=workflow.revision).update(content=workflow.content)


def restore(user: Actor, revision: Revision, based_on: int | None = None) -> Workflow:
    workflow = revision.workflow
    return update(user, workflow, revision.document.changed(name=workflow.name), based_on)


def duplicate(user: Actor, workflow: Workflow, name: str) -> Workflow:
    with exclusively(user, workflow.project):
        document = workflow.document.changed(name=name)
        _check_free(workflow.project, name)
        return _write(user, workflow.project, [(None, document)])[0]


def delete(user: Actor, workflow: Workflow) -> None:
    with exclusively(user, workflow.project):
        if names := sorted({step.workflow.name for step in callers(workflow)} - {workflow.name}):
            raise Conflict(
                "“%(name)s” is still called by: %(callers)s. Remove those steps first.",
                name=workflow.name,
                callers=", ".join(names),
            )
        audit.record(user, workflow, audit.DELETION)
        workflow.called_by.exclude(IN_LATEST_REVISION).update(callee=None, pinned=None)
        workflow.delete()


@contextmanager
def exclusively(user: Actor, project: Project) -> Iterator[None]:
    """One save at a time in a project, so that two cannot make a cycle between them."""
    require(user, project, Role.EDITOR)
    with transaction.atomic():
        Project.objects.select_for_update(no_key=True).filter(pk=project.pk).exists()
        yield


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


def _with(documents: Sequence[Document], project: Project) -> Library:
    """The project's workflows as they would be with these saved."""
    drafts = {d.name: Workflow(name=d.name, content=stored(d), revision=0) for d in documents}
    after, before = library_of(project, *drafts.values()), library_of(project)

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


def _refuse(errors: Iterator[tuple[FieldPath, Message]]) -> None:
    if found := list(errors):
        raise Invalid(found)


def _following(caller: Document, callee: Workflow, name: str) -> Document:
    data = caller.to_json()
    for step, dumped in zip(caller.steps, data["steps"], strict=True):
        if isinstance(step, Calling) and step.callee == callee.name:
            dumped["macro" if isinstance(step, MacroCall) else "workflow"] = name
    return caller.changed(steps=data["steps"])


def _write(
    user: Actor, project: Project, changes: Sequence[tuple[Workflow | None, Document]]
) -> list[Workflow]:
    """Each change is a workflow, or None for a new one, with its next document."""
    saved, revisions = [], []
    for old, document in changes:
        if old and old.holds(document):
            saved.append(old)
        else:
            revisions.append(_revise(user, project, old, document))
            saved.append(revisions[-1].workflow)
    # Last, since a caller may come before its callee.
    for revision in revisions:
        _write_calls(revision)
    return saved


def _revise(user: Actor, project: Project, old: Workflow | None, document: Document) -> Revision:
    workflow, content = old or Workflow(project=project, revision=0), stored(document)
    renames = evident_renames(old.document, document) if old else {}
    workflow.name, workflow.type = str(document.name), document.type.value
    workflow.description, workflow.content = str(document.description), content
    workflow.revision += 1
    workflow.save()
    revision = workflow.revisions.create(
        number=workflow.revision, content=content, user_id=user.pk, renames=renames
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


def _write_calls(revision: Revision) -> None:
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
    CallingStep.objects.bulk_create(
        CallingStep(
            revision=revision,
            position=position,
            name=step.name,
            type=step.type,
            callee_id=callees.get(step.callee),
            pinned_id=pins.get(reference(step)),
        )
        for position, step in steps.items()
    )
