"""Every change to a connection, and its test. They are for administrators alone."""

from collections.abc import Collection

from django.db import transaction

from macroportal.connections.models import Connection
from macroportal.messages import Conflict, Message, Problem
from macroportal.outside import browsing
from macroportal.outside.address import Address
from macroportal.outside.failures import Unopened, no_answer
from macroportal.projects import audit
from macroportal.projects.access import Actor, require_administrator
from macroportal.projects.models import Project
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from macroportal.web import places

TEST_SECONDS = 15


@transaction.atomic
def save_connection(
    user: Actor, name: str, address: Address, projects: Collection[Project]
) -> tuple[Connection, bool]:
    """Returns it, and whether it is new. An address with no password keeps the stored one only if
    it is the same address, so that a password is never sent to a host that it was not typed for."""
    require_administrator(user)
    connection, is_new = Connection.objects.select_for_update().get_or_create(name=name)
    if address.password is not None or address.url != connection.url:
        connection.set_password(address.password or "")
    connection.url = address.url
    connection.save()
    connection.projects.set(projects)
    slugs = ", ".join(sorted(project.slug for project in projects)) or "-"
    detail = [Message("%(url)s, for the projects: %(slugs)s.", url=address.url, slugs=slugs)]
    detail += [Message("The password was set.")] if address.password else []
    action = audit.ADDITION if is_new else audit.CHANGE
    audit.record(user, connection, action, Message("%(text)s", text=detail))
    return connection, is_new


@transaction.atomic
def delete_connection(user: Actor, connection: Connection) -> None:
    require_administrator(user)
    audit.record(user, connection, audit.DELETION)
    connection.delete()


def test_connection(user: Actor, connection: Connection) -> str:
    """Returns the version of the server that answered."""
    require_administrator(user)
    try:
        with places.aside(), connection.database.opened(StopSignal(None, TEST_SECONDS)) as driver:
            return browsing.version(driver)
    except Unopened as problem:
        raise Conflict.of(problem.in_full) from None
    except Problem as problem:
        raise Conflict.of(problem.message) from None
    except Interrupted:
        raise Conflict.of(no_answer(connection.name, TEST_SECONDS)) from None
