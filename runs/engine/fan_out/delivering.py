"""The end of a call, or of a batch of calls: results and records, ready for the commit."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.accesses import Item
from macroportal.warehouse.ledger import versions, waiting
from macroportal.warehouse.ledger.locked import give_versions
from macroportal.warehouse.ledger.versions import ABSENT
from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.tables.publishing import publish
from macroportal.warehouse.tables.row_sets import RowSet
from runs.engine.call.outputs import Outputs
from runs.engine.call.runner import CallRunner
from runs.engine.fan_out.pending import EXPORTED, PendingCall, PendingCalls
from runs.engine.fan_out.plan import exported_twice
from runs.engine.fan_out.staging.live_reads import Live, LiveReads
from runs.engine.fan_out.staging.stage import StagedSources
from runs.engine.fan_out.staging.sums import SliceSums
from runs.engine.reuse import wording
from runs.engine.reuse.jobs import dimensions_in
from runs.engine.reuse.recording import commit_with
from runs.engine.run.environment import Environment
from runs.engine.run.records import pairs


class MadeCall(NamedTuple):
    pending: PendingCall
    call: CallRunner
    outputs: Outputs


class Deliverer:
    """For one thread."""

    def __init__(
        self, environment: Environment, calls: PendingCalls, sources: StagedSources
    ) -> None:
        self._ledger, self._calls = environment.ledger, calls
        self._caller, self._session = sources.caller, sources.caller.session
        self._sums = SliceSums(sources.reader, calls.stage, calls.plan)
        self._live_reads = LiveReads(self._session, calls.stage)
        self._name = secrets.token_hex(6)

    def deliver(self, made: Sequence[MadeCall]) -> None:
        """Publish each call's own destinations, and leave the rest to wait for the other calls."""
        calls, session = self._calls, self._session
        sums = self._sums.of([one.pending.row for one in made if not one.pending.work.slices])
        kept = self._keep_waiting(made)
        for path in sorted(path for one in made for path in one.call.exports.held):
            name = calls.note_name(EXPORTED, digest(path))
            if not self._ledger.note(session, calls.place_key, name, None):
                raise exported_twice(path)
        own = [
            d for one in made for d in one.outputs.deliveries if d.destination not in calls.shared
        ]
        publish(self._caller, own, warnings := list[Message]())
        if warnings and len(made) > 1:
            # Made alone, each call gets its own.
            raise Problem.of(warnings[0])
        live = self._live_reads.of_transaction()
        # What a trigger on its destination writes is no result of the call.
        if others := live.writes.keys() - session.accesses.writes.keys():
            give_versions(session, {item: live.writes[item] for item in others})
        read = self._checked_reads(made[0].call, live)
        for (pending, call, outputs), waits in zip(made, kept, strict=True):
            work, intents = pending.work, session.accesses.writes
            befores = {item: write.before for item, write in work.writes.items()}
            tables = (Item.table(delivery.destination) for delivery in outputs.deliveries)
            writes = {
                i: work.written(i, intents[i], befores.get(i, ABSENT))
                for i in tables
                if i in intents
            }
            # A batch's transaction has read the dimension inputs of all its calls, and no other.
            used = dimensions_in(call.bound.inputs) if len(made) > 1 else session.accesses.reads
            dimensions = {item: calls.stage.contents.get(item, ABSENT) for item in used}
            slices = work.slices or sums.get(pending.row)
            work = replace(
                work,
                reads={**work.reads, **dimensions, **read, **call.exports.reads},
                slices=None if live.writes_through_functions else slices,
                is_volatile=work.is_volatile or live.is_volatile,
                writes=writes | call.exports.writes(session),
                result=_result(call, outputs, waits)
                | {"warnings": [w.to_json() for w in warnings]},
            )
            commit_with(session, self._ledger, work, pending.replacing, calls.stage.schema)

    def _keep_waiting(self, made: Sequence[MadeCall]) -> list[dict[str, list[str]]]:
        """For each call, the tables in which its rows wait, by destination."""
        kept: dict[str, dict[str, list[str]]] = {one.pending.work.id: {} for one in made}
        results: dict[str, list[tuple[str, RowSet]]] = {}
        for pending, _, outputs in made:
            for delivery in outputs.deliveries:
                if (name := delivery.destination) in self._calls.shared:
                    kept[pending.work.id][name] = []
                    own = ((pending.work.id, rows) for rows in delivery.row_sets)
                    results.setdefault(name, []).extend(own)
        for name, found in results.items():
            tables = waiting.keep(self._session, self._ledger.lineage, name + self._name, found)
            for (call, _), table in zip(found, tables, strict=True):
                kept[call][name].append(table)
        return list(kept.values())

    def _checked_reads(self, call: CallRunner, live: Live) -> dict[Item, int]:
        """What it read outside the stage, which must not have changed since the stage was made.

        The calls of a batch read nothing outside the stage.
        """
        calls, session = self._calls, self._session
        stage, bound = calls.stage, call.bound
        tables = ((port, bound.source(port)) for port in bound.step.inputs)
        unstaged = [table for port, table in tables if table and not stage.staged(port, table)]
        read = {Item(item) for table in unstaged for item in stage.reads[table]} | live.tables
        guarded = {item for item in session.accesses.writes if item in calls.guarded}
        seen = versions.current(session, read | guarded, holding=guarded) if read or guarded else {}
        wanted = {item: stage.contents[item] for item in read if item in stage.contents}
        lineage = self._ledger.lineage
        wanted |= {item: calls.guarded[item] for item in guarded if seen[item].lineage != lineage}
        for item, content in wanted.items():
            if seen[item].content != content:
                raise Problem.of(wording.written_meanwhile(item))
        return {item: seen[item].content for item in read} | live.functions


def _result(call: CallRunner, outputs: Outputs, kept: dict[str, list[str]]) -> dict[str, Any]:
    record = call.record
    return {
        "files": call.exports.held,
        "listed": call.exports.listed,
        "warning": next((warning.to_json() for warning in record.warnings), None),
        "waiting": kept,
        # Enough to write the call's record again, if the worker dies before it has.
        "call": {
            "index": record.index,
            "step": record.step,
            "macro": record.macro,
            "revision": record.revision,
            "driver": pairs(record.driver),
            "inputs": pairs(record.inputs),
            "rows": outputs.rows,
        },
    }
