"""When tests run, and where their verdict shows."""

import io
import re
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from django_q.models import OrmQ

from macroportal.messages import Invalid
from runs.engine.testing import verdicts
from runs.services import macro_tests
from tests.fixtures import call, from_yaml, query, sales_test, script, text_of, total_macro
from tests.server import wait_until
from tests.sharing.parts import without_database
from workflows.services import saving
from workflows.services.sharing import owners
from workflows.services.test_results import settled, verdict


def calling(name, callee, **more):
    step = call(table="result", macro=callee, **more)
    step["inputs"] = {"region": {"value": "{region}"}, "sales": {"table": "sales"}}
    return total_macro(step, name=name) | {"tests": [sales_test()]}


DOUBLED = total_macro(
    query("sum", "result", "select {region} region, 2 * sum(amount) total from sales")
)


def work(shop):
    macro_tests.run_waiting(str(shop.project.pk))


def states(shop):
    return {w.name: verdict(w.latest) for w in shop.project.workflows.all()}


def test_tests_run_after_a_save_and_after_a_change_to_a_callee(shop):
    for macro in (calling("a", "total"), calling("b", "a"), calling("pinned", "total", revision=1)):
        shop.put(macro)
    shop.put(calling("through", "a", revision=1))
    assert set(states(shop).values()) == {"none", "waiting"}
    assert OrmQ.objects.count() == 1
    work(shop)
    assert set(states(shop).values()) == {"none", "passed"}
    shop.put(DOUBLED)
    assert states(shop)["b"] == "waiting"
    OrmQ.objects.all().delete()
    macro_tests.requeue()
    assert OrmQ.objects.count() == 1
    work(shop)
    failed = dict.fromkeys(["a", "b", "through"], "failed")
    assert states(shop) == {"total": "none", "pinned": "passed", **failed}
    assert not shop.project.runs.exists()


def test_a_deleted_macro_that_a_restore_brings_back_is_tested(shop):
    inner = shop.put(calling("a", "total"))
    first = shop.put(calling("b", "a")).latest
    shop.put(calling("b", "total"))
    saving.delete(shop.user, inner)
    work(shop)
    saving.restore(shop.user, first)
    work(shop)
    assert states(shop) == {"total": "none", "a": "passed", "b": "passed"}


def test_a_verdict_on_a_callee_that_has_since_changed_is_not_kept(shop, monkeypatch):
    macro = shop.put(calling("a", "total"))
    asked = macro_tests.start(shop.user, macro)
    shop.put(DOUBLED)
    assert (shop.finish(asked).state, verdict(macro.latest)) == ("succeeded", "waiting")

    def mended_meanwhile(*arguments):
        shop.put(total_macro())
        verdicts.keep(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(macro_tests, "keep", mended_meanwhile)
        assert settled(macro.latest) == "waiting"
    assert settled(macro.latest) == "passed"


def test_a_revision_is_pinned_only_while_it_passes(shop):
    def pin(number):
        step = call(macro="a", project=shop.project.slug, revision=number)
        other.put({"name": f"caller{number}", "steps": [step]})

    other = without_database("caller", "Other", "other")
    macro = shop.put(calling("a", "total"))
    work(shop)
    shop.put(calling("a", "total") | {"tests": [sales_test(61)]})
    shop.put(DOUBLED)
    owners.share(shop.user, shop.project.workflows.get(pk=macro.pk), everyone=True)
    with pytest.raises(Invalid, match="tests of revision 1 fail"):
        pin(1)
    pin(2)


def test_the_run_and_the_command_fail_unless_every_test_passes(shop):
    def command(*names):
        call_command("test", shop.project.slug, *names, stdout=out)

    macro, out = (
        shop.put(total_macro() | {"tests": [sales_test(1, "wrong"), sales_test()]}),
        io.StringIO(),
    )
    run = shop.finish(macro_tests.start(shop.user, macro))
    assert (run.state, run.can_retry, verdict(macro.latest)) == ("failed", False, "failed")
    assert text_of(run.error).startswith("Tests that failed: 1 of 2. The first is “wrong”.")
    assert dict(run.steps.values_list("name", "state")) == {
        "wrong": "failed",
        "two sales": "succeeded",
    }
    with pytest.raises(CommandError, match="1 passed, 1 failed"):
        command()
    assert 'result, given: region = "North", total = "30.5"' in out.getvalue()
    with pytest.raises(CommandError, match="no macro “totl”"):
        command("totl")
    shop.put(total_macro() | {"tests": [sales_test()]})
    command("total")
    assert out.getvalue().endswith("1 passed, 0 failed.\n")


def test_the_examples_in_the_manual_pass(empty_shop):
    manual = (Path(__file__).parents[2] / "docs/macro-tests.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    macros = [empty_shop.put(from_yaml(text.encode())[0].to_json()) for text in examples]
    assert [settled(macro.latest) for macro in macros] == ["passed", "passed"]


@pytest.mark.slow
def test_tests_do_not_wait_for_long_runs(server, remote):
    runs = []
    for number in range(8):
        remote.put({"name": f"long{number}", "steps": [script("s", "select pg_sleep(600)")]})
        runs.append(remote.start(f"long{number}"))
    url = f"{remote.base}workflows/total/tests/"
    try:
        remote.put(total_macro() | {"tests": [sales_test(31)]})
        wait_until(lambda: remote.ok(remote.api.get(url))["verdict"] == "failed")
        [test] = remote.ok(remote.api.get(url))["tests"]
        assert test["tables"][0]["first"] == [
            {"expected": ["North", "31"], "given": ["North", "30.5"]}
        ]
        remote.put(total_macro() | {"tests": [sales_test()]})
        assert remote.ok(remote.api.get(url.removesuffix("tests/")))["tests"] == [sales_test()]
        assert remote.wait(remote.ok(remote.api.post(url)))["state"] == "succeeded"
        assert len(remote.results(f"{remote.base}runs/")) == len(runs) + 1
    finally:
        for run in runs:
            remote.api.post(f"runs/{run['id']}/stop/")
    assert {remote.wait(run)["state"] for run in runs} == {"stopped"}
