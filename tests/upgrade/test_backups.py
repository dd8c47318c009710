import pytest

from macroportal.launcher.errors import LaunchError
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project
from macroportal.warehouse import migrations
from runs.services.backup.restoring import restore
from runs.services.backup.saving import back_up
from tests.fixtures import Shop


def test_a_restore_migrates_a_project_and_refuses_a_newer_one(
    transactional_db, shop, tmp_path, monkeypatch
):
    back_up(tmp_path / "older.zip")
    Project.objects.all().delete()
    (later := tmp_path / "later.sql").write_text("create table macroportal.notes as select 1")
    monkeypatch.setattr(migrations, "FILES", [*migrations.FILES, later])
    restore(tmp_path / "older.zip")
    copy = Project.objects.get()
    assert Shop(shop.user, copy).select("table macroportal.notes") == [(1,)]
    back_up(tmp_path / "newer.zip")
    copy.database.drop()
    Documents(copy).delete_all()
    copy.delete()
    migrations.FILES.pop()
    with pytest.raises(LaunchError, match=r"Nothing was restored.* a newer macroportal"):
        restore(tmp_path / "newer.zip")
    assert not Project.objects.exists()
