"""Text gives the same rows whatever the server's locale."""

import os
import subprocess
import sys

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg import sql

from macroportal.warehouse.sql import text

IN_ORDER = [
    *("", "10", "9", "Ærø", "Afrique", "de Vries", "Eau", "eau", "Électricité", "Emploi"),
    *("l’eau", "l'été", "Łódź", "M", "Œuvre", "Ørsted", "Ouest", "SOCIÉTÉ", "Société", "Straße"),
    *("Strato", "Zoé", "αβ", "Ωμέγα", "банк", "Москва", "東京"),
]
CELL = sql.Identifier("t")


@pytest.fixture(params=["default", "C", "en-US-x-icu", "pg_c_utf8"])
def select(request, connection):
    """Queries a column in one of the collations that a server may have by default."""
    known = connection.execute("select from pg_collation where collname = %s", [request.param])
    if not known.rowcount:
        pytest.skip("This server lacks the collation.")

    def run(cell, tail="", *parts, texts=(*IN_ORDER[::-1], None)):
        query = sql.SQL("select {} from (select unnest({}::text[]) collate {} as t) s " + tail)
        composed = query.format(cell, list(texts), sql.Identifier(request.param), *parts)
        return [value for (value,) in connection.execute(composed)]

    return run


def test_text_is_found_compared_and_sorted_as_in_a_dictionary(select):
    assert select(CELL, "order by {}, {}", *text.sort_terms(CELL)) == [*IN_ORDER, None]
    before = select(CELL, "where {}", text.compared(CELL, "<", sql.Literal("M")))
    assert before[::-1] == IN_ORDER[: IN_ORDER.index("M")]
    assert select(CELL, "where {}", text.contains(CELL, "ciété")) == ["Société", "SOCIÉTÉ"]
    assert select(CELL, "where {}", text.starts_with(CELL, "МОСК")) == ["Москва"]
    assert select(CELL, "where {}", text.contains(CELL, "%")) == []
    names = ["Zoé", None, "de Vries", "Électricité", "zèbre"]
    assert select(text.extreme("min", CELL), texts=names) == ["de Vries"]
    assert select(text.extreme("max", CELL), texts=names) == ["Zoé"]
    assert select(text.upper(CELL), texts=IN_ORDER) == [word.upper() for word in IN_ORDER]


def test_results_keep_the_default_collation(connection: psycopg.Connection):
    for cell in (text.upper(CELL), text.extreme("min", CELL)):
        query = sql.SQL("select collation for ({}) from (select 'é'::text as t) s").format(cell)
        assert connection.execute(query).fetchall() == [('"default"',)]


@settings(max_examples=60)
@given(st.text("aAéÉœŒσςΣжЖ'\\%_ 東", max_size=8), st.text("aAéÉœŒσςΣжЖ'\\%_ 東", max_size=2))
def test_contains_agrees_with_python(connection, whole, part):
    query = sql.SQL("select {}").format(text.contains(sql.Literal(whole), part))
    assert connection.execute(query).fetchall() == [(part.casefold() in whole.casefold(),)]


@pytest.mark.slow
def test_the_wheels_server_gives_the_same_rows_and_refusals():
    """It has no ICU, and is of another major version than most systems have."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("MACROPORTAL_")}
    files = [__file__, "tests/steps/test_column_types.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-n0", "-rs", "-k", "not icu", *files],
        env=own | {"MACROPORTAL_POSTGRES": "wheel"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    assert "skipped" not in done.stdout
