"""The revision that a form was opened on, and who saved since, for `workflows/stale.html`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from django.http import HttpRequest
from django.utils.translation import gettext as _
from pydantic import BaseModel

from macroportal.messages import LabelledEnum, Message, Problem
from macroportal.warehouse.sql.values import UNTYPED, Value
from macroportal.web.errors import translated
from macroportal.web.notation import shown_text
from workflows.definition.document import dump_step
from workflows.definition.merging import MISSING, Choice, Clashing, Connected
from workflows.definition.step import Step
from workflows.models import Workflow
from workflows.services import merged_saving, yaml_text
from workflows.services.merged_saving import Opened

_FIELD = "clash-"


@dataclass(frozen=True)
class ShownClash:
    field: str
    title: str
    mine: str
    theirs: str
    choice: Choice | None


@dataclass(frozen=True)
class StaleSave:
    message: Message
    based_on: int
    clashes: Sequence[ShownClash] = ()


def choices_in(request: HttpRequest) -> dict[str, Choice]:
    return {
        name.removeprefix(_FIELD): cast(Choice, value)
        for name, value in request.POST.items()
        if name.startswith(_FIELD) and value in ("mine", "theirs")
    }


def stopped_by(
    clashing: Clashing, request: HttpRequest, workflow: Workflow, based_on: int
) -> StaleSave:
    later = workflow.revisions.filter(number__gt=based_on).order_by("number")
    authors = dict.fromkeys(later.values_list("user__username", flat=True))
    # Whoever is alone has saved from another tab.
    others = [name for name in authors if name != request.user.get_username()] or authors
    message = Message(
        "Your change clashes with what was saved meanwhile by %(users)s, so it is not saved yet.",
        users=", ".join(name or _("Someone") for name in others),
    )
    chosen = choices_in(request)
    clashes = [
        ShownClash(
            _FIELD + clash.key,
            " › ".join(map(translated, clash.where)),
            _text(clash.mine),
            _text(clash.theirs),
            chosen.get(clash.key),
        )
        for clash in clashing.clashes
    ]
    return StaleSave(message, based_on, clashes)


def _text(value: Any) -> str:
    match value:
        case _ if value is MISSING:
            return _("(deleted)")
        case None | "" | []:
            return _("(empty)")
        case bool():
            return _("Yes") if value else _("No")
        case LabelledEnum():
            return _(value.label)
        case Value(text=None):
            return "NULL"
        case Value(text=str(text)):
            return shown_text(value.type_name or UNTYPED, text)
        case Connected(step, edges):
            return "\n".join([_text(step), *edges])
        case BaseModel() | list() | dict():
            return yaml_text.write(_plain(value)).rstrip()
    return str(value)


def _plain(value: Any) -> Any:
    match value:
        case Step():
            return dump_step(value, brief=True)
        case BaseModel():
            return value.model_dump(mode="json", exclude_none=True, exclude_defaults=True)
        case Value():
            return value.to_json()
        case list():
            return [_plain(item) for item in value]
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, str) else value


def shown_revision(request: HttpRequest) -> int:
    try:
        return int(request.POST["revision"])
    except (KeyError, ValueError):
        raise Problem("The page did not say which revision it shows. Reload it.") from None


def opened_revision(request: HttpRequest, workflow: Workflow) -> Opened:
    """A form is read against the revision that it was drawn from, until it is saved."""
    posted = request.method == "POST"
    return merged_saving.opened(workflow, shown_revision(request) if posted else workflow.revision)
