"""Counts the rows of a source that no call's filter selects, such as those of a region that the
driver lacks."""

from psycopg import sql

from macroportal.messages import Message, Problem
from macroportal.warehouse import filters
from macroportal.warehouse.names import spare_name
from macroportal.warehouse.pieces import Piece, comma
from macroportal.warehouse.sessions import Session
from macroportal.warehouse.workspace import Workspace
from runs.engine.inputs import condition
from runs.engine.plan import Plan
from runs.engine.staging import Stage, StagedSources
from workflows.definition.bindings import InputBinding
from workflows.definition.context import Report

FILTERS_AT_ONCE = 16


def report_unreceived(session: Session, stage: Stage, plan: Plan, report: Report) -> None:
    for port, binding in plan.step.inputs.items():
        if not (binding.table and binding.filter and binding.filter.variables & plan.varying):
            continue
        by_table: dict[str, list[int]] = {}
        try:
            for index in range(len(plan.driver.rows)):
                by_table.setdefault(str(plan.call(index).source(port)), []).append(index)
            missed = sum(_count(session, stage, plan, binding, *pair) for pair in by_table.items())
        except Problem:
            # The same fault fails the calls, which report it.
            continue
        message = Message(
            "Rows of “%(table)s” that no call received through “%(port)s”: %(count)s.",
            table=next(iter(by_table)) if len(by_table) == 1 else binding.table,
            port=port,
            count=missed,
        )
        (report.warnings if missed else report.notes).append(message)


def _count(
    session: Session, stage: Stage, plan: Plan, binding: InputBinding, table: str, calls: list[int]
) -> int:
    """Group the rows by the columns that the filter names, then strike out each call's groups."""
    assert binding.filter
    reader, source = stage.reader(session), StagedSources(session, stage).piece(table)
    groups = sql.Identifier(stage.schema, spare_name())
    alias, size = sql.Identifier(table), sql.Identifier("macroportal rows")
    template = binding.filter.template
    keys = [c.identifier for c in source.columns if c.name in template.identifiers]
    with session.transaction():
        _group(reader, source, groups, keys, size)
        names = [column.name for column in source.columns]
        indexed = filters.compared_columns(template, names, plan.varying)
        if indexed and len(calls) > FILTERS_AT_ONCE:
            index = sql.SQL("create index on {0} ({1}); analyze {0}")
            reader.run(index.format(groups, comma(map(sql.Identifier, indexed))))
    for start in range(0, len(calls), 10 * FILTERS_AT_ONCE):
        with session.transaction():
            bound = (plan.call(index) for index in calls[start : start + 10 * FILTERS_AT_ONCE])
            tests = [condition(binding, call.scope, reader) for call in bound if not call.problem]
            reader.run(
                sql.SQL(";").join(
                    sql.SQL("delete from {} as {} where {}").format(
                        groups, alias, sql.SQL(" or ").join(tests[at : at + FILTERS_AT_ONCE])
                    )
                    for at in range(0, len(tests), FILTERS_AT_ONCE)
                )
            )
            reader.drop_relations()
    [left] = reader.texts(sql.SQL("select sum({})::text from {}").format(size, groups))
    return int(left or 0)


def _group(
    reader: Workspace,
    source: Piece,
    groups: sql.Identifier,
    keys: list[sql.Identifier],
    size: sql.Identifier,
) -> None:
    reader.run(
        sql.SQL("create table {} as select {} from {} group by ({})").format(
            groups,
            comma([*keys, sql.SQL("count(*) as {}").format(size)]),
            source.relation,
            comma(keys),
        )
    )
