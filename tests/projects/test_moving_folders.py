import io
from itertools import count

import pytest
from django.core.files.storage import FileSystemStorage, InMemoryStorage
from django.urls import reverse

from macroportal.messages import Conflict, Problem
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from tests.clients import signed_in, with_token, words
from tests.projects.object_store import ObjectStore
from workflows.services.document_uses import uses_of

BEFORE = {"in/a": b"one", "in/jan/b": b"two", "in/empty": None, "inbox": b"three"}
AFTER = {"out/x/a": b"one", "out/x/jan/b": b"two", "out/x/empty": None, "inbox": b"three"}


def filled(storage):
    documents = Documents(Project(), storage)
    for path, content in BEFORE.items():
        documents.save(path, io.BytesIO(content)) if content else documents.make_folder(path)
    return documents


def contents(documents, folder=""):
    found = {}
    for entry in documents.listing(folder):
        if entry.is_folder:
            found |= contents(documents, entry.path) or {entry.path: None}
        else:
            with documents.open(entry.path) as file:
                found[entry.path] = file.read()
    return found


def test_a_folder_moves_with_all_that_it_holds_or_is_refused_whole(tmp_path):
    for storage in (FileSystemStorage(tmp_path), InMemoryStorage(), ObjectStore()):
        documents = filled(storage)
        documents.make_folder("taken")
        for target, said in [
            ("in/jan/inner", "into itself"),
            ("taken", "is a folder"),
            ("inbox", "is a document"),
            ("inbox/x", "is a document"),
            ("../x", "not a path"),
            ("/".join("d" * 19), "too long"),
        ]:
            with pytest.raises(Problem, match=said):
                documents.rename_folder("in", target)
        documents.delete("taken")
        assert contents(documents) == BEFORE
        documents.rename_folder("in", "out/x")
        assert contents(documents) == AFTER


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "for good"])
def test_wherever_a_store_fails_one_folder_is_whole(lasts):
    for after in count():
        documents = filled(store := ObjectStore())
        store.fail(after, lasts)
        try:
            documents.rename_folder("in", "out/x")
        except OSError:
            found = contents(documents).items()
            assert found >= BEFORE.items() or found >= AFTER.items()
            assert lasts or found == BEFORE.items()
        else:
            break
    assert after > 6
    assert contents(documents) == AFTER


def test_a_document_that_is_replaced_during_the_move_is_not_lost():
    class Busy(ObjectStore):
        def _save(self, name, content):
            if name.endswith("out/x/a"):
                documents.save("in/a", io.BytesIO(b"new"))
            return super()._save(name, content)

    documents = filled(Busy(overwrites=True))
    with pytest.raises(Conflict, match="changed while"):
        documents.rename_folder("in", "out/x")
    assert contents(documents) == BEFORE | {"in/a": b"new"}


def importing(name, path):
    return {"name": name, "type": "import_file", "path": path, "target": name}


def test_the_steps_that_name_a_folder_are_told_before_it_moves(shop):
    naming = {"plain": "in/jan/a.csv", "by_month": "in/{month}/a.csv", "stored": "{file}"}
    naming["star"] = "in/*/*.csv"
    others = {"beside": "in/january/a.csv", "above": "jan/a.csv", "any": "{unknown}/{too}/a.csv"}
    steps = [importing(name, path) for name, path in (naming | others).items()]
    steps.append({"name": "list", "type": "list_documents", "folder": "in/jan", "target": "t"})
    naming["list"] = "in/jan"
    shop.put({"name": "main", "steps": steps, "variables": {"file": "in/jan/a.csv"}})
    assert {use.step: use.path for use in uses_of(shop.project, "in/jan")} == naming
    shop.save_document("in/jan/a.csv", b"n\n1\n")

    api = with_token(shop.user)
    url, move = reverse("api_move", args=[shop.project.slug]), {"path": "in/jan", "to": "old/jan"}
    refusal = api.post(url, move, format="json")
    assert (refusal.status_code, shop.documents.exists("in/jan/a.csv")) == (409, True)
    assert "by_month" in refusal.json()["detail"]
    moved = api.post(f"{url}?on_break=allow", move, format="json").json()
    assert (moved["path"], len(moved["steps"])) == ("old/jan", 5)
    assert api.post(f"{url}?on_break=allow", move, format="json").status_code == 404

    pages, dialog = signed_in(shop.user), reverse("document_rename", args=[shop.project.slug])
    assert "These steps" not in words(pages.get(f"{dialog}?path=old"))
    assert pages.post(f"{dialog}?path=old/jan", {"path": "in/jan"}).status_code == 302
    assert "by_month in/{month}/a.csv" in words(pages.get(f"{dialog}?path=in/jan"))
    assert contents(shop.documents, "in") == {"in/jan/a.csv": b"n\n1\n"}
