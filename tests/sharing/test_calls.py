"""A call to another project's macro gives the same figures, whatever happens to that macro."""

import pytest

from macroportal.messages import Invalid
from macroportal.projects.models import Project
from macroportal.projects.services import delete_project, set_variable
from macroportal.warehouse.sql.values import Value
from tests.fixtures import call, query, script, text_of
from tests.sharing.parts import SLUG, api, factor, put, scale, scaling, share, without_database
from workflows.models import PinnedMacro
from workflows.services import saving, test_results, transfer
from workflows.services.sharing import pinning


def test_nothing_that_happens_to_a_macro_changes_its_callers_result(shop, library):
    shop.put(factor(1000))
    each = scaling(name="each", table="each", type="macro_concurrent", driver={"table": "regions"})
    each["inputs"] = {"sales": {"table": "sales", "filter": "region = {region}"}}
    shop.run(scaling(), each)

    def start_again():
        delete_project(library.user, library.project)
        twin = without_database("stranger", "Twin", SLUG)
        twin.put(factor(7))
        twin.put(scale())
        share(twin, everyone=True)

    changes = [
        lambda: library.put(factor(3)),
        lambda: library.put(scale("0")),
        lambda: api(
            library, "post", "workflows/scale/rename-port/", {"port": "sales", "name": "s"}
        ),
        lambda: api(library, "post", "workflows/scale/rename/", {"name": "other"}),
        lambda: share(library, "other"),
        lambda: api(library, "delete", "workflows/other/"),
        lambda: api(library, "delete", "workflows/factor/"),
        start_again,
    ]
    for change in changes:
        assert getattr(change(), "status_code", 200) < 300
        assert shop.marks() == {}
        assert all(
            step.detail["reused"] for step in shop.start("main", changed_only=True).steps.all()
        )
    shop.sql("drop table scaled, each")
    assert shop.start("main").state == "succeeded"
    assert (shop.rows("scaled"), shop.rows("each")) == ([(84,)], [(10,), (14,), (60,)])
    assert shop.project.workflows.get(name="main").revision == 1
    assert "already pins a different macro" in put(shop, "new", scaling()).json()["detail"]
    delete_project(shop.user, Project.objects.get(pk=shop.project.pk))
    assert not PinnedMacro.objects.exists()


def test_a_change_to_a_nested_macro_is_a_new_revision_which_marks_and_retries_follow(shop, library):
    failing = script("divide", "select 1 / count(*) from regions where region = 'W'")
    failed = shop.attempt(scaling(), failing)
    library.put(factor(3))
    assert library.project.workflows.get(name="scale").revision == 2
    shop.put({"name": "main", "steps": [scaling(2), failing]})
    assert shop.marks()["scaled"].endswith("or its macro has changed.")
    failed = shop.retry(failed)
    assert (failed.state, shop.rows("scaled")) == ("failed", [(84,)])
    shop.sql("insert into regions values ('W')")
    assert (shop.retry(failed, latest=True).state, shop.rows("scaled")) == ("succeeded", [(126,)])
    shop.run(scaling(1, "first"), scaling(2, "second", name="again"))
    assert (shop.rows("first"), shop.rows("second")) == ([(84,)], [(126,)])


def test_a_shared_macro_sees_the_variables_of_neither_project(shop, library):
    for one in (shop, library):
        set_variable(one.user, one.project, "by", Value.from_json(5))
    library.put(factor("{by}"))
    assert "a shared macro sees no project’s variables" in shop.fail(scaling(2))
    # Only the run can tell that this step is skipped.
    unsure = scale()
    unsure["steps"][0]["condition"] = "false"
    library.put(unsure)
    assert "“by” is unknown" in shop.fail(scaling(3))


@pytest.mark.slow
def test_a_macro_that_a_third_project_shares_is_pinned_with_the_one_that_calls_it(shop, library):
    third = without_database("other", "Third", "third")
    third.put(factor(10))
    share(third, "factor", everyone=True)
    both = scale("amount * {by} * {more}")
    more = {"project": "third", "revision": 1, "outputs": {"by": {"variable": "more"}}}
    both["steps"].insert(0, both["steps"][0] | more | {"name": "more"})
    both["steps"][1]["after"] = ["more"]
    library.put(both)
    share(third, "factor")
    shop.run(scaling(2))
    assert shop.rows("scaled") == [(840,)]
    assert "third" not in transfer.export(shop.project)


