"""A checksum differs wherever a value does, and does not depend on where the rows are cut."""

from itertools import product

import pytest
from psycopg import sql

from macroportal.warehouse.connection import sessions
from macroportal.warehouse.tables.catalog import Column
from macroportal.warehouse.tables.checksums import Checksum
from macroportal.warehouse.tables.workspace import Workspace

# Among them the pairs that PostgreSQL's own hashes take for equal.
VALUES = {
    "numeric": [
        None,
        "0",
        "0.0",
        "1",
        "-1",
        "1.0",
        "1.00",
        "10000",
        "0.0001",
        "NaN",
        "Infinity",
        "-Infinity",
    ],
    "bigint": [None, "0", "1", "-1", str(2**32), str(2**32 - 1)],
    "integer": [None, "0", "1"],
    "text": [None, "", " ", "a", "A"],
    "date": [None, "2000-01-01", "2000-01-02"],
    "interval": [None, "1 day", "24 hours"],
}


@pytest.fixture
def space(empty_shop):
    with sessions.writing(empty_shop.project.database) as session:
        yield Workspace.of_project(session)


def rows(kind, pairs):
    cells = (
        sql.SQL("({}::{}, {}::{})").format(a, sql.SQL(kind), b, sql.SQL(kind)) for a, b in pairs
    )
    return sql.SQL("(values {}) t (a, b)").format(sql.SQL(", ").join(cells))


@pytest.mark.parametrize("in_order", [False, True])
def test_each_pair_of_values_has_its_own_checksum_however_the_rows_are_cut(space, in_order):
    for kind, values in VALUES.items():
        checksum = Checksum([Column(name, kind, kind) for name in "ab"], in_order)
        pairs = list(product(values, repeat=2))

        def query(*parts, checksum=checksum, kind=kind):
            texts = (f"({checksum.query(rows(kind, part)).as_string()})" for part in parts)
            return "select " + " || ' ' || ".join(texts)

        assert len(set(checksum.take(space, [query([pair]) for pair in pairs]))) == len(pairs)
        whole, cut, turned = checksum.take(
            space, [query(pairs), query(pairs[:2], pairs[2:]), query(pairs[::-1])]
        )
        assert (cut == whole, turned == whole) == (True, not in_order)
