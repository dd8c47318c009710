import io
import re
from datetime import timedelta
from uuid import uuid4

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from macroportal.projects.services import set_member, set_variable
from macroportal.warehouse.sql.values import Value
from runs.api.serializers import CallSerializer
from runs.models import Call, Run
from runs.services import starting
from tests.clients import signed_in, words
from tests.fixtures import call, fan_out, query, script, total_macro
from tests.runs.parts import FRAGILE, WARNING, started
from tests.runs.uploads import preview_of

POLL = 'id="poll"'


def counts(response):
    return {share.key: share.count for share in response.context["progress"].shares if share.count}


def test_the_list_is_searched_filtered_and_live_only_while_a_run_is_active(shop, pages, url):
    warned, failed = shop.run(WARNING), shop.attempt(script("bad", "select 1 / 0"))
    listed = pages.get(url("run_list"))
    assert "with warnings" in words(listed)
    assert POLL not in listed.text
    other = starting.start(shop.user, shop.put({"name": "other"}))
    assert POLL in pages.get(url("run_list")).text
    for asked, expected in [
        ({"state": "failed"}, [failed]),
        ({"workflow": "main"}, [failed, warned]),
        ({"q": "OTH"}, [other]),
        ({"q": "\0", "workflow": "\0", "state": "?", "page": "9"}, [other, failed, warned]),
    ]:
        assert list(pages.get(url("run_list", **asked)).context["page"]) == expected


def test_a_double_click_starts_one_run_and_a_later_click_another(shop, pages, url, monkeypatch):
    monkeypatch.setattr("runs.views.starting.DOUBLE_CLICK", timedelta(hours=1))
    shop.put({"name": "main"})
    first = pages.post(url("run_start", "main")).url
    assert pages.post(url("run_start", "main")).url == first
    Run.objects.update(created_at=Run.objects.get().created_at - timedelta(hours=1))
    assert pages.post(url("run_start", "main")).url != first


def test_long_sql_is_folded(shop, pages, url):
    for text, is_folded in (("select 1", False), ("select 1" + " + 1" * 100, True)):
        run = shop.run(query("a", "t", text))
        shown = pages.get(url("run_detail", run.id)).text
        assert f"{text}</pre>" in shown
        assert bool(re.search(r'<details id="sql-[^>]*"fold">', shown)) == is_folded


def test_one_step_runs_alone_or_with_all_that_follow(shop, pages, url):
    shop.put({"name": "main", "steps": [query(name, name, "select 1 as n") for name in "abc"]})
    start = url("run_start", "main")
    assert started(shop, pages.post(start, {"only": "b"})).only == ["b"]
    assert started(shop, pages.post(start, {"from": "b"})).only == ["b", "c"]
    assert "There is no step “z”" in words(pages.post(start, {"from": "z"}))


def test_the_dialog_types_its_variables_and_passes_on_only_those_changed(shop, pages, url):
    set_variable(shop.user, shop.project, "code", Value.parse("string", "01"))
    steps = [query("show", "shown", "select {size} + 1 as n, {code} as code, {city}::text as c")]
    steps.append(fan_out())
    shop.put({"name": "main", "variables": {"size": 3, "rate": 1.5}, "steps": steps})
    start = url("run_start", "main")
    assert list(pages.get(start).context["form"].fields) == ["city", "size", "rate", "code"]
    typed = {"variable-size": "2.7", "variable-rate": "1.5", "variable-code": "007"}
    refused = pages.post(start, typed)
    assert list(refused.context["form"].errors) == ["size"]
    assert 'value="007"' in refused.text
    run = started(shop, pages.post(start, typed | {"variable-size": "1,200", "variable-city": "A"}))
    assert run.variables.keys() == {"size", "code", "city"}
    assert shop.rows("shown") == [(1201, "007", "A")]


def test_a_queued_run_names_the_run_that_it_waits_for(shop, pages):
    workflow = shop.put({"name": "main"})
    first, second = starting.start(shop.user, workflow), starting.start(shop.user, workflow)
    waiting = pages.get(second.get_absolute_url())
    assert "It waits for an earlier run" in words(waiting)
    assert first.get_absolute_url() in waiting.text
    assert POLL in waiting.text
    assert POLL not in pages.get(shop.finish(first).get_absolute_url()).text


