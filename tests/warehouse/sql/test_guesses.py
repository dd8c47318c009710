"""Text with no type is never left to PostgreSQL's guess, and a variable may have any name."""

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from macroportal.messages import Problem
from macroportal.warehouse.connection.failures import explain
from macroportal.warehouse.sql import placeholders
from macroportal.warehouse.sql.values import Value
from tests.warehouse.sql.parts import AWKWARD, render

ROW = "from (values ('4010', 9.5, date '2025-12-31')) t (code, amount, day)"


def answer(connection, text, **variables):
    return connection.execute(render(f"select {text} {ROW}", **variables)).fetchone()[0]


def test_numbers_with_no_type_are_compared_as_numbers(connection):
    variables = {"a": "9", "b": "10", "c": "4010", "word": "abc", "none": None, "n": 9}
    holding = [
        *("{a} < {b}", "not {a} >= {b}", "({a}) < (({b}))", "'{a}' < '{b}'", "{a} < '10'"),
        *("'{n}' < '10'", "'9' <= {b}", "coalesce({none}, {a}) < {b}", "nullif({a}, '') < {b}"),
        *("{a} between 1 and {b}", "{b} not between '1' and {a}", "{b} between {a} and 20"),
        *("greatest({a}, {b}) = 10", "least({a}, {b}, '100') = 9", "{a} <> {b}"),
        *("case when {a} > {b} then false else true end", "true and {a}<{b} and true"),
        # Beside something that has a type, it still takes that one.
        *("code = {c}", "amount > {a}", "code < {a}", "code between {b} and {a}"),
        *("{a}::text > {b}", "{a} > {b}::text", "{a} || {b} = '910'", "'1' || {a} > {b}"),
        *("lower({a}) > {b}", "{a} < {word}", "{a} > ''", "{a} in ({b}, '9')"),
    ]
    assert [text for text in holding if answer(connection, text, **variables) is not True] == []
    assert answer(connection, "{a} > {b}", a=Value("text", "9"), b="10") is True
    connection.execute(render("do $$ begin assert {a} < {b}; end $$", **variables))


@given(st.decimals(-999, 999, places=2), st.integers(-999, 999))
def test_any_two_numbers_keep_their_order(connection, a, b):
    assert answer(connection, "{a} < {b}", a=str(a), b=str(b)) is (a < b)


@pytest.mark.parametrize(
    ("text", "a", "b", "reason"),
    [
        ("{a} > {b}", "9,5", "10", "alphabetical"),
        ("{a} > {b}", "31/01/2026", "01/02/2026", "alphabetical"),
        ("{a} = {b}", "4010.1", "4010.10", "equal as numbers"),
        ("{a} not in ('x', {b})", "01", "1", "equal as numbers"),
    ],
)
def test_what_could_be_compared_in_two_ways_is_refused(text, a, b, reason):
    with pytest.raises(Problem, match=reason):
        render(f"select {text}", a=a, b=b)


def test_the_year_of_a_date_is_never_guessed(connection):
    casts = [
        *("{d}::date", "'{d}'::date", "cast({d} as date)", "date '{d}'", "date({d})"),
        *("{d}::text::timestamp", "trim({d})::date", "coalesce({d}, '2020-01-01')::date"),
        *("({d} || ' 10:00')::timestamp", "'{d} 00:00'::timestamptz"),
    ]
    unclear = ["31/12/25", "1.2.25", "31-Dec-25", "Dec 31, 25", "01/02/2026", "31/12/25 10:00"]
    for text in casts:
        for day in [*unclear, "311225", Value("text", "31/12/25")]:
            with pytest.raises(Problem, match="several dates"):
                render(f"select {text}", d=day)
        for day in ("2025-12-31", "20251231", "31 Dec 2025"):
            assert answer(connection, f"({text})::date = day", d=day), (text, day)
    for text in ("day = {d}", "'{d}' <= day"):
        for day in unclear:
            with pytest.raises(psycopg.Error) as refused:
                answer(connection, text, d=day)
            assert "give it the type date" in str(explain(refused.value).message)
    assert answer(connection, "to_date({d}, 'DD/MM/YY')::date = day", d="31/12/25")
    assert answer(connection, "'{d}' as date", d="31/12/25") == "31/12/25"


def test_a_variable_of_any_name_is_filled_in_and_other_braces_stay(connection):
    variables = {
        "Region Name": "N'1",
        "Date d'effet": {"type": "date", "value": "2026-01-31"},
        "2025": 7,
        "Net part: 5% up": "x",
    }
    cases = {
        "{Region Name}": "N'1",
        "'<{Region Name}>'": "<N'1>",
        "E'\\t{Region Name}{a\\tb}'": "\tN'1{a\tb}",
        "{Date d'effet:%Y%m} || '{Date d''effet}'": "2026012026-01-31",
        "{2025} + 1": 8,
        "'a{{2025}}'": "a{2025}",
        "{Net part: 5% up}": "x",
        "'{{Region Name}}'": "{Region Name}",
        "'{a b}'::text[]": ["a b"],
        "'{{1,2}}'::int[]": [[1, 2]],
        "U&'{1,2}'": "{1,2}",
    }
    assert {text: answer(connection, text, **variables) for text in cases} == cases
    for text, reason in [
        ("{Zone Name}", "“Zone Name” is unknown"),
        ("'{region name}'", r"Did you mean \{Region Name\}"),
        ("U&'{Region Name}'", "U&"),
        ("'a{2025}'", "may be text or the column"),
    ]:
        with pytest.raises(Problem, match=reason):
            render(f"select {text}", **variables)


@given(AWKWARD)
def test_braces_that_name_no_variable_are_left_as_they_are(text):
    if not placeholders.needs_variables(text) and "{{" not in text:
        assert placeholders.fill(text, {"Region Name": Value("text", "N")}) == text
