"""What can be told of a loop's turns before the first."""

from collections.abc import Iterator

from macroportal.messages import Message, Problem
from runs.engine.fan_out.driver import Driver
from workflows.definition.calling import Loop
from workflows.definition.document import Document
from workflows.definition.library import Library
from workflows.definition.passing import Inside


def check_turns(
    step: Loop, holder: Document, driver: Driver | None, library: Library
) -> Iterator[Message]:
    """Gives warnings, and raises a problem where the turns could give wrong figures."""
    inside = Inside(step, library)
    columns = [column.name for column in driver.columns] if driver else []
    inside.check_carried(holder, columns)
    yield from inside.check_driver(columns, len(driver.rows) if driver else 0)
    if driver is None or step.driver is None or driver.is_in_order:
        return
    lost = Message(
        "Rows of “%(name)s” have been changed since it was made, so their order is lost. Give the "
        "loop’s driver a column under Sort by.",
        name=step.driver.table,
    )
    if inside.carried:
        raise Problem(
            "No turn was run, since each builds on the one before (%(carried)s). %(reason)s",
            carried=inside.carried[0],
            reason=lost,
        )
    yield lost
