from unittest import mock

import pytest
from django.contrib.admin.models import LogEntry
from django.test import Client
from hypothesis import given
from hypothesis import strategies as st

from macroportal.messages import Problem
from macroportal.projects import audit, services
from macroportal.projects.services.snapshots import delete_snapshot, restore_snapshot, take_snapshot
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.ledger.locked import changing
from macroportal.warehouse.snapshots import records, storing, taking
from macroportal.warehouse.snapshots.automatic import Keeping, KeepingWorkspace
from macroportal.warehouse.snapshots.records import Cause
from runs.engine.reuse.recording import Recording
from runs.services.snapshots import take_run_snapshot
from tests.clients import signed_in
from tests.fixtures import call, fan_out, query, script, total_macro
from tests.runs.uploads import upload
from tests.steps.builders import step
from workflows.views.step_forms.suggestions import suggestions

SALES = [("E", 7), ("N", 10), ("N", 20), ("S", 5)]


def take(shop, table="sales", name="Jan"):
    return take_snapshot(shop.user, shop.project, table, name)


def listed(shop, table=None):
    with sessions.reading(shop.project.database) as session:
        return records.listed(session, table)


@pytest.fixture
def api(shop):
    token = services.create_token(shop.user, "test")[1]
    client = Client(headers={"Authorization": f"Bearer {token}"})

    def send(method, path, body=None, **extra):
        url = f"/api/v1/projects/{shop.project.slug}/{path}"
        options = (
            {"data": body or "", "content_type": "application/json"} if method == "post" else {}
        )
        return getattr(client, method)(url, **options, **extra)

    return send


def test_a_snapshot_is_taken_read_restored_and_deleted_and_outlives_its_table(shop, api):
    base, name = "tables/sales/snapshots/", '01/2026, "signed" 100%'
    taken = api("post", base, {"name": name})
    assert (taken.status_code, taken.json()["row_count"]) == (201, 4)
    refused = [api("post", base, {"name": n}).status_code for n in (name, " ", "auto-1", "a" * 101)]
    assert refused == [409, 400, 400, 400]
    assert shop.tables() == {"sales", "regions"}
    assert f"sales@{name}" in suggestions(shop.project).tables
    shop.sql("update sales set amount = 0")
    quoted = name.replace("%", "%25")
    assert api("get", f"tables/sales@{quoted}/rows/?f.amount=>5").json()["count"] == 3
    assert api("delete", f"tables/sales@{quoted}/").status_code == 409
    assert api("post", f"{base}{quoted}/restore/").json()["warnings"] == []
    assert shop.rows("sales") == SALES
    before, _ = api("get", base).json()["results"]
    assert (before["cause"], shop.rows(before["reference"])[0]) == ("restore", ("E", 0))
    shop.sql("drop table sales")
    assert [one["table_exists"] for one in api("get", "snapshots/").json()["results"]] == [
        False
    ] * 2
    assert api("post", f"{base}{taken.json()['id']}/restore/").status_code == 200
    assert api("delete", f"{base}{quoted}/").status_code == 204
    assert api("post", f"{base}{quoted}/restore/").status_code == 404
    shop.sql("insert into sales values ('W', 1)")
    assert shop.rows("sales") == [*SALES, ("W", 1)]
    said = [
        str(audit.detail_of(entry)).split()[0] for entry in LogEntry.objects.order_by("-id")[:4]
    ]
    assert said == ["Deleted", "Restored", "Restored", "Took"]


def test_any_table_name_has_snapshots_and_keeps_its_own_addresses(shop, api):
    long = "é" * 31
    shop.sql(f'create table "a/snapshots" as select 1 as n; create table "{long}" as select 2 as n')
    path = "tables/a%2Fsnapshots/rows/"
    assert api("get", path, RAW_URI=f"/{path}").json()["results"] == [{"n": 1}]
    shop.sql('alter table "a/snapshots" rename to "a/snapshots/b"')
    path = "tables/a%2Fsnapshots%2Fb/"
    assert api("get", path, RAW_URI=f"/{path}").json()["row_count"] == 1
    first, second = take(shop, long, "Jan"), take(shop, long, "Feb")
    assert shop.rows(first.reference) == shop.rows(second.reference) == [(2,)]


