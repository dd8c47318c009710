"""Documents on an S3-compatible store: moto's server, on this machine."""

import io
import json
import os
from contextlib import contextmanager

import openpyxl
import pytest

from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from tests.databases import scratch_database
from tests.engine.reuse.parts import GATE, SLICE, open_and_retry, reused, turns
from tests.fixtures import Remote
from tests.server import Server
from tests.steps.builders import step
from tests.steps.documents import content

pytestmark = pytest.mark.slow

BACKEND = "storages.backends.s3.S3Storage"


@pytest.fixture(scope="module")
def endpoint():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        # The client must use what it is given, and look nowhere else.
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("no_proxy", "127.0.0.1")
        # It is slow to import, and every run of the tests collects this file.
        from moto.server import ThreadedMotoServer

        store = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        store.start()
        yield "http://{}:{}".format(*store.get_host_and_port())
        store.stop()


@pytest.fixture
def new_bucket(endpoint):
    """Make a bucket, and return the options that lead to it and the storage that they give."""
    from storages.backends.s3 import S3Storage

    def make(**more):
        options = {
            "bucket_name": f"documents-{os.urandom(4).hex()}",
            "endpoint_url": endpoint,
            "region_name": "us-east-1",
            "access_key": "dummy",
            "secret_key": "dummy",
            "max_memory_size": 10_000_000,
            **more,
        }
        storage = S3Storage(**options)
        storage.bucket.create()
        return options, storage

    return make


@pytest.fixture(params=[True, False], ids=["overwriting", "not overwriting"])
def s3_shop(request, shop, new_bucket, settings):
    options, _ = new_bucket(file_overwrite=request.param)
    settings.STORAGES = settings.STORAGES | {"default": {"BACKEND": BACKEND, "OPTIONS": options}}
    shop.documents = Documents(shop.project)
    return shop


def test_an_installation_works_on_a_bucket_and_is_restored_to_another(
    new_bucket, postgres_url, tmp_path
):
    @contextmanager
    def installation(name, options):
        with scratch_database(postgres_url) as url:
            env = {
                "MACROPORTAL_DATABASE_URL": url,
                "MACROPORTAL_STORAGE": BACKEND,
                "MACROPORTAL_STORAGE_OPTIONS": json.dumps(options),
            }
            with Server(tmp_path / name, workers=1, env=env) as server:
                yield server
            assert not [path for path in server.home.glob("documents/**/*") if path.is_file()]

    def listed(api, folder=""):
        entries = Remote.ok(api.get(url, params={"folder": folder}))["results"]
        return {entry["path"]: entry["size"] for entry in entries}

    (options, storage), (other_options, other) = new_bucket(), new_bucket(location="restored")
    sales = "region;amount\nÉté;1234,50\nSud;-2,25\n".encode()
    # Past the size at which the client sends a file in parts.
    large = os.urandom(9_000_000)
    with installation("original", options) as server:
        token = server.token("admin")
        remote = Remote(api := server.api(token))
        url = f"{remote.base}documents/"
        remote.ok(api.post(url, data={"path": "in/é +%.csv"}, files={"file": ("x", b"old")}))
        for path, body in [("in/é +%25.csv", sales), ("large.gz", large), ("empty", b"")]:
            remote.ok(api.put(url + path, content=body))
        assert listed(api) == {"in": None, "empty": 0, "large.gz": len(large)}
        assert listed(api, "in") == {"in/é +%.csv": len(sales)}
        steps = [
            step("import_file", "csv", path="in/é +%.csv", target="sales"),
            step("export_file", source="sales", path="out/sales.xlsx"),
            step("copy_document", path="out/sales.xlsx", to="sent/copy.xlsx"),
            step("rename_document", path="sent/copy.xlsx", to="sent/sales.xlsx"),
            step("delete_document", path="out/sales.xlsx"),
            step("import_file", "workbook", path="sent/sales.xlsx", target="again"),
        ]
        remote.run(*steps)
        assert remote.upload("uploaded", sales)["state"] == "succeeded"
        for table in ("sales", "again", "uploaded"):
            rows = [(row["region"], float(row["amount"])) for row in remote.rows(table)]
            assert rows == [("Été", 1234.5), ("Sud", -2.25)]
        workbook = api.get(f"{url}sent/sales.xlsx").content
        assert openpyxl.load_workbook(io.BytesIO(workbook)).active["B2"].value == 1234.5
        server.command("backup", tmp_path / "backup.zip", check=True)
    expected = {"in/é +%.csv", "large.gz", "empty", "sent/sales.xlsx"}
    assert {item.key.split("/", 2)[2] for item in storage.bucket.objects.all()} == expected
    with installation("restored", other_options) as server:
        server.command("restore", tmp_path / "backup.zip", check=True)
        api = server.api(token)
        for path, body in [("sent/sales.xlsx", workbook), ("large.gz", large), ("empty", b"")]:
            answer = api.get(url + path)
            assert (answer.content, answer.headers["Content-Length"]) == (body, str(len(body)))
    expected |= {"in/.folder", "sent/.folder"}
    assert {item.key.split("/", 3)[3] for item in other.bucket.objects.all()} == expected


def test_folders_are_made_measured_and_deleted(new_bucket):
    _, storage = new_bucket()
    documents = Documents(Project(), storage)
    documents.make_folder("a/empty")
    documents.save("a/b", io.BytesIO(b"123"))
    assert [(e.path, e.is_folder) for e in documents.listing("a")] == [
        ("a/empty", True),
        ("a/b", False),
    ]
    documents.delete("a/empty")
    assert (documents.is_folder("a/empty"), documents.size()) == (False, 3)
    documents.delete_all()
    assert not list(storage.bucket.objects.all())


def test_a_file_that_goes_while_it_is_looked_at_is_passed_over(new_bucket, monkeypatch):
    _, storage = new_bucket()
    documents, modified_time = Documents(Project(), storage), storage.get_modified_time
    documents.save("a", io.BytesIO(b"1"))
    documents.hold("run", io.BytesIO(b"2"))

    def too_late(name):
        storage.delete(name)
        return modified_time(name)

    monkeypatch.setattr(storage, "get_modified_time", too_late)
    assert (documents.held_groups(), list(documents.detailed(documents.listing()))) == ([], [])


def test_a_retry_puts_a_replaced_document_back(s3_shop):
    s3_shop.sql("create sequence gate")
    export = step("export_file", source="slice", path="out.csv")
    send = step("copy_document", path="out.csv", to="{region}.csv")
    assert open_and_retry(s3_shop, turns(s3_shop, SLICE, export, GATE, send)).state == "succeeded"
    found = [content(s3_shop, path) for path in ("N.csv", "out.csv")]
    assert found == [b"total\n30\n", b"total\n7\n"]


def test_a_run_of_what_changed_sees_a_document_replaced_by_one_of_its_size(s3_shop):
    s3_shop.save_document("in.csv", b"total\n30\n")
    load = step("import_file", path="in.csv", target="slice")
    s3_shop.run(load, step("export_file", source="slice", path="out.csv"))
    assert reused(s3_shop.start("main", changed_only=True)) == ["import_file", "export_file"]
    s3_shop.save_document("in.csv", b"total\n31\n")
    assert reused(s3_shop.start("main", changed_only=True)) == []
    assert content(s3_shop, "out.csv") == b"total\n31\n"
