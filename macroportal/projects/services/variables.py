import json

from django.db import transaction

from macroportal.messages import Invalid, Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require
from macroportal.projects.models import Project, Role, Variable
from macroportal.warehouse.sql.values import Value


@transaction.atomic
def set_variable(user: Actor, project: Project, name: str, value: Value) -> tuple[Variable, bool]:
    """Create or change a variable. Also returns whether it is new."""
    require(user, project, Role.EDITOR)
    if not name.isidentifier() or len(name) > 63:
        message = Message(
            "A variable’s name has up to 63 letters, digits and underscores, and does not start "
            "with a digit."
        )
        raise Invalid([(("name",), message)])
    stored = value.to_json()
    variable, created = project.variables.update_or_create(name=name, defaults={"value": stored})
    audit.record(
        user,
        variable,
        audit.ADDITION if created else audit.CHANGE,
        Message("Value: %(value)s.", value=json.dumps(stored, ensure_ascii=False)),
    )
    return variable, created


@transaction.atomic
def delete_variable(user: Actor, variable: Variable) -> None:
    require(user, variable.project, Role.EDITOR)
    audit.record(user, variable, audit.DELETION)
    variable.delete()
