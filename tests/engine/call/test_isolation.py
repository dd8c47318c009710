"""What users' SQL cannot reach. Each attempt is an ordinary step in a project of the test's own."""

import psycopg
import pytest
from django.conf import settings
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from macroportal.projects.services import create_project
from tests.fixtures import call, fan_out, query, script, total_macro

MAKE_RESULT = "create table result as select 1 as x"
READ_PROJECT = (
    "create function peek() returns bigint language plpgsql immutable as "
    "$$ begin return (select count(*) from public.regions); end $$"
)
CHANGE_PROJECT = (
    "create function poke() returns trigger language plpgsql as "
    "$$ begin delete from public.regions; return new; end $$"
)


def test_a_macros_sql_cannot_reach_the_projects_tables(shop):
    login = shop.project.database.name
    before = shop.rows("sales"), shop.rows("regions")
    for attempt, reason in [
        ("select * from regions", "does not exist"),
        ("select * from public.regions", "not allowed"),
        ("insert into public.sales values ('X', 1)", "not allowed"),
        ("drop table public.sales", "not allowed"),
        ("create table public.mine (x int)", "not allowed"),
        ("alter table result set schema public", "not allowed"),
        ("set search_path = public; select * from regions", "does not exist"),
        ("select query_to_xml('table public.sales', true, true, '')", "not allowed"),
        ("reset role", "not allowed"),
        (f"set role {login}", "not allowed"),
        (f"select set_config('role', '{login}_flow', true)", "not allowed"),
        ("commit", "already all or nothing"),
        ("create schema mine", "not allowed"),
        ("create temporary table mine (x int)", "not allowed"),
        ("select macroportal.run_as_flow('public', 'delete from sales')", "not allowed"),
        ("select * from macroportal.finished", "not allowed"),
        ("create table macroportal_spare.mine (x int)", "not allowed"),
        (f"drop table result; {READ_PROJECT}; create view result as select peek()", "not allowed"),
    ]:
        shop.put(total_macro(script("attempt", f"{MAKE_RESULT}; {attempt}")))
        assert reason in shop.fail(call()), attempt
    assert (shop.rows("sales"), shop.rows("regions")) == before
    assert shop.tables() == {"sales", "regions"}
    assert shop.schemas() == []


def test_a_call_cannot_read_the_staged_rows_of_the_other_calls(shop):
    staged = "select nspname from pg_namespace where starts_with(nspname, 'macrostage_')"
    read = f"do $$ begin execute format('table %I.sales', ({staged})); end $$"
    shop.put(total_macro(script("attempt", read)))
    assert "not allowed" in shop.fail(fan_out())


def test_a_nested_macro_cannot_reach_its_callers_tables(shop):
    outer = (
        "select nspname from pg_namespace "
        "where nspname ~ '^macrorun_' and nspname <> current_schema"
    )
    change = f"do $$ begin execute format('delete from %I.sales', ({outer})); end $$"
    shop.put(total_macro(script("attempt", change), name="inner"))
    shop.put(total_macro(call("{region}", "result", macro="inner")))
    assert "not allowed" in shop.fail(call())


def test_nothing_that_a_macro_hangs_on_its_result_leaves_with_it(shop):
    hang = (
        "create table result (id serial primary key, x int not null check (x > 0)); "
        f"insert into result (x) values (5); {CHANGE_PROJECT}; "
        "create trigger t before insert on result for each row execute function poke()"
    )
    shop.put(total_macro(script("hang", hang)))
    shop.run(call(), script("add", "insert into one values (null, null)"))
    assert shop.rows("one") == [(1, 5), (None, None)]
    assert len(shop.rows("regions")) == 3


def test_a_column_whose_type_ends_with_the_call_is_refused_not_dropped(shop):
    own_type = "create type mood as enum ('ok'); create table result as select 'ok'::mood as m"
    shop.put(total_macro(script("type", own_type)))
    assert "Cast it to a built-in type" in shop.fail(call())
    shop.put(total_macro(query("rows", "result", "select amount, sales as whole from sales")))
    assert "Cast it to a built-in type" in shop.fail(call())
    assert "Cast it to a built-in type" in shop.fail(fan_out("results_{region}"))


def test_what_a_step_sets_in_the_session_ends_with_it(shop):
    leave = (
        "set datestyle = 'SQL, DMY'; prepare p as select 1; declare c cursor with hold for select 1"
    )
    check = (
        "select date '2026-01-31'::text as day, (select count(*) from pg_cursors where name = 'c')"
    )
    shop.put(total_macro(script("leave", leave), query("check", "result", check)))
    shop.run(fan_out(concurrency=1))
    assert shop.rows("results") == [("2026-01-31", 0)] * 3


def test_a_workflows_sql_cannot_reach_the_server_or_the_products_objects(shop):
    admin = conninfo_to_dict(settings.MACROPORTAL_DATABASE_URL)
    for attempt, reason in [
        ("select pg_read_file('PG_VERSION')", "not allowed"),
        ("select pg_ls_dir('.')", "not allowed"),
        ("select lo_import('PG_VERSION')", "not allowed"),
        ("copy sales from 'PG_VERSION'", "not allowed"),
        ("copy sales to program 'true'", "not allowed"),
        ("select * from pg_authid", "not allowed"),
        ("select * from auth_user", "does not exist"),
        (f"select * from {admin['dbname']}.public.auth_user", "cross-database"),
        (f'set role "{admin["user"]}"', "not allowed"),
        ("create role mine", "not allowed"),
        ("create extension dblink", "extension"),
        ("drop schema macroportal cascade", "not allowed"),
        ("delete from macroportal.finished", "not allowed"),
        ("delete from sales; commit; select 1 / 0", "already all or nothing"),
    ]:
        assert reason in shop.fail(script("attempt", attempt)), attempt
    assert len(shop.rows("sales")) == 4


def test_a_projects_role_can_connect_to_no_other_project_nor_to_the_application(shop):
    other = create_project(shop.user, "Other").database
    try:
        assert "cross-database" in shop.fail(script("attempt", f"table {other.name}.public.sales"))
        for name in (other.name, conninfo_to_dict(settings.MACROPORTAL_DATABASE_URL)["dbname"]):
            with pytest.raises(psycopg.OperationalError, match="permission denied"):
                psycopg.connect(make_conninfo(shop.project.database.conninfo, dbname=name))
    finally:
        other.drop()


@pytest.mark.parametrize("name", ["SALES", 'U&"s\\0061les"'])
def test_a_nested_macro_changes_only_its_own_copy_of_an_input(shop, name):
    emptying = script("empty", f"delete from {name}"), query("one", "result", "select 1 as x")
    shop.put(total_macro(*emptying, name="inner"))
    inner = call(macro="inner")
    del inner["inputs"]["sales"]["filter"]
    shop.put(total_macro(inner, query("sum", "result", "select sum(amount) from sales, one")))
    shop.run(call())
    assert shop.rows("one") == [(30,)]