def test_a_run_that_succeeded_shows_its_warnings_and_the_failures_that_it_passed(shop, pages):
    run = shop.run(WARNING, script("bad", "select 1 / 0", continue_on_error=True, retries=1))
    response = pages.get(run.get_absolute_url())
    assert [step.name for step in response.context["warned"]] == ["look", "bad"]
    for expected in ("with warnings", "Offending rows: 3", "region N S E", "2 tries", "1 / 0"):
        assert expected in words(response)


def test_calls_are_counted_filtered_and_searched_across_a_retry(shop, pages, url):
    shop.put(total_macro(FRAGILE))
    run = shop.attempt(fan_out(concurrency=1, on_error="stop"))

    def regions(**asked):
        page = pages.get(url("run_detail", run.id, **asked)).context["page"]
        return [call.driver[0][1] for call in page]

    first = pages.get(run.get_absolute_url())
    assert counts(first) == {"succeeded": 1, "failed": 1, "unstarted": 1}
    assert (regions(), regions(state="failed"), regions(q="n")) == (["N", "S"], ["S"], ["N"])
    assert regions(q="region") == []
    shop.sql("update sales set amount = 6 where region = 'S'")
    again = started(shop, pages.post(url("run_retry", run.id), {"revisions": "latest"}))
    second = pages.get(again.get_absolute_url())
    assert counts(second) == {"earlier": 1, "succeeded": 2}
    assert run.get_absolute_url() in second.text
    assert url("table_rows", "results") in second.text
    assert "This run was retried" in words(pages.get(run.get_absolute_url()))


def test_a_call_that_its_step_tried_twice_counts_once(shop, pages):
    shop.put(total_macro(FRAGILE))
    run = shop.attempt(fan_out(retries=1))
    assert counts(pages.get(run.get_absolute_url())) == {"succeeded": 2, "failed": 1}


def test_calls_with_a_warning_can_be_listed_alone(shop, pages, url):
    check = WARNING | {"query": "select * from sales where amount = 7"}
    shop.put(total_macro(check, query("sum", "result", "table sales")))
    page = pages.get(url("run_detail", shop.run(fan_out()).id, state="warned")).context["page"]
    assert [call.driver for call in page] == [[["region", "E"]]]


def test_many_calls_take_no_more_queries_and_few_bars(shop, pages):
    run = shop.run(fan_out())

    def load():
        with CaptureQueriesContext(connection) as queries:
            return pages.get(run.get_absolute_url()), len(queries)

    load()
    few, model = load()[1], run.calls.values().first()
    Call.objects.bulk_create(Call(**model | {"id": uuid4(), "index": n}) for n in range(3, 2000))
    run.calls.filter(index=1234).update(state="failed")
    run.steps.update(detail={"calls_total": 2000})
    response, many = load()
    assert many == few
    assert counts(response) == {"succeeded": 1999, "failed": 1}
    assert response.text.count("<rect") < 70
    assert response.context["timeline"].bars[-1].span.first == 1234


def test_a_failed_call_shows_its_sql_and_its_nested_call(shop, pages, url):
    shop.put(total_macro(FRAGILE))
    shop.put(total_macro(call("S", "result"), name="outer"))
    run = shop.attempt(call("S", macro="outer"))
    outer, inner = run.calls.get(macro="outer"), run.calls.get(macro="total")
    assert url("run_call", run.id, outer.id) in pages.get(run.get_absolute_url()).text
    response = pages.get(url("run_call", run.id, outer.id))
    assert "Open as a test run" in words(response)
    assert url("run_call", run.id, inner.id) in response.text
    nested = words(pages.get(url("run_call", run.id, inner.id)))
    assert "10 / (sum(amount) - 5)" in nested
    assert "Open as a test run" not in nested


def test_a_test_run_shows_the_first_rows_of_its_tables(shop, pages):
    inputs = {"region": {"value": "<b>"}, "sales": {"table": "sales"}}
    run = shop.finish(starting.start_test(shop.user, shop.project.workflows.get(), inputs))
    assert "region total <b> 42" in words(pages.get(run.get_absolute_url()))


FIGURES = """select date '2026-01-31' as day, 12345678901234567890.10 as amount,
    1200::numeric as whole, 2026 as year, '1.10' as code, '2026-02-01' as label,
    timestamp '2026-01-31 08:30' as at, 0.5::float8 as share, true as open"""
