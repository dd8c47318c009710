"""Putting items back as they were before a run's first try."""

from functools import partial

from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.dimensions import loading
from macroportal.warehouse.ledger import versions
from macroportal.warehouse.ledger.versions import ABSENT, Write, Writer
from macroportal.warehouse.sql.names import KEPT_SCHEMA
from macroportal.warehouse.tables import kept_copies, materialized_views
from macroportal.warehouse.tables.links import reached
from macroportal.warehouse.tables.recipes import Recipe
from macroportal.warehouse.tables.set_aside import aside_name
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.reuse.past import Past
from runs.engine.reuse.tracker import Replan
from runs.engine.run.environment import Environment
from runs.engine.run.exports import aside_token


def can_restore(environment: Environment, past: Past, item: Item) -> bool:
    """An append stays, even where it made its table."""
    written, lineage = past.written.get(item), environment.run.lineage
    if written is None or written.first is None or item.kind == "function":
        return False
    # That would lose what somebody else has written. A view holds no rows.
    is_view = item.kind == "table" and item.name in past.views
    if written.is_disturbed and not (is_view and written.base == ABSENT):
        return False
    if written.base == ABSENT:
        return written.first.is_anew or written.first is How.MERGED
    if item.kind == "document":
        return environment.documents.is_held(aside_token(lineage, item.name, written.base))
    return aside_name(lineage, written.version) in past.kept_tables


def restore(environment: Environment, session: Session, past: Past, items: set[Item]) -> None:
    session.lineage = None
    kept = {item: aside_name(environment.run.lineage, past.written[item].version) for item in items}
    copies = kept_copies.kept_recipes(session, kept.values()) if items else {}
    # Views and copies may need each other, so they come back in one transaction.
    linked = set(past.dependents).union(*past.dependents.values())
    linked.update(name for recipe in copies.values() for name in (recipe.name, *recipe.uses))
    together = {item: kept[item] for item in items if item.kind == "table" and item.name in linked}
    alone = ({item: kept[item]} for item in sorted(items - together.keys()))
    for group in filter(None, (together, *alone)):
        own = {name: copies[name] for name in group.values() if name in copies}
        session.atomically(partial(_restore, environment, session, past, group, own))


def _restore(
    environment: Environment,
    session: Session,
    past: Past,
    kept: dict[Item, str],
    copies: dict[str, Recipe],
) -> None:
    ledger, space = environment.ledger, Workspace.of_project(session)
    # A view goes before what it reads, and a table before the one that it refers to.
    for item in sorted(kept, key=lambda item: (len(reached([item], past.dependents_of)), item)):
        base, name = past.written[item].base, item.name
        if item.kind == "document" and base != ABSENT:
            environment.documents.release(aside_token(ledger.lineage, name, base), name)
        elif item.kind == "document":
            environment.documents.delete(name)
        elif item.kind == "dimension" and base != ABSENT:
            kept_copies.put_dimension_back(session, name, kept[item])
        elif item.kind == "dimension":
            loading.clear(session, name, remove=True)
        elif base == ABSENT:
            _drop_if_materialized(space, past, name)
            space.drop_table(name, missing_ok=True)
        elif kept[item] not in copies:
            _drop_if_materialized(space, past, name)
            space.exclude_readers(in_use := space.reserve([name]))
            space.move_in(KEPT_SCHEMA, kept[item], name, replacing=bool(in_use))
        elif copies[kept[item]].is_materialized and not past.dependents_of(item):
            _drop_if_materialized(space, past, name)
        elif copies[kept[item]].is_view and space.reserve([name]):
            space.exclude_readers([name])
            space.drop_unless_needed(name)
    if copies:
        kept_copies.put_back(space, copies)
    now = versions.current(session, [item for item in kept if item.kind != "document"])
    if any(version.content != past.content(item) for item, version in now.items()):
        raise Replan
    writes = {i: Write(How.RESTORED, past.written[i].base, past.content(i)) for i in kept}
    versions.record(session, writes, Writer(ledger.lineage, ledger.run))


def _drop_if_materialized(space: Workspace, past: Past, name: str) -> None:
    """With the materialized views that the run has made from it."""
    moved = materialized_views.move_away(space, [name])
    materialized_views.drop_moved(space, [m for m in moved if Item.table(m.name) in past.written])
