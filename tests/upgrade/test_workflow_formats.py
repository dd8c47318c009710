import json

import pytest

from macroportal.messages import Conflict, Invalid
from tests.clients import api_client
from tests.fixtures import query
from workflows.definition import formats
from workflows.definition.document import read_document
from workflows.models import Revision, Workflow, parsed
from workflows.services import transfer

FIRST = {"name": "main", "type": "standard", "steps": [query("q", "t", "select 1 as n")]}


@pytest.fixture
def api(empty_shop):
    client = api_client(empty_shop.user)
    url = f"/api/v1/projects/{empty_shop.project.slug}/workflows/main/"
    client.save = lambda document: client.put(url, document, format="json")
    client.read = lambda path="": client.get(url + path)
    return client


@pytest.fixture
def next_format(monkeypatch):
    """Starts a format in which every description ends with an exclamation mark."""

    def exclaim(document):
        document["description"] = document.get("description", "") + "!"
        return document

    def start():
        monkeypatch.setattr(formats, "MIGRATIONS", [*formats.MIGRATIONS, exclaim])
        parsed.cache_clear()

    yield start
    parsed.cache_clear()


def store(document):
    for model in (Workflow, Revision):
        model.objects.update(content=json.dumps(document))


def test_the_version_is_in_revisions_runs_exports_and_answers(empty_shop, api):
    assert api.save(FIRST).json()["format_version"] == formats.latest()
    for row in (Revision.objects.get(), empty_shop.start("main")):
        assert json.loads(row.content)["format_version"] == formats.latest()
    assert f"\nformat_version: {formats.latest()}\n" in transfer.export(empty_shop.project)


def test_each_migration_runs_once_from_the_stated_version(next_format):
    next_format()
    between = formats.latest()
    next_format()
    assert read_document(FIRST).description == "!!"
    assert read_document(FIRST | {"format_version": between}).description == "!"
    assert read_document(read_document(FIRST).changed(name="b").to_json()).description == "!!"
    assert "description" not in FIRST


def test_an_unchanged_workflow_in_an_earlier_format_gets_no_revision(empty_shop, api, next_format):
    api.save(FIRST)
    store(FIRST)
    for _ in range(2):
        assert api.save(FIRST).headers["ETag"] == '"1"'
        assert api.save(api.read().json()).headers["ETag"] == '"1"'
        file = json.dumps(FIRST).encode()
        [imported] = transfer.import_file(empty_shop.user, empty_shop.project, file).workflows
        assert (imported.outcome, Revision.objects.count()) == ("unchanged", 1)
        next_format()


def test_a_newer_format_gets_one_error_and_changes_nothing(empty_shop, api):
    api.save(FIRST)
    newer = FIRST | {"format_version": formats.latest() + 1, "loops": [], "steps": [{"type": "?"}]}
    [error] = api.save(newer).json()["errors"]
    assert (error["path"], "newer macroportal" in error["message"]) == ("format_version", True)
    with pytest.raises(Invalid, match="newer macroportal") as refused:
        transfer.import_file(empty_shop.user, empty_shop.project, json.dumps(newer).encode())
    assert len(refused.value.errors) == 1

    store(newer)
    for answer in (api.read(), api.read("revisions/1/"), api.save(FIRST)):
        assert (answer.status_code, "newer macroportal" in answer.text) == (409, True)
    with pytest.raises(Conflict, match="newer macroportal"):
        empty_shop.start("main")
    assert json.loads(Workflow.objects.get().content) == newer


def test_a_page_says_that_a_stored_workflow_is_newer(empty_shop, client):
    workflow = empty_shop.put(FIRST)
    store(FIRST | {"format_version": formats.latest() + 1})
    client.force_login(empty_shop.user)
    assert "newer macroportal" in client.get(workflow.get_absolute_url(), follow=True).text


@pytest.mark.parametrize("version", [0, -1, "1", 1.5, True, None, []])
def test_a_version_is_a_whole_number_from_one(version):
    with pytest.raises(Invalid) as refused:
        read_document(FIRST | {"format_version": version})
    assert [path for path, _ in refused.value.errors] == [("format_version",)]
