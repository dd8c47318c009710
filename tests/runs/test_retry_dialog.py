"""The plan of a retry, a run of what changed, and a workflow whose steps have no set order."""

from django.urls import reverse

from tests.clients import HTMX, api_client, signed_in, words
from tests.fixtures import fan_out, query, script, total_macro
from tests.runs.parts import FRAGILE, started


def planned(pages, run, **asked):
    address = reverse("run_retry", args=[run.project.slug, run.id])
    return pages.get(address, asked, headers=HTMX | {"HX-Target": "plan"})


def test_the_plan_counts_calls_and_follows_the_choice_of_revisions(shop):
    shop.put(total_macro(FRAGILE))
    run, pages = shop.attempt(fan_out()), signed_in(shop.user)
    assert "each Keep 2 calls Do 1 call" in words(planned(pages, run))
    shop.put(total_macro())
    said = words(planned(pages, run, revisions="latest"))
    assert "Do 1 call Do again 2 calls Its definition has changed." in said
    assert "Keep what finished" not in said
    shop.start("main")
    refused = planned(pages, run)
    assert "can no longer be retried" in words(refused)
    assert "New run…" in words(refused)
    assert ("keep_finished" in refused.text, " disabled" in refused.text) == (False, True)


def test_keeping_what_finished_is_offered_unticked_and_ends_with_a_warning(shop):
    shop.sql("create table log (n int); create table divisors as select 0 as d")
    run = shop.attempt(
        script("book", "insert into log select amount from sales"),
        query("divide", "x", "select 1 / d as n from divisors"),
    )
    shop.sql("update divisors set d = 1; update sales set amount = 1")
    pages, api = signed_in(shop.user), api_client(shop.user)
    refused, allowed = planned(pages, run), planned(pages, run, keep_finished="on")
    assert "“book” is out of date and cannot be done twice" in words(refused)
    assert (" checked" in refused.text, " disabled" in refused.text) == (False, True)
    assert (" checked" in allowed.text, " disabled" in allowed.text) == (True, False)
    assert "book Keep divide Do" in words(allowed)
    plan = api.get(f"/api/v1/runs/{run.id}/retry/").json()
    assert ("“sales”" in plan["refusal"], plan["can_keep_finished"]) == (True, True)
    plan = api.get(f"/api/v1/runs/{run.id}/retry/?keep_finished=true").json()
    assert (plan["refusal"], [step["kept"] for step in plan["steps"]]) == ("", [1, 0])
    address = reverse("run_retry", args=[shop.project.slug, run.id])
    assert "cannot be done twice" in words(pages.post(address))
    again = started(shop, pages.post(address, {"keep_finished": "on"}))
    said = words(pages.get(again.get_absolute_url()))
    assert "with warnings Retry Kept what finished" in said
    assert "may mix old and new figures" in said
    assert "with warnings" in words(pages.get(reverse("run_list", args=[shop.project.slug])))


def test_run_leads_to_the_missing_edge_and_then_runs_what_changed(shop):
    steps = [query("a", "a", "table sales"), query("b", "b", "table a")]
    workflow = shop.put({"name": "main", "type": "advanced", "steps": steps})
    pages, args = signed_in(shop.user), [shop.project.slug, "main"]
    start, editor = reverse("run_start", args=args), f"{workflow.get_absolute_url()}?step=b"
    assert editor in pages.post(start, headers=HTMX | {"HX-Target": "dialog"}).text
    assert 'data-edit="connect/a/b"' in pages.get(editor).text
    pages.post(reverse("workflow_edit", args=args), {"edit": "connect/a/b", "revision": 1})
    assert not started(shop, pages.post(start)).changed_only
    run = started(shop, pages.post(start, {"changed_only": "on"}))
    said = words(pages.get(run.get_absolute_url()))
    assert ("What changed" in said, said.count("It was passed over")) == (True, 2)
