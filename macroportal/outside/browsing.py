"""What an outside database holds, as far as the connection's account may see it."""

from typing import NamedTuple

from macroportal.outside.drivers.base import Driver
from macroportal.warehouse.sql.placeholders import escaped
from macroportal.warehouse.sql.values import ScalarType, Value


class Layout(NamedTuple):
    # Each one's name, and its type in that database's own words.
    columns: list[tuple[str, str]]
    # Selects them all, as a step's query.
    query: str


def version(driver: Driver) -> str:
    return _pairs(driver, driver.version_query)[0][0]


def tables(driver: Driver, search: str) -> list[tuple[str, str]]:
    """The schema and the name of each table and view whose name holds this text."""
    return _pairs(driver, driver.tables_query, search=search.lower())


def layout(driver: Driver, schema: str, table: str) -> Layout:
    columns = _pairs(driver, driver.columns_query, schema=schema, table=table)
    names = ",\n  ".join(driver.quoted(name) for name, _ in columns)
    query = f"select\n  {names}\nfrom {driver.quoted(schema)}.{driver.quoted(table)}"
    return Layout(columns, escaped(query))


def _pairs(driver: Driver, query: str, **texts: str) -> list[tuple[str, str]]:
    variables = {name: Value.parse(ScalarType.STRING, text) for name, text in texts.items()}
    rows = driver.rows(driver.statement(query, variables))
    # MySQL gives some columns of its catalog as bytes.
    cells = ([c.decode() if isinstance(c, bytes) else str(c) for c in row] for row in rows)
    return [(row[0], row[-1]) for row in cells]
