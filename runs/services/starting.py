"""Asking for a run. All that it will use is fixed here, before it waits for a worker."""

from collections.abc import Collection, Mapping, Sequence, Set
from contextlib import suppress
from difflib import get_close_matches
from pathlib import PurePosixPath
from typing import IO, Any, BinaryIO, cast
from uuid import uuid4

from django.contrib.auth.models import AnonymousUser
from django.db import IntegrityError, transaction

from macroportal.files.limits import check_file_size
from macroportal.files.options import ImportOptions
from macroportal.messages import Conflict, Invalid, Message, Problem
from macroportal.projects.access import Actor, require
from macroportal.projects.documents import Documents, no_held_file
from macroportal.projects.models import Project, Role
from macroportal.warehouse.sql.names import checked_name
from macroportal.warehouse.sql.placeholders import escaped
from macroportal.warehouse.sql.values import Value
from runs.engine.run import lifecycle
from runs.engine.workflow.runner import step_id
from runs.models import Run, StepRun
from runs.services.earlier_files import earlier_file
from workflows.definition.bindings import InputBinding
from workflows.definition.document import Document
from workflows.definition.fields import AnyKey, Given, Key, Model, field
from workflows.definition.library import reachable
from workflows.definition.order import StepOrder
from workflows.definition.prechecks import step_failed
from workflows.definition.validation import validate
from workflows.models import Workflow, parsed, stored
from workflows.services.finding import library_of

UPLOADS = "uploads"


class Unordered(Conflict):
    """Two steps use one table in no set order. The editor of `workflow` can add the edge."""

    workflow = step = ""


class Variables(Model):
    variables: dict[Key, Given] = field("Variables", default={}, max_length=500)


class TestVariables(Variables):
    variables: dict[AnyKey, Given] = field("Variables", default={}, max_length=500)


def start(
    user: Actor,
    workflow: Workflow,
    variables: Mapping[str, object] = {},
    *,
    only: Sequence[str] | None = None,
    changed_only: bool = False,
    idempotency_key: str = "",
) -> Run:
    """`variables` holds `Value`s or their JSON forms. `only` names the steps to run.

    With `changed_only`, it passes over the steps and calls that are up to date.
    """
    require(user, workflow.project, Role.EDITOR)
    same = workflow.runs.filter(idempotency_key=idempotency_key)
    if idempotency_key and (first := same.first()):
        return first
    run = prepared(user, workflow)
    if unknown := sorted(set(only or ()) - run.document.steps_by_name.keys()):
        raise Invalid([(("only",), Message("There is no step “%(name)s”.", name=unknown[0]))])
    run.only, run.changed_only, run.idempotency_key = only, changed_only, idempotency_key
    give_variables(run, variables)
    refuse_races(run)
    try:
        return enqueue(run)
    except IntegrityError:
        if idempotency_key and (first := same.first()):
            return first
        raise


def prepared(user: Actor, workflow: Workflow) -> Run:
    """An unsaved run of the workflow's latest revision."""
    if workflow.is_macro:
        raise Conflict(
            "“%(name)s” is a macro, and runs only when it is called. Give it a test run, or put a "
            "Macro Run step in a workflow.",
            name=workflow.name,
        )
    run = _new(user, workflow.project, workflow=workflow, name=workflow.name)
    run.revision, run.content = workflow.revision, workflow.content
    return with_callees(run)


def unsaved_run(project: Project, document: Document) -> Run:
    """For trying a document's steps from a page."""
    return with_callees(_new(AnonymousUser(), project, content=stored(document)))


def give_variables(
    run: Run, variables: Mapping[str, object], relative: Set[str] = frozenset()
) -> None:
    """`relative` names those that a schedule works out from its due time."""
    defaults = run.scope
    run.variables = typed_like(variables, defaults)
    _refuse_misspelt(run, defaults.keys())
    _refuse_hidden_from_macro(run, relative)


def start_test(
    user: Actor,
    macro: Workflow,
    inputs: Mapping[str, InputBinding | Mapping[str, Any]],
    variables: Mapping[str, object] = {},
) -> Run:
    """Call a macro alone, and publish nothing. `variables` serve the bindings' filters."""
    require(user, macro.project, Role.EDITOR)
    macro.check_is_macro()
    step = {"name": macro.name, "type": "macro_run", "macro": macro.name, "inputs": dict(inputs)}
    run = _new(user, macro.project, workflow=macro, name=macro.name, kind=Run.Kind.TEST)
    run.revision, run.content = macro.revision, _alone("test run", step)
    given = validate(TestVariables, {"variables": dict(variables)}).variables
    run.variables = {name: value.to_json() for name, value in given.items()}
    return enqueue(with_callees(run))


def hold_upload(user: Actor, project: Project, file: IO[bytes]) -> str:
    """Keep a file for a preview and its import. Returns the token that finds it again."""
    require(user, project, Role.EDITOR)
    check_file_size(cast(BinaryIO, file))
    return Documents(project).hold(f"{UPLOADS}-{uuid4().hex}", file)


def open_upload(project: Project, token: str) -> IO[bytes]:
    # Exports that are not yet published are held too, and must stay out of sight.
    if not token.startswith(f"{UPLOADS}-"):
        raise no_held_file()
    return Documents(project).open_held(token)