def test_unsharing_stops_new_use_alone(library, caller):
    for wrong in (
        {"revision": None},
        {"project": f"{SLUG}/scale", "macro": "factor", "outputs": {}, "inputs": {}},
    ):
        assert put(caller, "main", scaling(**wrong)).status_code == 400
    assert put(caller, "main", scaling()).status_code == 201
    library.put(scale("1"))
    share(library)
    assert put(caller, "main", scaling(table="elsewhere")).status_code == 200
    assert put(caller, "main", query("one", "one", "select 1")).status_code == 200
    assert api(caller, "post", "workflows/main/revisions/1/restore/").status_code == 200
    assert api(caller, "get", "workflows/").json()["results"][0]["broken_calls"] == []
    for refused in (
        put(caller, "main", scaling(2)),
        put(caller, "new", scaling()),
        api(caller, "post", "workflows/main/duplicate/", {"name": "new"}),
    ):
        [error] = refused.json()["errors"]
        assert (error["path"], "is not shared" in error["message"]) == ("steps.0.macro", True)
    saving.delete(caller.user, caller.project.workflows.get())
    assert not PinnedMacro.objects.exists()


@pytest.mark.slow
def test_an_export_carries_the_macro_to_where_it_is_not_shared(shop, library, caller):
    caller.put({"name": "inner", "steps": [scaling(table="first")]})
    library.put(factor(3))
    caller.put({"name": "inner", "steps": [scaling(2, "second")]})
    runs = [{"name": f"run {n}", "type": "run_workflow", "workflow": "inner"} for n in (1, 2)]
    caller.put({"name": "main", "steps": [runs[0] | {"revision": 1}, runs[1]]})
    file = transfer.export(caller.project).encode()

    linked = without_database("buyer", "Linked", "linked")
    assert transfer.import_file(linked.user, linked.project, file).consequences == []
    assert api(library, "get", "workflows/scale/sharing/").json()["calling_workflows"] == 2

    delete_project(library.user, library.project)
    [told] = transfer.import_file(shop.user, shop.project, file).consequences
    assert "the file’s copy of revision 2" in str(told.message)
    run = shop.start("main")
    assert run.state == "succeeded", text_of(run.error)
    assert (shop.rows("first"), shop.rows("second")) == ([(84,)], [(126,)])
    assert transfer.export(shop.project, ["main"]).encode() == file
    again = transfer.import_file(shop.user, shop.project, file)
    assert ({one.outcome for one in again.workflows}, again.consequences) == ({"unchanged"}, [])
    for old, new, said in [
        (b"value: 3", b"value: 4", "shared_macros.1: This project already pins a different"),
        (b"value: 2", b"valeur: 2", "shared_macros.0.calls.0.steps.0.valeur"),
    ]:
        with pytest.raises(Invalid) as refusal:
            transfer.import_file(shop.user, shop.project, file.replace(old, new))
        assert said in str(refusal.value.message)


@pytest.mark.slow
def test_a_shared_macro_may_have_the_name_of_one_of_the_projects_own(shop, library):
    library.put(scale(name="total"))
    share(library, "total", everyone=True)
    shop.run(call(), scaling(macro="total"))
    api(shop, "post", "workflows/total/rename/", {"name": "own"})
    steps = shop.project.workflows.get(name="main").document.steps
    assert [step.callee for step in steps] == ["own", f"{SLUG}/total"]
    assert (shop.rows("one"), shop.rows("scaled")) == ([("N", 30)], [(84,)])


@pytest.mark.slow
def test_a_revision_is_pinned_only_while_its_tests_pass(library, caller, request):
    library.project.database.create()
    request.addfinalizer(library.project.database.drop)
    given = {"sales": {"rows": [{"amount": 5}]}}
    tests = [{"name": "five", "inputs": given, "outputs": {"result": {"rows": [{"total": 10}]}}}]

    def refusal(name, number):
        return put(caller, name, scaling(number)).json().get("detail", "")

    def offered():
        return [one.newer for one in pinning.upgrades(caller.project.workflows.get(name="first"))]

    assert refusal("first", 1) == ""
    library.put(scale(tests=tests))
    assert refusal("second", 2) == ""
    library.put(scale("amount", tests=tests))
    assert "The tests of revision 3 fail" in refusal("third", 3)
    test_results.settled(library.project.workflows.get(name="scale").latest)
    assert offered() == [2]
    library.put(scale(tests=tests))
    library.put(factor(3))
    assert "The tests of revision 5 fail" in refusal("third", 5)
    assert refusal("second", 2) == ""
    # Revision 5 passes its tests again at home, and is still bundled with the wrong factor.
    library.put(factor(2))
    assert "no longer speak for it" in refusal("third", 5)
    assert refusal("third", 6) == ""
    assert offered() == [6]
    [entry] = api(caller, "get", "library/").json()["results"]
    assert (entry["revision"], entry["verdict"], entry["test_count"]) == (6, "passed", 1)
