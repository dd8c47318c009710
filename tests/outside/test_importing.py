"""Import query, on a real PostgreSQL and a real MariaDB."""

import socket
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from macroportal.messages import Invalid
from tests.fixtures import text_of
from tests.outside.fixtures import importing, register
from tests.outside.servers import MARK

TEXT = "Zoé 😀 \\N\t'\"\n%s {x}"
BIG = Decimal("12345678901234567890123456.123456789012")


def test_values_arrive_exactly_and_an_empty_result_keeps_its_types(shop, outside):
    plain, zoned = (
        ("timestamp", "timestamptz") if outside.is_postgres else ("datetime", "timestamp")
    )
    outside.sql(
        f"""create table typed (n bigint, amount decimal(38, 12), rate double precision, day date,
        local_at {plain}(6), posted_at {zoned}(6) null, libellé text)"""
    )
    # The second half past two of the night on which Paris goes back an hour.
    at = "2026-10-25 02:30:00.000001+01" if outside.is_postgres else "2026-10-25 06:30:00.000001"
    values = [-(2**63), BIG, 0.1 + 0.2, date(1899, 12, 31), datetime(2026, 3, 29, 2, 30, 0, 5)]
    for row in ([*values, at, TEXT], [None] * 7, [0, *[None] * 5, ""]):
        outside.sql("insert into typed values (%s, %s, %s, %s, %s, %s, %s)", *row)
    run = shop.run(
        importing("select * from typed -- all of it\n;"),
        importing("select * from typed where n = 7", "none", name="empty"),
    )
    assert shop.select("table entries order by n") == [
        (*values, datetime(2026, 10, 25, 1, 30, 0, 1, UTC), TEXT),
        (0, *[None] * 5, ""),
        (None,) * 7,
    ]
    assert ([step.rows for step in run.steps.all()], shop.rows("none")) == ([3, 0], [])
    assert shop.columns("none") == shop.columns("entries")
    assert shop.columns("none") == {
        "n": "bigint",
        "amount": "numeric(38,12)" if outside.is_postgres else "numeric",
        "rate": "double precision",
        "day": "date",
        "local_at": "timestamp without time zone",
        "posted_at": "timestamp with time zone",
        "libellé": "text",
    }


def test_types_that_only_that_postgresql_knows_become_built_in_ones(shop, erp):
    erp.sql("create type mood as enum ('low'); create domain cents as numeric(9, 2)")
    shop.run(
        importing(
            """select 'low'::mood as m, 1.5::cents as c, 1234.5::money as p, array[1, null] as a,
            interval '14 months' as i, '\\x00ff'::bytea as b, 'NaN'::numeric as "100%", null as u"""
        )
    )
    assert list(shop.columns("entries").values()) == [
        *("text", "numeric(9,2)", "numeric", "integer[]", "interval", "bytea", "numeric", "text")
    ]
    [(row,)] = shop.select("select e::text from entries e")
    assert row == '(low,1.50,1234.50,"{1,NULL}","1 year 2 mons","\\\\x00ff",NaN,)'


@pytest.mark.slow
def test_mariadb_cuts_and_rounds_nothing(shop, outside_mariadb):
    register(outside_mariadb.url, shop.project)
    outside_mariadb.sql(
        """create table odd (u bigint unsigned, v int unsigned, `f%` float, t time, b blob, y year,
        flag bit(1), bits bit(12), e enum('a'), z int(5) zerofill,
        c varchar(3) collate latin1_bin)"""
    )
    outside_mariadb.sql(
        """insert into odd values (18446744073709551615, 4294967295, 1234567.875, '-838:59:59',
        x'00ff', 2026, 1, 2049, 'a', 12, 'é')"""
    )
    outside_mariadb.sql("set global sql_select_limit = 1, group_concat_max_len = 5")
    try:
        shop.run(
            importing("select * from odd # all"), importing("select * from gl", "gl", name="b")
        )
        assert "was cut" in shop.fail(importing("select group_concat(account) as a from gl"))
    finally:
        outside_mariadb.sql("set global sql_select_limit = default, group_concat_max_len = default")
    span = -timedelta(hours=838, minutes=59, seconds=59)
    assert shop.rows("entries") == [
        (2**64 - 1, 2**32 - 1, 1234567.875, span, b"\0\xff", 2026, True, 2049, "a", 12, "é")
    ]
    assert len(shop.rows("gl")) == 3
    for query, said in {
        "select cast('0000-00-00' as date) as paid": 'line 1, column paid: "0000-00-00"',
        "select concat('a', char(0 using utf8)) as a": "NUL",
        "select * from gl where period = '31/01/2026'": "31/01/2026",
        "select * from gl where period = {day}": "wrong date",
    }.items():
        assert said in shop.fail(importing(query), variables={"day": "26/01/31"}), query


