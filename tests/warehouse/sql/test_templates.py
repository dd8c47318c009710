"""Placeholders, checked against what the server makes of the result."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from macroportal.messages import Problem
from macroportal.warehouse.sql import placeholders, templates
from macroportal.warehouse.sql.mentions import mentions
from macroportal.warehouse.sql.values import Value
from tests.warehouse.sql.parts import AWKWARD, render

NOISE = st.sampled_from(
    [" ", "/* {no} /* ' */ \" */", "-- {no} it's\n", "/**/", "\n", "/* $$ */", "-- /*\r\n"]
)
# SQL that stands for text, and the text that it must give.
FORMS = [
    ("{x}", "{}"),
    ("'<{x}>'", "<{}>"),
    ("'C:\\' || {x}", "C:\\{}"),
    ("'it''s {x}'", "it's {}"),
    ("E'\\'\\101{x}\\\\'", "'A{}\\"),
    ("E'a'\n'\\'{x}'", "a'{}"),
    ("$q$ ' $$ {x}$q$", " ' $$ {}"),
    ("'{{x}}' || {x}", "{{x}}{}"),
    ("('{1,2}'::int[])[2] || '\\d{4}' || {x}", "2\\d{{4}}{}"),
    ("('{\"a\": {\"b\": 1}}'::json -> 'a' ->> 'b') || {x}", "1{}"),
]


@settings(max_examples=400)
@given(AWKWARD, st.sampled_from(FORMS), NOISE, NOISE)
def test_a_value_reaches_the_server_as_itself_wherever_it_stands(connection, x, form, a, b):
    text, expected = form
    query = render(f"select {a}{text}{b} as v$1{a}", x=Value("text", x))
    assert connection.execute(query).fetchall() == [(expected.format(x),)]


@given(AWKWARD)
def test_a_value_in_a_quoted_name_is_that_name(connection, x):
    cursor = connection.execute(render('select 1 as "of ""{x}"', x=x))
    assert cursor.description[0].name == f'of "{x}'


@given(AWKWARD, st.sampled_from(["$$", "$a$"]))
def test_a_value_in_a_do_block_stays_data(connection, x, quote):
    block = "begin perform set_config('my.seen', {x} || '<{x}>', false); end"
    connection.execute(render(f"do {quote} {block} {quote}", x=x))
    assert connection.execute("show my.seen").fetchall() == [(f"{x}<{x}>",)]


@given(AWKWARD)
def test_escaped_text_is_filled_in_as_itself(text):
    assert placeholders.fill(placeholders.escaped(text), {}) == text


@given(st.text(alphabet="'\"\\$eEuU&-/*{}x;() \n", max_size=14))
def test_any_text_is_cut_without_loss_or_refused_with_a_reason(text):
    try:
        tokens = templates.script(text).tokens
    except Problem as problem:
        tokens = None
        reason = str(problem.message)
    assert "".join(token.text for token in tokens) == text if tokens is not None else reason


@pytest.mark.parametrize(
    ("text", "variables", "expected"),
    [
        ("1 -{n}", {"n": -2}, 3),
        ("round(2.567, {n})::text", {"n": 2}, "2.57"),
        ("({d} + 1)::text", {"d": {"type": "date", "value": "2026-01-31"}}, "2026-02-01"),
        ("{d:%Y%m}", {"d": "2026-01-31"}, "202601"),
        ("date '2026-01-31' = {d}", {"d": "2026-01-31"}, True),
        ("{x}::text", {"x": {"type": "decimal", "value": "0.10"}}, "0.10"),
        ("not {b}", {"b": False}, True),
        ("'{x}' is null", {"x": None}, True),
        ("'<{x}>'", {"x": None}, "<>"),
    ],
)
def test_a_literal_has_its_values_type(connection, text, variables, expected):
    assert connection.execute(render(f"select {text}", **variables)).fetchall() == [(expected,)]


@pytest.mark.parametrize(
    "condition",
    [
        *("r = {x}", "r={x} and true", "{x} = r", "(r = {x})", "r = '{x}'", "r = {x}::text"),
        *("upper(r) = upper({x})", "r = ({x})", "cast({x} as text) = r", "r = /* c */ {x}"),
    ],
)
def test_in_a_filter_equality_with_null_selects_the_null_rows(connection, condition):
    query = f"select n from (values ('A', 1), (null, 2)) t (r, n) where {condition}"
    for value, row in ((Value("text", None), 2), (Value("text", "A"), 1)):
        assert connection.execute(render(query, True, x=value)).fetchall() == [(row,)]
    assert connection.execute(render(query, x=Value("text", None))).fetchall() == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("select 1; select 2", "Only one statement"),
        ("true) or (true", "parentheses"),
        ("select 'a", "never closed"),
        ("select /* /* */ 1", "never closed"),
        ("-- nothing", "empty"),
        ("select * from results_{region}", "needs double quotes"),
        (f"select 1 as {'é' * 32}", "63 bytes"),
        ("select U&'{x}'", "U&"),
    ],
)
def test_sql_that_would_be_misread_is_refused(text, reason):
    with pytest.raises(Problem, match=reason):
        templates.fragment(text)


@pytest.mark.parametrize(
    ("text", "reads", "writes"),
    [
        ('with c as (table a) select * from c join "B b" on true, public.d x', "a|B b|d", ""),
        (
            "select extract(year from d), x is distinct from y from generate_series(1, 2), t",
            "t",
            "",
        ),
        ("insert into a (x) select 1 from b; update c set x = 1; delete from d", "b", "a|c|d"),
        ('drop table if exists a; create table "r_{x}" as select 1', "", "a|r_{x}"),
    ],
)
def test_the_tables_of_a_statement_are_found(text, reads, writes):
    found = mentions(text)
    assert ("|".join(sorted(found.reads, key=str.lower)), "|".join(sorted(found.writes))) == (
        reads,
        writes,
    )
