"""What the open transaction has read and written, as its locks show.

They name every table that it used, through views, functions, WITH queries and dynamic SQL. Only
what a rolled-back savepoint read is missing.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from psycopg import sql

from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.accesses import Accesses, How, Intent, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.database import ProjectDatabase
from macroportal.warehouse.ledger import unlocked, versions
from macroportal.warehouse.ledger.versions import ABSENT, Write
from macroportal.warehouse.sql.names import PROJECT_SCHEMA
from macroportal.warehouse.tables.workspace import Workspace

_LOCKS = sql.SQL(
    """select (select item from macroportal.versions v where v.relation = l.relation limit 1),
        relname::text, relkind, relhassubclass, relhasrules, relrowsecurity, l.relation, modes,
        case when relkind = 'v' then pg_get_viewdef(l.relation) end,
        array(select pg_get_expr(adbin, adrelid) from pg_attrdef where adrelid = c.oid),
        relkind = 'r' and relpersistence = 'u'
    from (select relation, array_agg(mode) as modes from pg_lock_status()
        where pid = pg_backend_pid() and locktype = 'relation' and relation >= 16384 group by 1) l
    left join pg_class c on c.oid = l.relation and relnamespace = {}::regnamespace
    order by l.relation"""
).format(PROJECT_SCHEMA)
_READING = {"AccessShareLock", "RowShareLock"}
_WHOLE = "AccessExclusiveLock"
_WRITING = {"RowExclusiveLock", "ExclusiveLock", _WHOLE}
# A weaker lock than those may have given the table something that shows in its rows.
_DEFINING = {"ShareLock", "ShareRowExclusiveLock", "ShareUpdateExclusiveLock"}
_IS_REDEFINED = sql.SQL(
    """select exists (select from (
        select xmin from pg_index where indrelid = {0} and indisunique
        union all select xmin from pg_trigger where tgrelid = {0} and not tgisinternal
        union all select xmin from pg_constraint where conrelid = {0} and contype = 'f'
        union all select xmin from pg_inherits where inhparent = {0}) t (made)
    where age(made) <= 0)"""
)
_RULES = sql.SQL("select pg_get_ruledef(oid) from pg_rewrite where ev_class = {}")
_POLICIES = sql.SQL(
    "select pg_get_expr(polqual, polrelid) from pg_policy where polrelid = {} "
    "and polqual is not null"
)


@dataclass
class Locked(Accesses):
    # The queries of the views that it read.
    views: list[str] = field(default_factory=list)
    # The rules of the tables that it wrote. A materialized view's query is one.
    rules: list[str] = field(default_factory=list)
    uses_sequence: bool = False
    # Whether it used a sequence, a default or a policy that goes by the clock or chance, or a table
    # whose partitions can change under it.
    is_volatile: bool = False
    # The tables whose rows it wrote and whose definition it left alone.
    rows_only: set[Item] = field(default_factory=set)


def locked(session: Session) -> Locked:
    space = Workspace.of_project(session)
    space.fire_triggers()
    found = Locked(set(session.accesses.reads))
    for *row, is_unlogged in session.execute(_LOCKS).fetchall():
        known, name, kind, has_children, has_rules, has_policies, oid, held, view, defaults = row
        modes, before = set(held), known and Item(known)
        now = Item.table(name) if kind in ("r", "p", "v", "m") else None
        if now in session.accesses.snapshots:
            continue
        found.uses_sequence |= kind == "S"
        found.is_volatile |= kind == "S" or bool(now and has_children)
        # A sequence that was really used has a lock of its own.
        implied = [text for text in defaults if modes & _WRITING and "nextval(" not in text]
        implied += _texts(session, _POLICIES, oid) if has_policies else []
        found.is_volatile |= unlocked.traits(implied, {}).is_volatile
        if has_rules and modes & _WRITING and (kind != "v" or "RowExclusiveLock" in modes):
            found.rules += _texts(session, _RULES, oid)
        if _WHOLE not in modes:
            before = before or now
        # A lock for an index or the like counts as a read, unless it only comes with a write.
        if before and (modes & _READING or not modes & _WRITING):
            found.reads.add(before)
            found.views += [view] if view else []
        is_redefined = now and modes & _DEFINING and session.scalar(_IS_REDEFINED.format(oid))
        if not (modes & _WRITING or is_redefined):
            continue
        if is_unlogged:
            # A crash of the server would empty it, and leave its version as it is.
            space.run(sql.SQL("alter table {} set logged").format(space.table(name)))
        if before and before != now:
            found.writes.setdefault(before, Intent(How.DROPPED))
            # Under its new name, it still has the rows that it had.
            found.reads.update([before] if now else [])
        if now:
            is_anew = before != now or (kind == "v" and _WHOLE in modes)
            found.writes[now] = Intent(How.REPLACED if is_anew else How.CHANGED)
            if modes & _WRITING == {"RowExclusiveLock"} and not (is_redefined or has_rules):
                found.rows_only.add(now)
    found.writes |= session.accesses.writes
    return found


def _texts(session: Session, query: sql.SQL, oid: int) -> list[str]:
    return [text for (text,) in session.execute(query.format(oid))]


def bring_in_more(session: Session, read: Collection[str], written: Collection[str]) -> bool:
    """Whether using these tables may use other things too: partitions, or what a policy, a rule or
    a default names."""
    query = sql.SQL(
        """select exists (select from pg_class c where relnamespace = {}::regnamespace
        and (relname = any ({}::name[]) and (relhassubclass or relrowsecurity)
            or relname = any ({}::name[])
                and (relhasrules or c.oid in (select adrelid from pg_attrdef))))"""
    ).format(PROJECT_SCHEMA, list(read), list(written))
    return bool((read or written) and session.scalar(query))


@contextmanager
def changing(database: ProjectDatabase) -> Iterator[Session]:
    """A transaction, outside any run, that gives a new version to all that it writes."""
    with sessions.writing(database) as session:
        yield session
        give_versions(session, locked(session).writes)


def give_versions(session: Session, writes: Mapping[Item, Intent]) -> None:
    new = {
        item: Write(how, ABSENT if how is How.DROPPED else versions.new_content())
        for item, (how, *_) in writes.items()
    }
    versions.record(session, new)