def test_no_step_changes_a_snapshot_and_no_macro_reaches_it(shop):
    take(shop)
    scripts = """update @ set amount = 0; delete from @; insert into @ values ('W', 1); truncate @;
        drop table @; alter table @ rename to other; create table child () inherits (@)"""
    steps = [script("s", text.replace("@", '"sales@Jan"')) for text in scripts.split(";")]
    steps += [
        query("s", "sales@Jan", "select 1 as n"),
        step("drop_table", table="sales@Jan"),
        step("append", source="sales", target="sales@Jan"),
        step("delete_rows", table="sales@Jan", filter="true"),
        call(table="sales@Jan"),
    ]
    for one in steps:
        assert "is a snapshot, which can only be read" in shop.fail(one), one
    assert upload(shop, b"n\n1\n", table="sales@Jan").state == "failed"
    shop.put(total_macro(query("sum", "result", 'table public."sales@Jan"')))
    assert "not allowed" in shop.fail(call())
    assert shop.rows("sales@Jan") == SALES


def test_another_snapshot_under_the_same_name_makes_its_readers_run_again(shop):
    take(shop)
    calls = fan_out()
    calls["inputs"]["sales"]["table"] = "sales@Jan"
    steps = [query("sum", "sum", 'select sum(amount) as total from "sales@Jan"'), calls]
    shop.run(*steps)
    made = shop.select("select 'sum'::regclass::oid")
    shop.sql("update sales set amount = amount + 1 where region = 'S'")
    assert shop.start("main", changed_only=True).state == "succeeded"
    assert shop.select("select 'sum'::regclass::oid") == made

    def retake():
        delete_snapshot(shop.user, shop.project, "sales", "Jan")
        take(shop)

    retake()
    shop.start("main", changed_only=True)
    assert (shop.rows("sum"), shop.rows("results")[-1]) == ([(43,)], ("S", 6))
    failed = shop.attempt(*steps, query("last", "last", "table missing"))
    shop.sql("update sales set amount = 9 where region = 'S'; create table missing ()")
    retake()
    assert shop.retry(failed).state == "succeeded"
    assert (shop.rows("sum"), shop.rows("results")[-1]) == ([(46,)], ("S", 9))


def test_a_restore_makes_the_tables_readers_run_again(shop):
    take(shop)
    shop.sql("delete from sales where region = 'N'")
    shop.run(query("sum", "sum", "select sum(amount) as total from sales"))
    restore_snapshot(shop.user, shop.project, "sales", "Jan")
    shop.start("main", changed_only=True)
    assert shop.rows("sum") == [(42,)]


def test_a_runs_snapshot_holds_that_runs_figures_or_is_refused(shop):
    view = script("view", "create or replace view v as table sales")
    run = shop.run(fan_out("of_{region}"), query("sum", "sum", "select 42 as total"), view)
    taken, tables = take_run_snapshot(shop.user, run, "Jan")
    assert ([one.table for one in taken], tables.views) == (["of_E", "of_N", "of_S", "sum"], ["v"])
    shop.sql('update sum set total = 0; drop table "of_E"')
    with pytest.raises(Problem, match="no longer hold this run’s figures: of_E, sum"):
        take_run_snapshot(shop.user, run, "again")
    take(shop, "of_S", "again")
    with pytest.raises(Problem, match="of_S@again"):
        take_run_snapshot(shop.user, run, "again", skip_changed=True)
    assert len(listed(shop)) == 5
    copy = storing.copy

    def after_a_write(session, new):
        shop.sql('update "of_S" set total = total + 1')
        copy(session, new)

    with mock.patch.object(storing, "copy", after_a_write):
        take_run_snapshot(shop.user, run, "part", skip_changed=True)
    assert shop.rows("of_S@part") == [("S", 5)]
    restore_snapshot(shop.user, shop.project, "sum", "Jan", whole_run=True)
    assert [shop.rows(t) for t in ("sum", "of_E", "of_S")] == [[(42,)], [("E", 7)], [("S", 5)]]
    delete_snapshot(shop.user, shop.project, "sum", "Jan", whole_run=True)
    assert "Jan" not in {one.name for one in listed(shop)}


