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
from workflows.definition.library import Definition, Library, Reference
from workflows.definition.ports import Direction
from workflows.definition.rules import breaches
from workflows.models import Binding, Port, Revision, Step, Workflow, stored
from workflows.services.finding import callers, library_of


class Stale(Conflict):
    """Someone else saved the workflow since it was read."""


def put(
    user: Actor, project: Project, document: Document, based_on: int | None = None
) -> tuple[Workflow, bool]:
    """Create or replace the workflow of the document's name. Says whether it is new."""
    with _editing(user, project):
        workflow = project.workflows.filter(name=document.name).first()
        if workflow:
            _check_fresh(workflow, based_on)
        _refuse(_new_breaches(document, workflow, _with([document], project)))
        return _write(user, project, workflow, document), workflow is None


def put_all(user: Actor, project: Project, documents: Sequence[Document]) -> list[Workflow]:
    """Create or replace workflows that may call each other, all or none."""
    with _editing(user, project):
        present = {
            w.name: w for w in project.workflows.filter(name__in=[d.name for d in documents])
        }
        library = _with(documents, project)
        _refuse(
            ((index, *path), message)
            for index, document in enumerate(documents)
            for path, message in _new_breaches(document, present.get(document.name), library)
        )
        return [_write(user, project, present.get(d.name), d) for d in documents]


def create(user: Actor, project: Project, document: Document) -> Workflow:
    with _editing(user, project):
        _check_free(project, document.name)
        return put(user, project, document)[0]


def update(user: Actor, workflow: Workflow, document: Document, based_on: int | None) -> Workflow:
    """Save a new revision, unless there is one newer than `based_on`. Callers follow a new name."""
    project = workflow.project
    with _editing(user, project):
        current = project.workflows.filter(pk=workflow.pk).first()
        if current is None:
            raise Stale("“%(name)s” was deleted meanwhile.", name=workflow.name)
        _check_fresh(current, based_on)
        _refuse(_new_breaches(document, current, _with([document], project)))
        if document.name != current.name:
            _check_free(project, document.name)
            for caller in {step.workflow for step in callers(current)}:
                _write(user, project, caller, _following(caller.document, current, document.name))
        return _write(user, project, current, document)


def restore(user: Actor, revision: Revision, based_on: int | None = None) -> Workflow:
    workflow = revision.workflow
    return update(user, workflow, revision.document.changed(name=workflow.name), based_on)


def duplicate(user: Actor, workflow: Workflow, name: str) -> Workflow:
    with _editing(user, workflow.project):
        document = workflow.document.changed(name=name)
        _check_free(workflow.project, name)
        return _write(user, workflow.project, None, document)


def delete(user: Actor, workflow: Workflow) -> None:
    with _editing(user, workflow.project):
        if names := sorted({step.workflow.name for step in callers(workflow)} - {workflow.name}):
            raise Conflict(
                "“%(name)s” is still called by: %(callers)s. Remove those steps first.",
                name=workflow.name,
                callers=", ".join(names),
            )
        audit.record(user, workflow, audit.DELETION)
        workflow.delete()


@contextmanager
def _editing(user: Actor, project: Project) -> Iterator[None]:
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


def _write(user: Actor, project: Project, old: Workflow | None, document: Document) -> Workflow:
    workflow, content = old or Workflow(project=project, revision=0), stored(document)
    if workflow.content == content:
        return workflow
    workflow.name, workflow.type = str(document.name), document.type.value
    workflow.description, workflow.content = str(document.description), content
    workflow.revision += 1
    workflow.save()
    workflow.revisions.create(number=workflow.revision, content=content, user_id=user.pk)
    _write_rows(workflow, document)
    audit.record(user, workflow, audit.CHANGE if old else audit.ADDITION, f"#{workflow.revision}")
    return workflow


def _write_rows(workflow: Workflow, document: Document) -> None:
    for model in (Step, Port, Binding):
        model.objects.filter(workflow=workflow).delete()
    Step.objects.bulk_create(
        Step(
            workflow=workflow,
            position=position,
            name=step.name,
            type=step.type,
            callee=step.callee if isinstance(step, Calling) else "",
            reads=sorted(step.reads),
            writes=sorted(step.writes),
        )
        for position, step in enumerate(document.steps)
    )
    Port.objects.bulk_create(
        Port(
            workflow=workflow,
            position=position,
            **port.model_dump(mode="json", exclude={"default", "columns"}, exclude_none=True),
        )
        for position, port in enumerate(document.ports)
    )
    Binding.objects.bulk_create(
        Binding(
            workflow=workflow,
            step=step.name,
            direction=direction.value,
            port=port,
            settings=binding.model_dump(mode="json", exclude_defaults=True),
        )
        for step in document.steps
        if isinstance(step, MacroCall)
        for direction, bound in ((Direction.INPUT, step.inputs), (Direction.OUTPUT, step.outputs))
        for port, binding in bound.items()
    )
