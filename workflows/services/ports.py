"""Renaming a macro's port, with its uses and its callers' bindings."""

from macroportal.messages import Conflict, Invalid, Message
from macroportal.projects.access import Actor
from workflows.definition.carrying import with_uses_renamed
from workflows.models import Workflow
from workflows.services import saving


def rename(user: Actor, macro: Workflow, old: str, new: str, based_on: int | None) -> Workflow:
    document = macro.document
    if not macro.is_macro:
        raise Conflict("“%(name)s” is not a macro.", name=macro.name)
    names = [port.name for port in document.ports]
    if old not in names:
        raise Invalid([(("port",), Message("The macro has no port “%(port)s”.", port=old))])
    if new in names:
        raise Invalid([(("name",), Message("The name “%(name)s” is used twice.", name=new))])
    ports = [dict(port) | {"name": new} if port.name == old else port for port in document.ports]
    renamed = with_uses_renamed(document.changed(ports=ports), {old: new})
    return saving.update(user, macro, renamed, based_on or macro.revision, {old: new})