def start_upload(
    user: Actor,
    project: Project,
    table: str,
    token: str,
    filename: str,
    options: ImportOptions,
    *,
    fresh: bool = False,
    accept_changes: bool = False,
    mode: str = "replace",
    keys: Sequence[str] = (),
) -> Run:
    """`fresh` leaves aside what the table remembers of its last file."""
    require(user, project, Role.EDITOR)
    open_upload(project, token).close()
    path = "upload"
    with suppress(Problem):
        path = Documents.checked_path(PurePosixPath(filename).name)
    # A file that updates rows by key often has only some of their columns.
    accept_changes = accept_changes or bool(keys)
    earlier = earlier_file(project, table, fresh=fresh, accept_changes=accept_changes)
    step = {
        "name": "import",
        "type": "import_file",
        "path": escaped(path),
        "target": escaped(checked_name(table)),
        "options": options.model_dump() | {"sheet": options.sheet and escaped(options.sheet)},
        "mode": mode,
        "keys": list(keys),
        "remembered": earlier.remembered,
        "on_change": earlier.on_change,
    }
    run = _new(user, project, name=table, kind=Run.Kind.UPLOAD, uploads={path: token})
    run.content = _alone("upload", step)
    return enqueue(run)


def with_callees(run: Run) -> Run:
    """Take what the run calls as it is now."""
    project = run.project
    found = reachable(run.document, library_of(project))
    named = project.workflows.filter(name__in={name for name, _ in found})
    keys = dict(named.values_list("name", "pk"))
    run.callees = [
        {
            "id": keys.get(name),
            "name": name,
            "pinned": pinned,
            "revision": d.revision,
            "content": stored(_to_run(d.document, run)),
        }
        for (name, pinned), d in found.items()
    ]
    run.occupies = [run.workflow_id] if run.kind == Run.Kind.WORKFLOW and run.workflow_id else []
    names = {name for (name, _), d in found.items() if not d.document.is_macro}
    run.occupies += [key for name, key in keys.items() if name in names]
    return run


def _to_run(callee: Document, run: Run) -> Document:
    """Its tests can be larger than all the rest."""
    return callee.changed(tests=[]) if callee.tests and run.kind != Run.Kind.TESTS else callee


def refuse_races(run: Run) -> None:
    own, inner = run.document, (parsed(callee["content"]) for callee in run.callees)
    for document in (own, *(document for document in inner if not document.is_macro)):
        only, inside = (run.only, None) if document is own else (None, document.name)
        for race in StepOrder(document, run.library).races(only):
            refusal = Unordered.of(step_failed(race.step, race.message, inside))
            refusal.workflow, refusal.step = document.name, race.step
            raise refusal


def enqueue(run: Run) -> Run:
    steps = [
        StepRun(
            id=step_id(run.id, step.name),
            run=run,
            path=step.name,
            position=position,
            name=step.name,
            type=step.type,
        )
        for position, step in enumerate(run.document.steps)
    ]
    with transaction.atomic():
        run.save(force_insert=True)
        StepRun.objects.bulk_create(steps)
        lifecycle.send(run.id)
    return run


def _new(user: Actor, project: Project, **fields: Any) -> Run:
    run = Run(project=project, user_id=user.pk, **fields)
    run.lineage = run.id
    run.project_variables = dict(project.variables.values_list("name", "value"))
    return run


def _alone(name: str, step: dict[str, Any]) -> str:
    """A workflow of one step. Its errors' paths start from the step."""
    try:
        return stored(validate(Document, {"name": f"({name})", "steps": [step]}))
    except Invalid as invalid:
        raise Invalid((path[2:], message) for path, message in invalid.errors) from None


def documents_of(run: Run) -> list[Document]:
    return [run.document, *(parsed(callee["content"]) for callee in run.callees)]


def variables_used(*documents: Document) -> set[str]:
    return {name for d in documents for step in d.steps for _, name in step.variables_used()}


def seen_by_steps(run: Run) -> set[str]:
    """The variables used by the steps that see the run's own, which a macro's do not."""
    return variables_used(*(d for d in documents_of(run) if not d.is_macro))


def _refuse_hidden_from_macro(run: Run, relative: Set[str]) -> None:
    """A macro that takes `month` from the project would close that month, whatever the run's."""
    changed = {n for n, value in run.variables.items() if value != run.project_variables.get(n)}
    unused = changed.union(relative) - seen_by_steps(run)
    for macro in (document for document in documents_of(run) if document.is_macro):
        own = {port.name for port in macro.inputs}.union(
            macro.variables, *(step.variables_set for step in macro.steps)
        )
        from_project = run.project_variables.keys() - own
        hidden = from_project & (unused | set(relative)) | unused & relative
        if names := sorted(hidden & variables_used(macro)):
            said = Message(
                "The macro “%(macro)s” uses {%(name)s}, and would not get this value: a macro sees "
                "only what its inputs are given. Bind {%(name)s} to an input of that name.",
                macro=macro.name,
                name=names[0],
            )
            raise Invalid([(("variables", names[0]), said)])


def _refuse_misspelt(run: Run, declared: Collection[str]) -> None:
    """`yaer=2027` would be passed over, and the run would close the stored year instead."""
    spelled = {name.lower(): name for name in declared if name not in run.variables}
    for name in sorted(run.variables.keys() - variables_used(*documents_of(run)) - set(declared)):
        for meant in get_close_matches(name.lower(), spelled, n=1, cutoff=0.75):
            message = Message(
                "Nothing uses a variable “%(name)s”. Did you mean “%(meant)s”?",
                name=name,
                meant=spelled[meant],
            )
            raise Invalid([(("variables", name), message)])


def typed_like(given: Mapping[str, object], defaults: Mapping[str, Value]) -> dict[str, Any]:
    """Text for a variable that has a type, as from a command line, must fit that type."""
    values, errors = {}, []
    for name, value in validate(Variables, {"variables": dict(given)}).variables.items():
        try:
            values[name] = value.in_place_of(defaults.get(name))
        except Problem as problem:
            errors.append((("variables", name), problem.message))
    if errors:
        raise Invalid(errors)
    return {name: value.to_json() for name, value in values.items()}
