"""What the first release stored opens whole today. All is seen through the API."""

import pytest

from tests.fixtures import Remote
from tests.server import Server
from tests.upgrade import release

pytestmark = pytest.mark.slow

TOTALS = [("E", 7), ("N", 30), ("S", 5)]
DOUBLED = [("E", 14), ("N", 60), ("S", 10)]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    return release.fill(release.install(folder), folder)


@pytest.fixture(scope="module", params=["home", "backup"])
def upgraded(request, old, tmp_path_factory):
    """The project on today's server, and what it showed before any test changed it."""
    restored = request.param == "backup"
    server = Server(tmp_path_factory.mktemp("restored") if restored else old.home, workers=1)
    if restored:
        server.command("restore", old.backup, check=True)
    with server:
        remote = Remote(server.api(old.owner.token), slug=old.slug)
        remote.server, remote.restored = server, restored
        remote.queued = remote.wait(old.queued)
        remote.seen = release.seen_by(remote)
        yield remote


def as_in(old, new):
    """The new answer, without the keys that were added since the old one."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_in(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_in, old, new))
    return new


def figures(remote, table, key="region"):
    return sorted((row[key], int(row["total"])) for row in remote.rows(table))


def run(remote, name):
    ended = remote.wait(remote.start(name))
    assert ended["state"] == "succeeded", ended["error"]


def test_nothing_is_missing(old, upgraded):
    assert as_in(old.seen, upgraded.seen) == old.seen


def test_tokens_keep_their_rights(old, upgraded):
    viewer = upgraded.server.api(old.viewer.token)
    assert viewer.get(f"{old.base}tables/sales/rows/").json()["count"] == 4
    assert viewer.delete(f"{old.base}tables/sales/").status_code == 403


def test_accounts_that_differ_by_case_alone_stay_apart(old, upgraded):
    assert upgraded.server.api(old.namesake.token).get("projects/").json()["count"] == 0
    assert upgraded.api.get(old.base).status_code == 200


def test_a_queued_run_is_run_unless_it_comes_from_a_backup(upgraded):
    if upgraded.restored:
        assert upgraded.queued["state"] == "failed"
        assert "backup" in upgraded.queued["error"]
    else:
        assert upgraded.queued["state"] == "succeeded", upgraded.queued["error"]
        assert figures(upgraded, "queued") == DOUBLED


def test_the_workflows_give_the_right_figures(upgraded):
    upgraded.sql("drop table pinned, up, read")
    for name in ("pinned", "latest", "report"):
        run(upgraded, name)
    assert figures(upgraded, "pinned") == TOTALS
    assert figures(upgraded, "latest") == DOUBLED
    assert figures(upgraded, "up", "member") == [*TOTALS, ("World", 42)]
    assert sorted(row["budget"] for row in upgraded.rows("read")) == ["1.50", "2.25"]


def test_a_called_macro_cannot_be_deleted(upgraded):
    refused = upgraded.api.delete(f"{upgraded.base}workflows/total/")
    assert (refused.status_code, "latest, pinned, queued" in refused.text) == (409, True)


def test_the_old_documents_and_their_export_make_no_revision(old, upgraded):
    before = upgraded.results(f"{old.base}workflows/")
    upgraded.ok(upgraded.api.post(f"{old.base}import-workflows/", content=old.export))
    for document in old.documents:
        upgraded.put(document)
    assert upgraded.results(f"{old.base}workflows/") == before


def test_the_export_runs_in_a_new_project(old, upgraded):
    other = Remote(upgraded.api, "Other")
    other.put(release.macro("total", "sum(amount)"))
    other.ok(other.api.post(f"{other.base}import-workflows/", content=old.export))
    # The file lacks the pinned revision, so the call is broken until it is pinned again.
    assert other.wait(other.start("pinned"))["state"] == "failed"
    other.put(next(document for document in old.documents if document["name"] == "pinned"))
    other.ok(other.api.put(f"{other.base}variables/rate/", json={"value": 2}))
    for name in ("tables", "pinned", "latest"):
        run(other, name)
    assert (figures(other, "pinned"), figures(other, "latest")) == (TOTALS, DOUBLED)


def test_the_failed_fan_out_is_retried_rightly_or_refused(old, upgraded):
    states = {call["driver"]["region"]: call["state"] for call in upgraded.calls(old.failed)}
    assert states == {"N": "succeeded", "S": "succeeded", "E": "failed"}
    upgraded.sql("update stock set amount = 10 where region = 'E'")
    before = release.seen_by(upgraded)
    answer = upgraded.api.post(f"runs/{old.failed['id']}/retry/")
    if answer.status_code == 409:
        assert answer.json()["detail"]
        assert release.seen_by(upgraded) == before
    else:
        assert upgraded.wait(upgraded.ok(answer))["state"] == "succeeded"
        assert figures(upgraded, "shares") == [("E", 10), ("N", 25), ("S", 20)]


def test_an_old_pinned_call_follows_a_rename_and_is_exported_with_its_revision(upgraded):
    def rename(old, new):
        upgraded.ok(
            upgraded.api.post(f"{upgraded.base}workflows/{old}/rename/", json={"name": new})
        )

    rename("total", "sum")
    upgraded.ok(upgraded.api.post(f"{upgraded.base}workflows/pinned/revisions/1/restore/"))
    export = upgraded.api.get(f"{upgraded.base}export-workflows/?name=pinned&name=tables").content
    rename("sum", "total")
    other = Remote(upgraded.api, "Another")
    other.put(release.macro("sum", "0"))
    other.ok(other.api.post(f"{other.base}import-workflows/", content=export))
    for name in ("tables", "pinned"):
        run(other, name)
    assert figures(other, "pinned") == TOTALS
