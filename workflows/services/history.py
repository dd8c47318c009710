"""Each person's changes to a workflow's steps, which they alone can undo and redo.

Undoing is one more edit, from the revision that the change made to the one before it. It is merged
like any other, so it keeps what was saved since or is refused.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from macroportal.messages import Conflict, Invalid, Message
from macroportal.projects.access import Actor
from workflows.definition.document import Document
from workflows.definition.merging import Clashing
from workflows.definition.renames import reversed_renames
from workflows.models import Change, Workflow
from workflows.services import editing, merged_saving, saving
from workflows.services.layout import places
from workflows.services.merged_saving import Edit, latest, opened, step_names

# For each person and workflow.
MAX_CHANGES = 100
# For each step, its place before and after.
Moves = Mapping[str, Sequence[Sequence[int]]]


@dataclass(frozen=True)
class Reversal:
    """The outcome of Undo or Redo."""

    workflow: Workflow
    label: Message
    # The revision that the change was made in.
    since: int
    # Why it was not done. It has then left the history, so that earlier changes can be reached.
    obstacle: Clashing | Invalid | Conflict | None = None


def change_steps(user: Actor, workflow: Workflow, edit: Edit, label: Message) -> Workflow:
    with latest(user, workflow) as current:
        known = edit.opened.document.steps_by_name
        if any(step.position and step.name not in known for step in edit.document.steps):
            saving.rearrange(current, editing.placed(current.document, {}))
        saved = merged_saving.save(user, current, edit)
        if saved.revision != current.revision:
            _record(user, saved, label, {})
        return saved


def rearrange(
    user: Actor, workflow: Workflow, arrange: Callable[[Workflow], Document], label: Message
) -> Workflow:
    """`arrange` is given the latest workflow, and changes only the positions in its document."""
    with latest(user, workflow) as current:
        if moves := _move(current, arrange(current)):
            _record(user, current, label, moves)
        return current


def last_move(workflow: Workflow) -> int | None:
    """A number that rises with each move in its latest revision."""
    changes = Change.objects.filter(revision__workflow=workflow, revision__number=workflow.revision)
    return changes.exclude(moves={}).order_by("-pk").values_list("pk", flat=True).first()


def next_change(user: Actor, workflow: Workflow, *, redo: bool) -> Change | None:
    """What Undo, or else Redo, would take back."""
    return _changes(user, workflow).filter(is_undo=redo).first()


def take_back(user: Actor, workflow: Workflow, *, redo: bool) -> Reversal:
    with latest(user, workflow) as current:
        change = next_change(user, current, redo=redo)
        if change is None:
            if redo:
                raise Conflict("You have nothing to redo.")
            raise Conflict("You have nothing to undo.")
        change.delete()
        try:
            with transaction.atomic():
                saved, moves = _reverse(user, current, change)
        except (Clashing, Invalid, Conflict) as obstacle:
            return Reversal(current, change.message, change.revision.number, obstacle)
        if moves or saved.revision != current.revision:
            _add(user, saved, change.message, moves, is_undo=not redo)
        return Reversal(saved, change.message, change.revision.number)


def _reverse(user: Actor, workflow: Workflow, change: Change) -> tuple[Workflow, Moves]:
    revision = change.revision
    after = opened(workflow, revision.number)
    if not change.moves:
        before = opened(workflow, revision.number - 1).document
        edit = Edit(after, before, reversed_renames(revision.renames))
        return merged_saving.save(user, workflow, edit), {}
    names = step_names(workflow, after)
    now = places(workflow.document)
    back = {
        names[name]: (x, y)
        for name, ((x, y), left_at) in change.moves.items()
        if now.get(names.get(name, "")) == tuple(left_at)
    }
    if not back:
        raise Conflict("Someone has moved or deleted the same steps since.")
    return workflow, _move(workflow, editing.placed(workflow.document, back))


def _move(workflow: Workflow, document: Document) -> Moves:
    before, after = places(workflow.document), places(document)
    saving.rearrange(workflow, document)
    return {name: (before[name], place) for name, place in after.items() if place != before[name]}


def _record(user: Actor, workflow: Workflow, label: Message, moves: Moves) -> None:
    changes = _changes(user, workflow)
    changes.filter(is_undo=True).delete()
    _add(user, workflow, label, moves, is_undo=False)
    Change.objects.filter(pk__in=changes.values("pk")[MAX_CHANGES:]).delete()


def _add(user: Actor, workflow: Workflow, label: Message, moves: Moves, *, is_undo: bool) -> None:
    revision = workflow.revisions.defer("content").get(number=workflow.revision)
    assert user.pk
    revision.changes.create(user_id=user.pk, moves=moves, label=label.to_json(), is_undo=is_undo)


def _changes(user: Actor, workflow: Workflow) -> QuerySet[Change]:
    """The newest first."""
    return Change.objects.filter(user=user.pk, revision__workflow=workflow).order_by("-pk")