@pytest.mark.slow
def test_the_most_tables_of_a_run_are_kept_restored_and_deleted_at_once(shop):
    make = "execute format('create table t%s as select ''x''::text as n', i)"
    loop = f"do $$ begin for i in 1..{taking.MAX_RUN_TABLES} loop {make}; end loop; end $$"
    take_run_snapshot(shop.user, shop.run(script("many", loop)), "Jan")
    restored, _ = restore_snapshot(shop.user, shop.project, "t1", "Jan", whole_run=True)
    delete_snapshot(shop.user, shop.project, "t1", "Jan", whole_run=True)
    assert len(restored) == len(listed(shop)) == taking.MAX_RUN_TABLES


def test_an_upload_keeps_the_last_five_states_all_or_nothing(shop, settings):
    take(shop)
    stored = shop.select("select pg_relation_filenode('sales')")
    run = upload(shop, b"n\n0\n", table="sales")
    assert [*run.results] == ["table:sales"]
    first = listed(shop)[0]
    assert (first.cause, first.taken_by, first.row_count) == ("upload", shop.user.username, 4)
    assert shop.select(f"""select pg_relation_filenode('"{first.reference}"')""") == stored
    with pytest.raises(Problem, match="is a snapshot"):
        shop.sql(f'delete from "{first.reference}"')
    shop.sql(f'create index on sales (n); create view v as table "{first.reference}"')
    for number in range(1, 7):
        assert upload(shop, b"n\n%d\n" % number, table="sales").state == "succeeded"
    kept = [[(5,)], [(4,)], [(3,)], [(2,)], [(1,)], SALES, SALES]
    assert [shop.rows(one.reference) for one in listed(shop)] == kept
    with pytest.raises(Problem, match="while a view"):
        delete_snapshot(shop.user, shop.project, "sales", first.name)
    with mock.patch.object(Recording, "end", side_effect=Problem("It broke.")):
        failed = upload(shop, b"n\n7\n", table="sales")
    assert ([shop.rows(one.reference) for one in listed(shop)], shop.rows("sales")) == (
        kept,
        [(6,)],
    )
    assert shop.retry(failed).state == "succeeded"
    oldest = listed(shop)[4]
    restore_snapshot(shop.user, shop.project, "sales", oldest.name)
    assert (shop.rows("sales"), shop.rows(listed(shop)[0].reference)) == ([(2,)], [(7,)])
    settings.AUTOMATIC_SNAPSHOT_MB, before = 0, listed(shop)
    run = upload(shop, b"n\n8\n", table="sales")
    page = signed_in(shop.user).get(f"{run.get_absolute_url()}?then=table", follow=True)
    assert "No snapshot of the earlier rows of “sales” is kept" in page.text
    assert listed(shop) == before


def test_the_state_before_a_change_in_place_can_be_kept(shop):
    with changing(shop.project.database) as session:
        KeepingWorkspace(session, Keeping(Cause.EDIT, "ann", 1), []).keep("sales")
        session.execute("delete from public.sales")
    assert (shop.rows(listed(shop)[0].reference), shop.rows("sales")) == (SALES, [])


