"""Putting an item back as it was before a run's first try."""

from functools import partial

from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.dimensions import loading
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.ledger.versions import ABSENT, Write, Writer
from macroportal.warehouse.sql.names import KEPT_SCHEMA
from macroportal.warehouse.tables.catalog import under_views
from macroportal.warehouse.tables.set_aside import aside_name
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.reuse.past import Past
from runs.engine.reuse.tracker import Replan
from runs.engine.run.environment import Environment
from runs.engine.run.exports import aside_token


def can_restore(environment: Environment, past: Past, item: Item) -> bool:
    """Only what was made anew is set aside. An append stays, even where it made its table."""
    written, lineage = past.written.get(item), environment.run.lineage
    if written is None or written.first is None or item.kind == "function":
        return False
    if written.base == ABSENT:
        return written.first.is_anew or written.first is How.MERGED
    if written.is_disturbed or not written.first.is_anew:
        return False
    if item.kind == "document":
        return environment.documents.is_held(aside_token(lineage, item.name, written.base))
    return aside_name(lineage, written.version) in past.kept_tables


def restore(environment: Environment, session: Session, past: Past, items: set[Item]) -> None:
    session.lineage = None
    # A view goes before what it reads.
    for item in sorted(items, key=lambda item: (-len(under_views([item.name], past.views)), item)):
        session.atomically(partial(_restore, environment, session, past, item))


def _restore(environment: Environment, session: Session, past: Past, item: Item) -> None:
    written, ledger, now = past.written[item], environment.ledger, past.content(item)
    space, name = Workspace.of_project(session), item.name
    if item.kind == "document" and written.base != ABSENT:
        environment.documents.release(aside_token(ledger.lineage, name, written.base), name)
    elif item.kind == "document":
        environment.documents.delete(name)
    elif item.kind == "dimension":
        loading.clear(session, name, remove=True)
    elif written.base == ABSENT:
        space.drop_table(name, missing_ok=True)
    else:
        space.exclude_readers(in_use := space.reserve([name]))
        aside = aside_name(ledger.lineage, written.version)
        space.move_in(KEPT_SCHEMA, aside, name, replacing=bool(in_use))
    if item.kind != "document" and versions.current(session, [item])[item].content != now:
        raise Replan
    write = Write(How.RESTORED, written.base, now)
    versions.record(session, {item: write}, Writer(ledger.lineage, ledger.run))
