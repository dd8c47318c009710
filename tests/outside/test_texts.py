"""URLs and queries, as they are read before any host is asked."""

from datetime import date
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from macroportal.messages import Problem
from macroportal.outside.address import Address
from macroportal.outside.drivers.mariadb import MariaDB
from macroportal.outside.drivers.sql_server import SqlServer
from macroportal.outside.statements import ends_with_order, statement
from macroportal.warehouse.sql.values import Value

SIGNS = st.text("aé1 @:/?#&=+%[]'\"`\\-*;{}\n", max_size=8)


@settings(max_examples=60)
@given(SIGNS, SIGNS, SIGNS)
def test_any_password_is_taken_out_of_the_url_or_refused_unquoted(user, start, end):
    password = f"{start}HIDDEN{end}"
    name, secret = quote(user, safe=""), quote(password, safe="")
    for url in (f"mysql://{name}:{secret}@[::1]:5/d", f"postgres://{name}@h/d?password={secret}"):
        address = Address.parse(url)
        assert (address.user, address.password) == (user, password)
        assert "HIDDEN" not in address.url + repr(address)
        assert Address.parse(address.url).url == address.url
    try:
        shown = Address.parse(f"postgresql://u:{password}@h/d").url
    except Problem as problem:
        shown = str(problem.message)
    assert "hidden" not in shown.lower()


def test_a_url_that_could_not_work_is_refused():
    for url in ("", "h/d", "sqlite:///d", "mysql://h", "mssql:///d", "mysql://h:x/d"):
        with pytest.raises(Problem, match="Write it as"):
            Address.parse(url)
    with pytest.raises(Problem, match="only these"):
        Address.parse("mysql://h/d?local_infile=1")


@settings(max_examples=60)
@given(SIGNS, SIGNS, st.sampled_from([MariaDB.syntax, SqlServer.syntax]))
def test_a_value_never_enters_the_text_of_a_query(around, value, syntax):
    query = f"select {around} {{v}}, 'a{{v}}' {around}"
    try:
        made = statement(query, {"v": Value("text", f"VALUE{value}")}, syntax)
    except Problem:
        return
    assert "VALUE" not in made.text
    assert made.text.replace("%%", "").count("%") == len(made.parameters)


def test_a_query_for_sql_server_takes_parameters_and_cannot_write():
    variables = {"day": Value("date", "2026-01-31"), "n": Value("text", "é")}
    query = "select [into]]'], 'delete' from t -- drop\nwhere d = {day} and c like N'{n}%';"
    assert statement(query, variables, SqlServer.syntax) == (
        "select [into]]'], 'delete' from t  \nwhere d =  %s  and c like  %s ",
        (date(2026, 1, 31), "é%"),
    )
    for query in (
        *("exec p", "select 1 DELETE t", "select 1delete t", "select * into u from t"),
        *("with c as (select 1 a) update t set a = 1", "select 1 --\rcommit", "select 1; select 2"),
    ):
        with pytest.raises(Problem, match="read-only"):
            statement(query, {}, SqlServer.syntax)
    with pytest.raises(Problem, match="is unknown"):
        statement("select {fn concat('}', 'a')} delete t --'", {}, SqlServer.syntax)


def test_only_a_last_order_by_can_be_given_a_limit():
    for query, expected in {
        "select a from t ORDER BY (select 1 limit 1), 'limit'": True,
        "(select a from t limit 1) union select 2 order by 1": True,
        "select sum(a) over (order by b), `order` from t": False,
        "select a from t order by a limit 5": False,
        "select a from t order by a offset 5 rows": False,
        "select a from t order by a fetch first 5 rows only": False,
    }.items():
        assert ends_with_order(query, MariaDB.syntax) is expected, query


def test_a_query_cannot_use_up_a_sequence():
    with pytest.raises(Problem, match="read-only"):
        statement("select NEXT /* */ VALUE\nFOR invoices as n", {}, SqlServer.syntax)
    paged = "select 'next value for' from t order by 1 offset 0 rows fetch next 5 rows only"
    assert statement(paged, {}, SqlServer.syntax).text == paged