def test_a_scripts_types_and_functions_stay_out_of_a_snapshot(shop, api):
    shop.sql(
        """create type mood as enum ('low'); create domain money2 as numeric(9, 2);
        create function said(mood) returns text language plpgsql as $$ begin
            assert current_user like '%_flow'; return 'low'; end $$;
        create cast (mood as text) with function said;
        create table own (m mood, n money2, t text collate "C"); insert into own values ('low', 1);
        alter default privileges grant all on tables to public;
        create view who as select current_user::text as name"""
    )
    assert shop.rows(take(shop, "who").reference) == [(f"{shop.project.database.name}_flow",)]
    take(shop, "own")
    assert api("get", "tables/own/snapshots/Jan/compare/").json()["count"] == 0
    upload(shop, b"n\n1\n", table="own")
    restore_snapshot(shop.user, shop.project, "own", "Jan")
    assert shop.columns("own") == {"m": "public.mood", "n": "public.money2", "t": "text"}
    shop.sql("drop type mood, money2 cascade")
    for one in listed(shop, "own")[1:]:
        assert shop.columns(one.reference) == {"m": "text", "n": "numeric(9,2)", "t": "text"}
        with pytest.raises(Problem, match="is a snapshot"):
            shop.sql(f'delete from "{one.reference}"')
    restore_snapshot(shop.user, shop.project, "own", "Jan")
    assert shop.rows("own") == [("low", 1, None)]


def test_a_table_that_a_view_reads_is_refilled_unless_its_trigger_changes_the_rows(shop):
    take(shop)
    shop.sql(
        """create view v as table sales; delete from sales where region <> 'S';
        create function doubled() returns trigger language plpgsql as $$ begin
            assert current_user like '%_flow'; new.amount = new.amount * 2; return new; end $$;
        create trigger early before insert on sales for each row execute function doubled();
        create constraint trigger late after insert on sales initially deferred
            for each row execute function doubled()"""
    )
    with pytest.raises(Problem, match="changes the snapshot’s rows"):
        restore_snapshot(shop.user, shop.project, "sales", "Jan")
    assert (shop.rows("v"), len(listed(shop))) == ([("S", 5)], 1)
    shop.sql("drop trigger early on sales")
    restore_snapshot(shop.user, shop.project, "sales", "Jan")
    assert (shop.rows("v"), shop.rows(listed(shop)[0].reference)) == (SALES, [("S", 5)])


@given(st.text(min_size=1, max_size=63), st.text(min_size=1, max_size=100))
def test_a_reference_fits_a_tables_name_and_tells_names_apart(table, name):
    reference = records.reference_of(table, name)
    assert len(reference.encode()) <= 63
    assert reference != records.reference_of(table, f"{name}2")


def test_a_comparison_lists_columns_totals_and_rows(shop, api):
    shop.sql(
        """create table t (side text, n numeric, f float8, j json, gone int);
        insert into t values ('a', 1.0, 0.1, '1'), ('b', 2, 0.2, '1'), (null, 3, null, null),
            ('c', 4, null, null)"""
    )
    take(shop, "t")
    shop.sql(
        """alter table t drop gone, add new int, alter n type numeric(9, 2);
        update t set n = null where side = 'b'; update t set side = 'd' where side = 'c'"""
    )

    def compare(asked=""):
        return api("get", f"tables/t/snapshots/Jan/compare/?{asked}").json()

    found = compare("key=side")
    assert (found["removed_columns"], found["added_columns"]) == (["gone"], ["new"])
    assert found["retyped_columns"] == [
        {"column": "n", "before": "numeric", "after": "numeric(9,2)"}
    ]
    assert [[*total.values()] for total in found["totals"]] == [
        [None, "4", "4", "0"],
        ["n", "10.0", "8.00", "-2.00"],
        ["f", "0.3", "0.3", "0.0"],
    ]
    assert [
        (row["change"], (row["before"] or row["after"])["side"], row["changed_columns"])
        for row in found["results"]
    ] == [("changed", "b", ["n"]), ("removed", "c", []), ("added", "d", [])]
    assert compare("key=side&offset=2")["results"] == found["results"][2:]
    shop.sql("insert into t select t.* from t, generate_series(1, 2) where side is null")
    found = compare()
    assert [found[name] for name in ("removed", "added", "changed", "count")] == [2, 4, 0, 5]
    assert "side = NULL" in compare("key=side")["detail"]
    assert "not a column of both sides" in compare("key=gone")["detail"]
    assert "The parameters are" in compare("keys=side")["detail"]
    shop.sql("drop table t; create table t as select 1 as other")
    assert (compare()["removed"], compare()["totals"][0]["difference"]) == (3, "-3")
