"""Whether a table's rows still lie in the order in which they were added.

PostgreSQL moves a row that it updates, and leaves a gap. The log of writes says whether a table was
changed in place, and the rows' positions whether that change, or one that is not logged, moved any.
"""

from psycopg import sql

from macroportal.warehouse.connection.accesses import How, Item
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.sql.names import PROJECT_SCHEMA

_POSITIONS = """
    select coalesce(bool_and(slot = coalesce(slot_before, 0) + 1 and page <= page_before + 1
            and age <= age_before), true),
        coalesce(max(page), 0) = 0, count(distinct age),
        bool_and(age = (select age(xmin) from pg_attribute
            where attrelid = {name}::regclass and attname = 'ctid'))
    from (select *, lag(slot) over (partition by page order by slot) as slot_before,
            lag(page, 1, -1::float8) over whole as page_before,
            lag(age, 1, age) over whole as age_before
        from (select (ctid::text::point)[0] as page, (ctid::text::point)[1] as slot, age(xmin)
            from {table}) placed window whole as (order by page, slot)) rows"""


def is_as_added(session: Session, name: str) -> bool:
    """False too where it cannot be told. A view has the order that its query gives it."""
    table, item = sql.Identifier(PROJECT_SCHEMA, name), str(Item.table(name))
    kind = sql.SQL("select relkind from pg_class where oid = {}::regclass")
    if session.scalar(kind.format(table.as_string())) != "r":
        return True
    log = sql.SQL(
        "select record -> 'write' ->> 0 from macroportal.writes where item = {} "
        "and record is not null order by version desc"
    )
    since_made: list[How] = []
    for (text,) in session.execute(log.format(item)).fetchall():
        if How(text).is_anew:
            break
        since_made.append(How(text))
    query = sql.SQL(_POSITIONS).format(table=table, name=table.as_string())
    [(has_no_gap, fits_one_page, writers, all_original)] = session.execute(query).fetchall()
    if all(how is How.APPENDED for how in since_made):
        return bool(has_no_gap)
    # Restoring a backup closes the gaps, and keeps the order that the changes left.
    restored = sql.SQL("select written_by = '0' from macroportal.versions where item = {}")
    if session.scalar(restored.format(item)):
        return False
    only_deleted = all_original is not False
    refilled = has_no_gap and writers == 1
    # A row that moves from the end of a page leaves no gap to see.
    only_added = has_no_gap and fits_one_page and writers >= len(since_made)
    return bool(only_deleted or refilled or only_added)
