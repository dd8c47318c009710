"""What calls read besides their stage, through a function or the like. Their locks show it."""

from typing import NamedTuple

from macroportal.warehouse.connection.accesses import Intent, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import unlocked
from macroportal.warehouse.ledger.functions import functions, have_own_functions
from macroportal.warehouse.ledger.locked import locked
from runs.engine.fan_out.staging.stage import Stage


class Live(NamedTuple):
    tables: frozenset[Item] = frozenset()
    # The content of each.
    functions: dict[Item, int] = {}
    writes: dict[Item, Intent] = {}
    is_volatile: bool = False
    # Whether a trigger or the like has a say in what a destination is given.
    writes_through_functions: bool = False


class LiveReads:
    """For one session. It asks nothing where the stage is all that the calls can read."""

    def __init__(self, session: Session, stage: Stage) -> None:
        self._session, self._stage = session, stage
        self._known = functions(session) if stage.may_read_more else {}

    def of_transaction(self) -> Live:
        if not self._stage.may_read_more:
            return Live()
        used, known = locked(self._session), self._known
        traits = unlocked.traits([*used.views, *used.rules], known, {*used.reads, *used.writes})
        return Live(
            frozenset(used.reads - self._session.accesses.reads - used.writes.keys()),
            {item: known[item].content for item in traits.functions},
            used.writes,
            used.is_volatile or traits.is_volatile,
            have_own_functions(used.writes, known),
        )
