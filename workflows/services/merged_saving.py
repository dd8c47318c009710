"""Saving what someone changed in the revision that they opened, with all that was saved since."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.db.models import QuerySet

from macroportal.messages import Invalid
from macroportal.projects.access import Actor
from workflows.definition.carrying import check_free, with_tests_renamed, with_uses_renamed
from workflows.definition.document import Document
from workflows.definition.merging import Choice, Merged, Version, merge
from workflows.definition.renames import Renames, followed
from workflows.models import Revision, Workflow
from workflows.services import saving
from workflows.services.references import as_today


@dataclass(frozen=True)
class Opened:
    """The revision that a page was drawn from."""

    number: int
    # Its calls follow their callees' new names and ports, which are no one's change to it.
    document: Document
    as_shown: Document


@dataclass(frozen=True)
class Edit:
    opened: Opened
    # The opened document as its author wants it.
    document: Document
    renames: Renames = field(default_factory=dict)
    choices: Mapping[str, Choice] = field(default_factory=dict)
    # Whether the macro's steps and its callers follow the renamed ports. Its tests always do.
    carries: bool = False


def opened(workflow: Workflow, number: int) -> Opened:
    if number == workflow.revision:
        return Opened(number, workflow.document, workflow.document)
    if revision := workflow.revisions.filter(number=number).first():
        shown = revision.document
        return Opened(number, as_today(revision).changed(name=shown.name), shown)
    raise saving.Stale("“%(name)s” was deleted meanwhile.", name=workflow.name)


def step_names(workflow: Workflow, since: Opened) -> dict[str, str]:
    """What each step of that revision is called now. Those that were deleted are left out."""
    names = followed(since.document, "steps", renames_since(workflow, since.number))
    return {old: new for old, new in names.items() if new in workflow.document.steps_by_name}


def merged(workflow: Workflow, edit: Edit) -> Merged:
    """What the edit would make of the workflow. Raises as `merge` does."""
    base, mine, number = edit.opened.document, edit.document, edit.opened.number
    # A `{year}` that was typed while a colleague renamed that port must still mean the port.
    for later in _since(workflow, number).filter(renames__has_key="ports"):
        ports, renames = later.document.ports, later.renames["ports"]
        if later.carries_callers:
            base, mine = (with_uses_renamed(document, ports, renames) for document in (base, mine))
        else:
            base, mine = (with_tests_renamed(document, renames) for document in (base, mine))
    theirs = Version(workflow.document, renames_since(workflow, number))
    return merge(base, Version(mine, [edit.renames]), theirs, edit.choices)


def save(user: Actor, workflow: Workflow, edit: Edit) -> Workflow:
    """Raises `Clashing`, or `Invalid` with paths in the edit's document."""
    with latest(user, workflow) as current:
        result = merged(current, edit)
        document, renamed = result.document, result.renames.get("ports", {})
        carried = renamed if edit.carries else {}
        try:
            if carried:
                check_free(document, carried)
                document = with_uses_renamed(document, document.ports, carried)
            else:
                document = with_tests_renamed(document, renamed)
            saved = saving.update(user, current, document, current.revision, carried)
        except Invalid as invalid:
            raise result.in_mine(invalid) from None
        # A form knows what it renamed, where a whole document leaves that to be inferred.
        saved.revisions.filter(number__gt=current.revision).update(renames=result.renames)
        return saved


@contextmanager
def latest(user: Actor, workflow: Workflow) -> Iterator[Workflow]:
    """The workflow as it is now, which no one else can change during the block."""
    with saving.exclusively(user, workflow.project):
        yield saving.fresh(workflow, None)


def _since(workflow: Workflow, number: int) -> QuerySet[Revision]:
    later = workflow.revisions.filter(number__gt=number, number__lte=workflow.revision)
    return later.order_by("number")


def renames_since(workflow: Workflow, number: int) -> list[Renames]:
    return list(_since(workflow, number).values_list("renames", flat=True))
