import html
import re

import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext

from macroportal.projects import services
from runs.models import Run
from runs.services import schedules, starting
from tests.fixtures import call, port, query, total_macro


@pytest.fixture
def macro(shop):
    document = total_macro(type="decimal", default=1.5)
    document["ports"][1]["columns"] = [{"name": "amount", "type": "integer"}]
    return shop.put(document)


def ports_form(office, macro):
    """Its address, and what a browser would send for it untouched."""
    url = f"/admin/workflows/workflow/{macro.pk}/ports/"
    context = office.get(url).context
    data = {"revision": context["revision"], "port": [row.prefix for row in context["rows"]]}
    for row in context["rows"]:
        data[f"{row.prefix}-column"] = [column.prefix for column in row.columns]
        data |= {f.html_name: f.value() or "" for form in (row, *row.columns) for f in form}
    return url, data


def test_editing_ports_makes_a_revision_and_keeps_what_was_not_touched(office, root, macro):
    url, data = ports_form(office, macro)
    before = macro.document.ports
    data |= {"p1-memo": "The slice", "removed": "p2"}
    added = port("more", "input", "table")
    data |= {f"{data['port'][3]}-{field}": value for field, value in added.items()}
    assert office.post(url, data).status_code == 302
    macro.refresh_from_db()
    region, sales, more = macro.document.ports
    assert (region, sales.columns, sales.memo) == (before[0], before[1].columns, "The slice")
    assert (more.name, macro.revisions.first().user) == ("more", root)
    shown = office.get(f"/admin/workflows/workflow/{macro.pk}/change/").text
    assert all(text in shown for text in ("name: more", "memo: The slice", "default:", "columns:"))


@pytest.mark.parametrize(
    ("field", "typed", "said"),
    [("name", "sales", "used twice"), ("name", "2 x", "digit"), ("default", "x", "is not")],
)
def test_ports_that_the_pages_would_refuse_are_refused(office, macro, field, typed, said):
    url, data = ports_form(office, macro)
    page = office.post(url, data | {f"p0-{field}": typed})
    assert said in str([row.errors.get(field) for row in page.context["rows"]])
    assert macro.revisions.first().number == macro.revision


def test_ports_are_merged_with_a_newer_revision_unless_they_clash(office, shop, macro):
    url, data = ports_form(office, macro)
    newer = shop.put(total_macro() | {"ports": [port("result", "output", "table")]})
    page = office.post(url, data | {"p0-memo": "What was typed"}).text
    assert "Your change clashes" in page
    assert "What was typed" in page
    assert macro.revisions.first().number == newer.revision
    office.post(url, data | {"p2-memo": "What was typed"})
    assert [(p.name, p.memo) for p in macro.revisions.first().document.ports] == [
        ("result", "What was typed")
    ]


def test_a_macro_that_is_called_is_not_deleted(act, shop, macro):
    shop.put({"name": "main", "steps": [call()]})
    assert "still called by: main" in act("delete_selected", macro, post="yes")


def test_runs_are_filtered_stopped_and_retried(office, act, shop):
    workflow = shop.put({"name": "main", "steps": [query("one", "one", "select 1 as n")]})
    run = starting.start(shop.user, workflow)
    assert "has not ended yet" in act("retry", run)
    act("stop", run)
    assert "has already ended" in act("stop", run)
    act("retry", run)
    assert shop.finish(Run.objects.get(retry_of=run)).state == "succeeded"
    assert list(office.get("/admin/runs/run/?state__exact=stopped").context["cl"].queryset) == [run]


def test_a_schedule_is_checked_paused_and_keeps_its_author(office, act, shop):
    workflow = shop.put({"name": "main"})
    schedule = schedules.create(shop.user, workflow, schedules.Settings("0 6 * * *", "UTC"))
    url = f"/admin/runs/schedule/{schedule.pk}/change/"
    refused = office.post(url, {"cron": "often", "time_zone": "UTC"})
    assert list(refused.context["adminform"].form.errors) == ["cron"]
    act("pause", schedule)
    assert office.post(url, {"cron": "0 7 * * *", "time_zone": "UTC"}).status_code == 302
    schedule.refresh_from_db()
    assert (schedule.cron, schedule.paused, schedule.user) == ("0 7 * * *", True, shop.user)


def test_the_first_page_warns_when_no_worker_is_there(office):
    assert "No worker is taking runs" in office.get("/admin/").text


@pytest.mark.slow
def test_the_links_between_pages_lead_somewhere(office, shop):
    shop.run(call())
    for page in ("", "auth/user/", "projects/project/", "admin/logentry/"):
        for url in set(re.findall(r'href="(/admin/[^"]*)"', office.get(f"/admin/{page}").text)):
            assert office.get(html.unescape(url)).status_code == 200, url


@pytest.mark.slow
def test_every_page_opens_and_no_list_needs_more_queries_for_more_rows(office, shop):
    def grow(name):
        workflow = shop.put({"name": name, "steps": [call()]})
        schedules.create(shop.user, workflow, schedules.Settings("0 6 * * *", "UTC"))
        services.create_token(shop.user, name)
        shop.start(name)
        counts = {}
        for model in admin.site._registry:
            url = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
            with CaptureQueriesContext(connection) as queries:
                assert office.get(url, {"q": "a"}).status_code == 200
            counts[url] = len(queries)
            for instance in model.objects.all()[:2]:
                assert office.get(f"{url}{instance.pk}/change/").status_code == 200
        return counts

    assert grow("a first") == grow("a second")


def test_the_admin_is_all_in_french_and_has_the_switch(office, shop):
    def french(path):
        return office.get(f"/admin/{path}", headers={"Accept-Language": "fr"}).text

    failed = shop.attempt(query("bad", "never", "select 1 / 0"))
    retried = french(f"runs/run/{shop.retry(failed).pk}/change/")
    assert "Relance de" in retried
    assert f"/admin/runs/run/{failed.pk}/change/" in retried
    assert 'name="language" value="en"' in retried
    kinds = re.findall(r'content_type__id__exact=\d+">([^<]+)', french("admin/logentry/"))
    assert sorted(kinds) == ["Exécution", "Projet", "Workflow"]


def test_tokens_are_filtered_by_whether_they_were_revoked(office, root):
    kept, gone = (services.create_token(root, name)[0] for name in ("kept", "gone"))
    services.revoke_token(root, gone)
    for asked, expected in (("no", kept), ("yes", gone)):
        listing = office.get("/admin/projects/apitoken/", {"revoked": asked}).context["cl"]
        assert list(listing.result_list) == [expected]
