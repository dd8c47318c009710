"""Counts the rows of a source that no call's filter selects, such as those of a region that the
driver lacks."""

from psycopg import sql

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.failures import Disconnected
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import spare_name
from macroportal.warehouse.staging.packing import SIZE
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.fan_out.staging.slicing import Slicing, any_of
from runs.engine.fan_out.staging.stage import Stage
from workflows.definition.context import Report

FILTERS_AT_ONCE = 500
# An index answers hundreds of alternatives at once, where a scan would try each on every row.
BY_INDEX = sql.SQL("set local enable_seqscan = off;")


def report_unreceived(
    session: Session, stage: Stage, slicings: list[Slicing], report: Report
) -> None:
    for port in dict.fromkeys(slicing.port for slicing in slicings if slicing.splits):
        own = [slicing for slicing in slicings if slicing.port == port]
        about = {
            "table": own[0].table if len(own) == 1 else str(own[0].binding.table),
            "port": port,
        }
        try:
            with session.explained():
                missed = sum(_unreceived(session, stage, slicing) for slicing in own)
        except Disconnected:
            raise
        except Problem:
            message = Message(
                "The rows of “%(table)s” that no call received through “%(port)s” could not be "
                "counted.",
                **about,
            )
            report.warnings.append(message)
        else:
            message = Message(
                "Rows of “%(table)s” that no call received through “%(port)s”: %(count)s.",
                count=missed,
                **about,
            )
            (report.warnings if missed else report.notes).append(message)


def _unreceived(session: Session, stage: Stage, slicing: Slicing) -> int:
    reader, table = stage.reader(session), slicing.table
    staged = stage.staged(slicing.port, table)
    if staged is None:
        source = Workspace.of_project(session).table(table)
        with session.transaction():
            taken = any_of(slicing.conditions(slicing.parts, reader, slicing.calls))
            missed = sql.SQL("select from {} where {} is not true").format(source, taken)
            return reader.count(missed)
    copy, total = staged.copy, staged.source_rows
    if staged.exact and total is not None:
        return total - copy.rows
    # Packs can be tested only on the parts in which the calls differ. The common parts were
    # applied in making the copy; where that failed, the count fails too and says so.
    parts = slicing.parts if total is None else slicing.own
    relation = stage.relation(copy.packs or copy.name, table)
    hits = sql.Identifier(stage.schema, spare_name())
    batches = range(0, len(slicing.calls), FILTERS_AT_ONCE)
    size = SIZE if copy.packs else sql.SQL("1")
    # With one batch nothing can be counted twice, so there is no need to note which rows it hit.
    cells = sql.SQL("null::tid, sum({})" if len(batches) == 1 else "ctid, {}").format(size)
    reader.run(sql.SQL("create unlogged table {} (place tid, size bigint)").format(hits))
    for start in batches:
        with session.transaction():
            calls = slicing.calls[start : start + FILTERS_AT_ONCE]
            taken = any_of(slicing.conditions(parts, reader, calls))
            statement = sql.SQL("{} insert into {} select {} from {} where {}")
            reader.run(statement.format(BY_INDEX, hits, cells, relation, taken))
    query = sql.SQL("select sum(size)::text from (select distinct * from {}) once").format(hits)
    return (copy.rows if total is None else total) - int(reader.texts(query)[0] or 0)