IN_FRENCH = (
    "31/01/2026 12 345 678 901 234 567 890,10 1 200 2026 1.10 2026-02-01 "
    "31/01/2026 08:30:00 0,5 vrai"
)


def in_french(pages, address):
    return words(pages.get(address, headers={"Accept-Language": "fr"}))


def test_the_rows_that_a_check_found_read_like_the_table_grid(shop, pages, url):
    run = shop.run(query("make", "figures", FIGURES), WARNING | {"query": "table figures"})
    assert IN_FRENCH in in_french(pages, url("table_rows", "figures"))
    assert IN_FRENCH in in_french(pages, run.get_absolute_url())


@pytest.mark.parametrize(
    ("found", "shown"),
    [("select 'x' as a, 2 as b, 1.5 as a", "a b 1,5 2"), ("select", "look")],
)
def test_a_check_may_find_columns_of_one_name_or_none(shop, pages, found, shown):
    run = shop.run(WARNING | {"query": found})
    assert shown in in_french(pages, run.get_absolute_url())


def test_driver_values_and_variables_read_like_the_table_grid(shop, pages, url):
    shop.sql(f"create table figures as select 'N' as region, f.* from ({FIGURES}) f")
    use = query("use", "used", "select {rate} as rate")
    run = shop.run(fan_out(driver={"table": "figures"}), use, variables={"rate": 1234.5})
    listed = in_french(pages, url("run_detail", run.id, q="31/01/2026"))
    assert "N 31/01/2026 12 345 678 901 234 567 890,10 1 200 2026 1.10 2026-02-01" in listed
    assert listed.count("rate 1 234,5") == 2
    made = run.calls.get()
    assert "day 31/01/2026 amount 12 345" in in_french(pages, url("run_call", run.id, made.id))
    assert CallSerializer(made).data["driver"]["amount"] == "12345678901234567890.10"


def test_the_tables_of_a_test_run_read_like_the_table_grid(shop, pages):
    macro = shop.put({"name": "m", "type": "macro", "steps": [query("make", "figures", FIGURES)]})
    run = shop.finish(starting.start_test(shop.user, macro, {}))
    assert IN_FRENCH in in_french(pages, run.get_absolute_url())


def test_the_turns_of_a_loop_are_listed_in_their_order(shop, pages, url):
    shop.sql("create table turns as select generate_series(1, 11) as n")
    shop.put({"name": "inner", "steps": [script("divide", "select 1 / ({n} - 11)")]})
    loop = {"name": "1%", "type": "workflow_loop", "workflow": "inner"}
    run = shop.attempt(loop | {"driver": {"table": "turns"}})
    inside = url("run_step", run.id, run.steps.get(depth=0).id)
    assert inside in pages.get(run.get_absolute_url()).text
    assert [step.turn for step in pages.get(inside).context["page"]] == list(range(1, 12))
    assert [step.turn for step in pages.get(f"{inside}?troubled=1").context["page"]] == [11]


def test_a_turn_is_headed_by_its_driver_row(shop, pages, url):
    shop.sql("""create table turns as select * from (values
        (date '2026-01-31', 1200.50, '<b>'), (date '2026-02-28', null, 'S')) t (day, rate, zone)""")
    shop.put({"name": "inner", "steps": [script("a", "select 1"), script("b", "select 2")]})
    loop = {"name": "each", "type": "workflow_loop", "workflow": "inner"}
    run = shop.run(loop | {"driver": {"table": "turns"}})
    said = in_french(pages, url("run_step", run.id, run.steps.get(depth=0).id))
    assert "Itération 1 sur 2 day 31/01/2026 rate 1 200,50 zone <b> a " in said
    assert "Itération 2 sur 2 day 28/02/2026 rate NULL zone S a " in said
    assert "One turn for each of its rows." in words(pages.get(url("step_edit", "main", "each")))


