"""Renaming a macro's port, with its uses and its callers' bindings."""

from macroportal.messages import Invalid, Message
from macroportal.projects.access import Actor
from workflows.models import Workflow
from workflows.services import merged_saving, saving
from workflows.services.merged_saving import Edit


def rename(user: Actor, macro: Workflow, old: str, new: str, based_on: int | None) -> Workflow:
    """Call it inside `saving.exclusively`."""
    macro = saving.fresh(macro, based_on)
    document, opened = macro.document, merged_saving.opened(macro, macro.revision)
    macro.check_is_macro()
    names = [port.name for port in document.ports]
    if old not in names:
        raise Invalid([(("port",), Message("The macro has no port “%(port)s”.", port=old))])
    if new in names:
        raise Invalid([(("name",), Message("The name “%(name)s” is used twice.", name=new))])
    ports = [dict(port) | {"name": new} if port.name == old else port for port in document.ports]
    edit = Edit(opened, document.changed(ports=ports), {"ports": {old: new}}, carries=True)
    return merged_saving.save(user, macro, edit)
