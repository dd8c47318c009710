import io
import os
from datetime import timedelta
from itertools import count

import pytest
from django.core.files.storage import FileSystemStorage, InMemoryStorage, storages
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st

from macroportal.messages import Conflict, Problem
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from tests.projects.object_store import ObjectStore

URL = "/api/v1/projects/sales/documents/"


@pytest.fixture(params=["file system", "memory", "objects", "objects written once"])
def documents(request, tmp_path):
    kinds = {
        "file system": FileSystemStorage(tmp_path),
        "memory": InMemoryStorage(),
        "objects": ObjectStore(overwrites=True),
        "objects written once": ObjectStore(),
    }
    return Documents(Project(), kinds[request.param])


def read(documents, path):
    with documents.open(path) as file:
        return file.read()


@given(
    st.lists(st.sampled_from(["..", ".", "/", "\\", "a", " ", "\0", "é", "\ud800"])).map("".join)
)
def test_no_path_leaves_its_project(path):
    try:
        checked = Documents.checked_path(path)
    except Problem:
        return
    assert os.path.normpath(os.path.join("/project", checked)) == f"/project/{checked}"


def test_documents_are_replaced_copied_renamed_and_deleted(documents):
    documents.save("in/a.csv", io.BytesIO(b"old"))
    documents.save("in/a.csv", io.BytesIO(b"new"))
    documents.copy("in/a.csv", "b.csv")
    documents.rename("in/a.csv", "out/c.csv")
    documents.rename("b.csv", "b.csv")
    assert read(documents, "b.csv") == read(documents, "out/c.csv") == b"new"
    assert not documents.exists("in/a.csv")
    with pytest.raises(Conflict, match="not empty"):
        documents.delete("out")
    documents.delete("out/c.csv")
    with pytest.raises(Problem, match="no document"):
        documents.open("out/c.csv")


def test_a_folder_and_a_document_never_share_a_path(documents):
    documents.make_folder("folder")
    documents.save("file", io.BytesIO(b"1"))
    for path in ("folder", "file/below/more"):
        with pytest.raises(Conflict):
            documents.save(path, io.BytesIO(b"2"))
    assert [(e.path, e.is_folder) for e in documents.listing()] == [
        ("folder", True),
        ("file", False),
    ]
    assert documents.listing("folder") == []
    documents.delete("folder")
    assert not documents.is_folder("folder")


def test_a_held_file_appears_only_when_released_and_only_once(documents):
    token = documents.hold("run-1", io.BytesIO(b"first"))
    dropped = documents.hold("run-2", io.BytesIO(b"second"))
    assert documents.listing() == []
    assert {g.name for g in documents.held_groups() if g.age < timedelta(hours=1)} == {
        "run-1",
        "run-2",
    }
    documents.release(token, "out/a.csv")
    assert read(documents, "out/a.csv") == b"first"
    documents.save("out/a.csv", io.BytesIO(b"later"))
    documents.release(token, "out/a.csv")
    assert read(documents, "out/a.csv") == b"later"
    documents.discard_group("run-2")
    for gone in (dropped, "../documents/out/a.csv"):
        with pytest.raises(Problem):
            documents.open_held(gone)


