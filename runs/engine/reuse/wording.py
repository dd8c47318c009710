"""Why work is done again, and why it cannot be."""

from macroportal.messages import Message
from macroportal.warehouse.connection.accesses import Item
from workflows.definition.wildcards import Wildcard

NOT_DONE = Message("It has not been done yet.")
EDITED = Message("Its definition has changed.")
OTHER_ZONE = Message("The server’s time zone has changed.")
UPGRADED = Message("It was done by another version of macroportal.")
VOLATILE = Message("It uses the clock, chance, a sequence or an outside database.")
OTHER_CALLS = Message("Its calls are no longer the same.")
CONDITION_FALSE = Message("Its condition is not true.")
ABANDONED = Message("A new run would no longer write it there.")


def named(item: Item) -> Message:
    match item.kind:
        case "document":
            return Message("the document “%(name)s”", name=item.name)
        case "folder":
            return Message("the folder “%(name)s”", name=Wildcard(item.name).path)
        case "dimension":
            return Message("the dimension “%(name)s”", name=item.name)
        case "function":
            return Message("the function or type “%(name)s”", name=item.name)
    return Message("the table “%(name)s”", name=item.name)


def changed(item: Item) -> Message:
    return Message("There is a change in %(item)s.", item=named(item))


def variable_changed(name: str) -> Message:
    return Message("The variable “%(name)s” has another value.", name=name)


def gone(item: Item) -> Message:
    return Message("Its result is no longer in %(item)s.", item=named(item))


def repeated(item: Item | None, *, is_own: bool) -> Message:
    assert item
    return gone(item) if is_own else Message("It changes %(item)s in place.", item=named(item))


def written_meanwhile(item: Item) -> Message:
    return Message(
        "Another run, or somebody else, wrote %(item)s while this run was using it. Going on "
        "would mix their figures or lose that change. Retry, or start a new run.",
        item=named(item),
    )


def cannot_repeat(step: str, item: Item, cause: Message) -> Message:
    return Message(
        "The step “%(step)s” is out of date and cannot be done twice, since it has already "
        "written to %(item)s. %(cause)s",
        step=step,
        item=named(item),
        cause=cause,
    )


def cannot_go_back(step: str, writer: str, item: Item, cause: Message) -> Message:
    return Message(
        "The step “%(step)s” needs %(item)s as it was before the step “%(writer)s” changed it, "
        "and that change cannot be undone. %(cause)s",
        step=step,
        writer=writer,
        item=named(item),
        cause=cause,
    )


def cannot_undo(step: str, item: Item, cause: Message) -> Message:
    return Message(
        "What the step “%(step)s” wrote to %(item)s can be neither kept nor undone. %(cause)s",
        step=step,
        item=named(item),
        cause=cause,
    )


def superseded(item: Item) -> Message:
    return Message(
        "A later run has written %(item)s, and this retry would undo or double its results. "
        "Start a new run.",
        item=named(item),
    )