@pytest.mark.slow
def test_mariadb_bits_keep_their_value_and_rows_their_order(shop, outside_mariadb):
    register(outside_mariadb.url, shop.project)
    outside_mariadb.sql("create table flags (id int, bits bit(64), paid bit(1), `r{%` float)")
    outside_mariadb.sql("insert into flags values (1, 5, 1, 0.5), (2, 12, 0, 2.5), (3, ~0, 1, 1)")
    expected = {
        "select max(bits) a, min(bits) b, max(paid) c from flags where id < 3": [(12, 5, True)],
        "select coalesce(bits, bits) a, if(1, paid, paid) b from flags order by id desc": [
            *((2**64 - 1, True), (12, False), (5, True))
        ],
        "select distinct bits from flags order by bits limit 2": [(5,), (12,)],
        "select id, `r{%` from flags order by 2 desc": [(2, 2.5), (3, 1), (1, 0.5)],
    }
    for query, rows in expected.items():
        shop.run(importing(query))
        assert shop.select("table entries") == rows, query


def test_a_variable_is_always_data(shop, outside):
    variables = {
        "text": "N' or '1'='1 \\' -- %s {month}",
        "month": {"type": "date", "value": "2026-01-31"},
        "exact": {"type": "decimal", "value": str(BIG)},
        "nothing": None,
        "minus": -5,
    }
    query = """select {text} as a, '<{text}> 5%' as b, {exact} as c, 1 -{minus} as d,
        '{month:%Y%m} {{kept}}' as e, sum(amount) as total /* ' */ from gl
        where period = {month} and region <> '{text}' and {nothing} is null and 7 % 2 = 1"""
    shop.run(importing(query), variables=variables)
    text = variables["text"]
    assert shop.rows("entries") == [
        (text, f"<{text}> 5%", BIG, 6, "202601 {kept}", Decimal("30.5"))
    ]


def test_a_write_is_refused_though_the_account_could_make_it(shop, outside, tmp_path):
    writes = ["delete from gl", "drop table gl", "select wipe()", "select * from gl for update"]
    malformed = ["select 1; delete from gl", "select 1) q; delete from gl; select * from (select 1"]
    if outside.is_postgres:
        outside.sql("create function wipe() returns int language sql as 'delete from gl; select 1'")
        writes += ["with gone as (delete from gl returning *) select * from gone"]
        malformed += ["select set_config('transaction_read_only', 'off', true), wipe()"]
        malformed += ["select * into other from gl"]
    else:
        outside.sql("create function wipe() returns int begin delete from gl; return 1; end")
        writes += [f"select 1 /*! into outfile '{tmp_path}/out' */"]
        malformed += [f"select 1 into outfile '{tmp_path}/out'"]
    steps = [
        importing(query, name=query[:90].replace("/", ""), continue_on_error=True)
        for query in writes + malformed
    ]
    errors = [text_of(step.error) for step in shop.run(*steps).steps.all()]
    assert ["read-only" in error for error in errors[: len(writes)]] == [True] * len(writes), errors
    assert all(errors)
    assert outside.sql("select count(*) from gl") == [(3,)]
    assert ("entries" in shop.tables(), list(tmp_path.iterdir())) == (False, [])


def test_a_failure_names_what_was_at_fault_and_leaves_the_target(shop, outside, caplog):
    shop.run(importing("select account from gl"))
    late = "select n, (select 1 from gl where n > 20000) as one from"
    late += (
        " generate_series(1, 30000) n"
        if outside.is_postgres
        else " (select seq as n from seq_1_to_30000) s"
    )
    with socket.socket() as unused:
        # Bound and not listening, so the port is ours and refuses.
        unused.bind(("127.0.0.1", 0))
        nowhere = {"host": "127.0.0.1", "port": unused.getsockname()[1], "options": {}}
        for changes, query, said in [
            (nowhere, "select 1", "The host of the connection “erp” cannot be reached"),
            ({"password": f"no{MARK}"}, "select 1", "the password of the connection “erp” was"),
            ({"database": "absent"}, "select 1", "does not open the database"),
            ({}, "select missing from gl", "The query failed in the database of “erp”"),
            ({}, late, "The query failed in the database of “erp”"),
            ({}, "select 1 as xmin", "“xmin” is taken"),
            ({}, "select 1 as twice, 2 as twice", "twice"),
        ]:
            register(outside.url_with(**changes), shop.project)
            error = shop.fail(importing(query))
            assert said in error
            assert MARK not in error + caplog.text
            assert outside.address.user not in error
    assert shop.rows("entries") == [(4000,), (4000,), (5000,)]


def test_a_step_can_name_neither_a_host_nor_the_connection_of_another_project(shop, erp):
    with pytest.raises(Invalid, match="Only an administrator"):
        shop.put({"name": "main", "steps": [importing("select 1", connection=erp.url)]})
    register(erp.url)
    assert "has no connection “erp”" in shop.fail(importing("select 1"))
    assert "has no connection “no”" in shop.fail(importing("select 1", connection="no"))
