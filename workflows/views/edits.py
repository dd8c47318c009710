"""The edits that the editor's buttons, keys and drags ask for.

An edit is written `verb/argument/…`, with the names that steps have in the revision on the page.
Step names never contain a slash.
"""

from dataclasses import dataclass, replace

from django.http import HttpRequest

from macroportal.messages import Message, Problem
from workflows.definition.document import Document
from workflows.definition.merging import Clashing
from workflows.forms.clashes import StaleSave, stopped_by
from workflows.models import Workflow
from workflows.services import editing, history
from workflows.services.merged_saving import Edit, Opened, step_names


@dataclass(frozen=True)
class Outcome:
    workflow: Workflow
    # A step that the edit made, which is then selected.
    added: str = ""
    note: Message | None = None
    error: Message | None = None
    stale: StaleSave | None = None
    # After a clash, the same edit for the latest revision, if its steps are still there.
    refused_edit: str = ""


def make_edit(request: HttpRequest, workflow: Workflow, opened: Opened, edit: str) -> Outcome:
    match edit.split("/"):
        case ["undo" | "redo" as verb]:
            return _take_back(request, workflow, redo=verb == "redo")
        case ["tidy"]:
            label = Message("Tidy")
            return Outcome(history.rearrange(request.user, workflow, _tidied, label))
        case ["move", name, x, y]:
            return _move(request, workflow, opened, name, (_number(x), _number(y)))
        case ["up" | "down" | "reorder", name, *_]:
            _name_now(workflow, opened, name)
    document, label = _edited(opened.document, edit)
    try:
        saved = history.change_steps(request.user, workflow, Edit(opened, document), label)
    except Clashing as clashing:
        stale = stopped_by(clashing, request, workflow, opened.number)
        return Outcome(workflow, stale=stale, refused_edit=for_latest(edit, workflow, opened))
    added = document.steps_by_name.keys() - opened.document.steps_by_name.keys()
    return Outcome(saved, min(added, default=""))


def _edited(document: Document, edit: str) -> tuple[Document, Message]:
    """With the words for it on the button that undoes it."""
    match edit.split("/"):
        case ["connect", before, name]:
            label = Message("Connect “%(first)s” to “%(name)s”", first=before, name=name)
            return editing.connect(document, before, name), label
        case ["disconnect", before, name]:
            label = Message("Disconnect “%(first)s” from “%(name)s”", first=before, name=name)
            return editing.disconnect(document, before, name), label
        case ["disable", name]:
            label = Message("Disable “%(name)s”", name=name)
            return editing.set_disabled(document, name, True), label
        case ["enable", name]:
            label = Message("Enable “%(name)s”", name=name)
            return editing.set_disabled(document, name, False), label
        case ["duplicate", name]:
            return editing.duplicate(document, name), Message("Duplicate “%(name)s”", name=name)
        case ["delete", name]:
            return editing.delete(document, name), Message("Delete “%(name)s”", name=name)
        case ["up" | "down" as verb, name]:
            return editing.shift(document, name, -1 if verb == "up" else 1), _moved(name)
        case ["reorder", name, index]:
            return editing.reorder(document, name, _number(index)), _moved(name)
    raise _unknown()


def _move(
    request: HttpRequest, workflow: Workflow, opened: Opened, name: str, place: tuple[int, int]
) -> Outcome:
    def moved(latest: Workflow) -> Document:
        return editing.placed(latest.document, {_name_now(latest, opened, name): place})

    return Outcome(history.rearrange(request.user, workflow, moved, _moved(name)))


def _name_now(workflow: Workflow, opened: Opened, name: str) -> str:
    """To move a step that was deleted meanwhile is no clash, but it cannot be done."""
    names = step_names(workflow, opened)
    if name not in names:
        raise Problem("There is no step “%(name)s”.", name=name)
    return names[name]


def _tidied(latest: Workflow) -> Document:
    return editing.tidy(latest.document)


def _take_back(request: HttpRequest, workflow: Workflow, *, redo: bool) -> Outcome:
    reversal = history.take_back(request.user, workflow, redo=redo)
    workflow, label, obstacle = reversal.workflow, reversal.label, reversal.obstacle
    if obstacle is None and redo:
        return Outcome(workflow, note=Message("Redone: %(change)s.", change=label))
    if obstacle is None:
        return Outcome(workflow, note=Message("Undone: %(change)s.", change=label))
    if isinstance(obstacle, Clashing):
        stale = stopped_by(obstacle, request, workflow, reversal.since)
        reason = Message("That would remove work that was saved since.")
    else:
        stale, reason = StaleSave(label, reversal.since), obstacle.message
    if redo:
        said = Message("Not redone: %(change)s. %(reason)s", change=label, reason=reason)
    else:
        said = Message("Not undone: %(change)s. %(reason)s", change=label, reason=reason)
    return Outcome(workflow, stale=replace(stale, message=said))


def for_latest(edit: str, workflow: Workflow, opened: Opened) -> str:
    verb, *arguments = edit.split("/")
    steps, rest = (arguments[:1], arguments[1:]) if verb == "reorder" else (arguments, [])
    names = step_names(workflow, opened)
    is_possible = all(step in names for step in steps)
    return "/".join([verb, *(names[step] for step in steps), *rest]) if is_possible else ""


def _moved(name: str) -> Message:
    return Message("Move “%(name)s”", name=name)


def _number(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise _unknown() from None


def _unknown() -> Problem:
    return Problem("The editor does not know that change. Reload the page.")