def test_a_viewer_follows_runs_and_has_no_control(shop, url):
    viewer = User.objects.create_user("viewer")
    set_member(shop.user, shop.project, "viewer", "viewer")
    failed = shop.attempt(script("bad", "select 1 / 0"))
    queued = starting.start(shop.user, failed.workflow)
    pages, stranger = signed_in(viewer), signed_in(User.objects.create_user("stranger"))
    for run in (failed, queued):
        assert not re.search("Stop|Retry|New run", words(pages.get(run.get_absolute_url())))
        assert stranger.get(run.get_absolute_url()).status_code == 404
    for action in (
        url("run_stop", queued.id),
        url("run_retry", failed.id),
        url("run_start", "main"),
        url("table_upload"),
    ):
        assert pages.post(action).status_code == 403


def test_what_a_file_cannot_decide_is_asked_beside_its_field(shop, pages, url):
    preview = preview_of(pages, url, b"day;code\n01/02/2026;12\n")
    form = pages.get(preview).context["form"]
    assert (form["name"].value(), list(form.errors)) == ("ledger", ["date_order"])
    answers = {"name": "ledger", "import": "1", "type.code": "string", "type.gone": "date"}
    assert pages.post(preview, answers).status_code == 200
    bad = pages.post(preview, answers | {"header_row": "0", "encoding": "zlib", "name": "é" * 40})
    assert bad.context["form"].errors.keys() == {"header_row", "encoding", "name"}
    run = started(shop, pages.post(preview, answers | {"date_order": "dmy"}))
    assert [(str(day), code) for day, code in shop.rows("ledger")] == [("2026-02-01", "12")]
    assert pages.get(url("run_detail", run.id, then="table")).url == url("table_rows", "ledger")


def test_a_table_is_replaced_only_after_the_warning(shop, pages, url):
    preview = preview_of(pages, url, b"a,b\nx,1\n")
    asked = {"name": "sales", "import": "1"}
    assert "The table “sales” exists" in words(pages.post(preview, asked))
    started(shop, pages.post(preview, asked | {"replaced": "sales"}))
    assert shop.rows("sales") == [("x", 1)]


def test_a_file_too_long_to_preview_can_still_be_imported(shop, pages, url, monkeypatch):
    monkeypatch.setattr("runs.views.upload.PREVIEW_SECONDS", 0)
    preview = preview_of(pages, url, b"a,b\nx,1\n")
    assert "too long to be previewed" in words(pages.get(preview))
    started(shop, pages.post(preview, {"name": "ledger", "import": "1"}))
    assert shop.rows("ledger") == [("x", 1)]


def test_a_total_row_is_asked_about_beside_its_field_and_can_be_kept(shop, pages, url):
    preview = preview_of(pages, url, b"a,b\nx,1\ny,2\nTotal,3\n")
    assert list(pages.get(preview).context["form"].errors) == ["totals"]
    started(shop, pages.post(preview, {"name": "ledger", "import": "1", "totals": "keep"}))
    assert len(shop.rows("ledger")) == 3


def test_a_held_file_that_is_no_upload_is_neither_shown_nor_imported(shop, pages, url):
    held = shop.documents.hold(uuid4().hex, io.BytesIO(b"a,b\nunpublished,1\n"))
    for token in (held, f"uploads-{held}", "uploads-/../x"):
        preview = url("table_upload", file="a.csv", token=token)
        said = words(pages.post(preview, {"name": "a", "import": "1"}))
        assert "no longer there" in said
        assert "unpublished" not in said


def test_a_document_is_imported_and_stays(shop, pages, url):
    shop.save_document("inbox/rates.csv", b"a,b\nx,1\n")
    preview = url("table_upload", file="inbox/rates.csv")
    started(shop, pages.post(preview, {"name": "rates", "import": "1"}))
    assert shop.rows("rates") == [("x", 1)]
    assert shop.documents.exists("inbox/rates.csv")


def test_a_table_names_its_last_run_and_the_steps_that_use_it(shop, pages, url):
    run = shop.run(fan_out("results_{region}"), query("read", "copy", 'table "results_N"'))
    response = pages.get(url("table_lineage", "results_N"))
    assert run.get_absolute_url() in response.text
    assert f"main / each · revision 1 · {shop.user.username}" in words(response)
    assert "Made from regions sales Used to make copy main / read" in words(response)
    assert (response.context["writers"], response.context["readers"]) == ([], [])
    shop.put({"name": "new", "steps": [query("later", "results_{zone}", "table sales")]})
    said = words(pages.get(url("table_lineage", "results_N")))
    assert "may write it new / later as results_{zone}" in said
