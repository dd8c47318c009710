"""An export holds what its workflows need, and gives the same figures wherever it is imported."""

import io

import pytest
import yaml
from django.core.management import CommandError, call_command

from macroportal.messages import Invalid, Problem
from tests.fixtures import call, from_yaml, port, text_of, total_macro
from tests.workflows.parts import calls, figure, file_of, get, rename, restore, result, wrapper
from workflows.models import CallingStep, Revision, Workflow
from workflows.services import ports, transfer
from workflows.services.calls import checked_callers


def emptied(shop):
    CallingStep.objects.all().delete()
    Workflow.with_deleted.all().delete()


def imported(shop, content):
    report = transfer.import_file(shop.user, shop.project, content)
    return [str(consequence.placed) for consequence in report.consequences]


@pytest.mark.slow
@pytest.mark.parametrize("history", [[], [5], [5, 5, 6, 7, 8], [20, 5], [5, 99]])
def test_a_pinned_call_runs_the_exported_revision_whatever_the_project_has(empty_shop, history):
    shop = empty_shop
    for value in (1, 20, 99):
        shop.put(figure("old", value))
    for document in (figure("outer", 2), wrapper("outer", "old", revision=2), figure("outer", 3)):
        shop.put(document)
    shop.put({"name": "main", "steps": [calls("outer", revision=2)]})
    shop.put({"name": "other"})
    rename(shop, "old", "inner")
    content = transfer.export(shop.project, ["main"]).encode()
    assert [document.name for document in from_yaml(content)] == ["inner", "main", "outer"]

    emptied(shop)
    for value in history:
        shop.put(figure("inner", value))
    assert imported(shop, content) == []
    assert result(shop) == 20
    assert get(shop, "inner").document.steps[0].query == "select 99 as n"
    saved = Revision.objects.count()
    assert (imported(shop, content), Revision.objects.count()) == ([], saved)


def test_a_pin_that_the_file_does_not_hold_is_never_given_a_later_revision(empty_shop):
    shop = empty_shop
    content = file_of(figure("m", 20), {"name": "main", "steps": [calls("m", revision=1)]})
    assert "[missing] m #1" in imported(shop, content)[0]
    assert shop.start("main").state == "failed"
    assert imported(shop, transfer.export(shop.project).encode()) == []
    assert (imported(shop, content), shop.start("main").state) == ([], "failed")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("history", "has_the_call", "brought", "runs"),
    [
        ([1, 5], False, [99], None),
        ([1, 5, 99], False, [99], None),
        ([1, 20], False, [20], None),
        ([1, 20, 99], True, [99], 20),
        ([1, 5, 7], False, [], 5),
    ],
)
def test_a_file_that_brings_a_macro_without_its_pinned_revision_runs_no_other(
    empty_shop, history, has_the_call, brought, runs
):
    """The first release's exports are such files."""
    shop, main = empty_shop, {"name": "main", "steps": [calls("m", revision=2)]}
    for value in history:
        shop.put(figure("m", value))
    if has_the_call:
        shop.put(main)
    content = file_of(*(figure("m", value) for value in brought), main)
    assert bool(imported(shop, content)) != has_the_call
    assert imported(shop, content) == []
    if runs:
        assert result(shop) == runs
    else:
        assert "[missing] m #2" in text_of(shop.start("main").error)
        assert "result" not in shop.tables()


@pytest.mark.slow
@pytest.mark.parametrize("exported", ["m", "main"])
@pytest.mark.parametrize("renames", [["ac"], ["at", "ba", "tb"]])
def test_an_export_from_before_ports_were_renamed_takes_the_callers_back(
    empty_shop, exported, renames
):
    shop, macro = empty_shop, figure("m", "{a} - {b}")
    macro["ports"] += [port(name, "input", "scalar", type="integer") for name in "ab"]
    shop.put(macro)
    shop.put(
        {"name": "main", "steps": [calls("m", inputs={"a": {"value": 30}, "b": {"value": 10}})]}
    )
    content = transfer.export(shop.project, [exported]).encode()
    for old, new in renames:
        ports.rename(shop.user, get(shop, "m"), old, new, None)
    assert (imported(shop, content), result(shop)) == ([], 20)
    assert get(shop, "m").document.steps[0].query == "select {a} - {b} as n"
    restore(shop, "main", 1)
    assert result(shop) == 20


def test_a_broken_caller_is_imported_with_the_rest_and_named(shop):
    shop.put({"name": "main", "steps": [call()]})
    shop.put(total_macro() | {"ports": total_macro()["ports"][:2]})
    content = transfer.export(shop.project).encode()
    emptied(shop)
    assert imported(shop, content) == ["Step “once” of “main”: The macro has no output “result”."]
    assert checked_callers(get(shop, "total"))[0].problems


def pinning(name, callee, **more):
    earlier = wrapper(name, callee, revision=1) | {"revision": 1} | more
    return figure(name, 1) | {"pinned_revisions": [earlier]}


@pytest.mark.parametrize(
    ("documents", "said"),
    [
        ([pinning("a", "b"), pinning("b", "a")], "in a cycle"),
        ([wrapper("a", "b"), wrapper("b", "a")], "in a cycle"),
        ([pinning("a", "b", revision="1")], "pinned_revisions.0.revision: This must be a whole"),
        ([pinning("a", "b", colour=1)], r"Line \d+, workflow “a”, pinned_revisions.0.colour"),
        ([{"name": "a", "pinned_revisions": [{"revision": 1}] * 2}], "“a #1” is used twice"),
        ([{"name": "a", "pinned_revisions": 3}], "must be a list"),
    ],
)
def test_a_bad_file_is_refused_whole(empty_shop, documents, said):
    with pytest.raises(Problem, match=said):
        imported(empty_shop, file_of(*documents))
    assert not Workflow.objects.exists()


def test_the_command_does_not_demote_a_called_macro_unless_it_is_told_to(shop, tmp_path):
    shop.put({"name": "main", "steps": [call()]})
    (path := tmp_path / "old.yaml").write_text("name: total\ntype: advanced")
    with pytest.raises(CommandError, match=r"no longer be a macro\.\nStep “once” of “main”"):
        call_command("import", shop.project.slug, path)
    assert get(shop, "total").is_macro
    call_command("import", shop.project.slug, path, on_break="allow", stdout=(out := io.StringIO()))
    assert "warning   Step “once” of “main”: “total” is not a macro" in out.getvalue()


@pytest.mark.slow
def test_a_file_whose_calls_nest_far_too_deep_is_refused(empty_shop):
    def calling(number):
        steps = [{"name": "next", "type": "macro_run", "macro": f"m{number + 1}"}]
        return {"name": f"m{number}", "type": "macro", "steps": steps if number < 70 else []}

    with pytest.raises(Invalid, match="past the depth of 16"):
        imported(empty_shop, yaml.safe_dump([*map(calling, range(71))]).encode())
    assert not empty_shop.project.workflows.exists()