def test_a_failed_save_leaves_the_old_document(tmp_path):
    class Breaking(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise OSError("disk full")
            return super().read(1)

    documents = Documents(Project(), FileSystemStorage(tmp_path))
    documents.save("a", io.BytesIO(b"old"))
    with pytest.raises(OSError, match="disk full"):
        documents.save("a", Breaking(b"new"))
    assert read(documents, "a") == b"old"


@pytest.mark.parametrize("lasts", [False, True])
@pytest.mark.parametrize("overwrites", [False, True])
@pytest.mark.parametrize("how", ["save", "release", "rename"])
def test_a_document_is_whole_wherever_its_replacement_fails(how, overwrites, lasts):
    """A failure that lasts is also what a killed process leaves."""
    for failing in count():
        storage, project = ObjectStore(overwrites), Project()
        documents = Documents(project, storage)
        documents.save("out/a", io.BytesIO(b"old one"))
        documents.save("b", io.BytesIO(b"new"))
        token = documents.hold("run", io.BytesIO(b"new"))
        method = getattr(documents, how)
        arguments = {"release": (token, "out/a"), "rename": ("b", "out/a")}
        storage.fail(after=failing, lasts=lasts)
        try:
            method(*arguments.get(how, ("out/a", io.BytesIO(b"new"))))
        except OSError:
            storage.fail(after=None)
        else:
            break
        content = read(documents, "out/a")
        assert content in (b"old one", b"new")
        assert documents.listing()[0].path == "out"
        [entry] = documents.detailed(documents.listing("out"))
        assert (entry.path, entry.size) == ("out/a", len(content))
        documents.save("out/a", io.BytesIO(b"next"))
        assert read(documents, "out/a") == b"next"
        assert [name for name in storage.objects if "/replaced/" in name] == []
    assert failing
    assert read(documents, "out/a") == b"new"


def test_a_document_that_could_not_be_replaced_can_still_be_moved_and_deleted():
    storage = ObjectStore()
    documents = Documents(Project(), storage)
    for path in "ab":
        documents.save(path, io.BytesIO(b"old"))
        storage.fail(after=3, lasts=True)
        with pytest.raises(OSError, match="unavailable"):
            documents.save(path, io.BytesIO(b"new"))
        storage.fail(after=None)
    documents.rename("a", "c")
    documents.delete("b")
    assert [entry.path for entry in documents.listing()] == ["c"]
    assert list(storage.objects.values()) == [b"old"]


def test_a_new_document_that_fails_leaves_no_part_of_itself():
    storage = ObjectStore()
    storage.fail(after=0)
    with pytest.raises(OSError, match="unavailable"):
        Documents(Project(), storage).save("a", io.BytesIO(b"new"))
    assert storage.objects == {}


def test_a_page_of_documents_takes_a_few_listings_and_a_stream_gets_its_length(
    project, api, pages, settings
):
    backend = {"BACKEND": "tests.projects.object_store.ObjectStore"}
    settings.STORAGES = settings.STORAGES | {"default": backend}
    for number in range(50):
        Documents(project).save(f"in/{number}.csv", io.BytesIO(b"a,b"))
    for client, url in [(api, URL), (pages, reverse("document_list", args=["sales"]))]:
        storages["default"].listings = 0
        assert "49.csv" in client.get(url, {"folder": "in"}).text
        assert storages["default"].listings <= 5
    answer = api.get(f"{URL}in/7.csv")
    assert (answer["Content-Length"], answer.getvalue()) == ("3", b"a,b")


def test_an_accent_finds_its_file_however_it_was_encoded(documents):
    documents.save("e\u0301.csv", io.BytesIO(b"1"))
    assert documents.exists("\u00e9.csv")


def test_the_api_stores_lists_and_serves_documents_as_attachments(project, api):
    upload = {"path": "in/é.html", "file": SimpleUploadedFile("x", b"<script>")}
    assert api.post(URL, upload, format="multipart").status_code == 201
    assert api.put(f"{URL}in/é.html", b"<b>", content_type="text/html").status_code == 200
    [entry] = api.get(URL, {"folder": "in"}).json()["results"]
    assert (entry["path"], entry["size"]) == ("in/é.html", 3)
    answer = api.get(f"{URL}in/é.html", HTTP_ACCEPT="text/html")
    assert answer.getvalue() == b"<b>"
    assert answer["Content-Type"] == "application/octet-stream"
    assert answer["Content-Disposition"].startswith("attachment;")
    assert [api.delete(f"{URL}in/é.html").status_code for _ in "12"] == [204, 404]


def test_the_api_refuses_an_escaping_oversized_or_chunked_upload(project, api):
    upload = {"path": "../a", "file": SimpleUploadedFile("a", b"1")}
    assert api.post(URL, upload, format="multipart").json()["errors"][0]["path"] == "path"
    for header, said in [
        ({"CONTENT_LENGTH": str(2**40)}, "larger than"),
        ({"HTTP_TRANSFER_ENCODING": "chunked"}, "Content-Length"),
    ]:
        assert said in api.put(f"{URL}a", b"1", content_type="text/csv", **header).json()["detail"]
    assert api.get(URL).json()["count"] == 0
