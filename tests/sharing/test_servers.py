"""Sharing between two database servers, and through a backup."""

import pytest

from macroportal.launcher.postgres import EmbeddedPostgres
from macroportal.projects.access import as_administrator
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project, Server
from macroportal.projects.services import create_project, delete_project
from runs.services.backup.restoring import restore
from runs.services.backup.saving import back_up
from tests.fixtures import SALES, Shop
from tests.sharing.parts import SLUG, api, factor, scale, scaling, share

pytestmark = pytest.mark.slow


@pytest.fixture
def owner(transactional_db, django_user_model):
    yield django_user_model.objects.create_superuser("owner")
    for project in Project.objects.filter(server=None):
        project.database.drop()
        Documents(project).delete_all()


def two_projects(owner, server=None):
    """The library runs `scale` too, on the same rows as its caller."""
    library = Shop(owner, create_project(as_administrator(owner), "Group library", server=server))
    caller = Shop(owner, create_project(owner, "Caller"))
    library.put(factor(2))
    library.put(scale())
    assert share(library, projects=["caller"]).status_code == 200
    for shop, project in ((library, None), (caller, SLUG)):
        shop.sql(SALES)
        shop.run(scaling(project=project))
    assert caller.rows("scaled") == library.rows("scaled") == [(84,)]
    return library, caller


def test_a_macro_gives_the_same_figures_on_another_server_which_needs_only_its_own(owner, tmp_path):
    postgres = EmbeddedPostgres(tmp_path, durable=False)
    with postgres.running():
        server = Server.objects.create(name="second", url=postgres.url, takes_projects=False)
        library, caller = two_projects(owner, server)
        cluster = "select system_identifier from pg_control_system()"
        assert library.select(cluster) != caller.select(cluster)
    caller.sql("insert into sales values ('W', 8)")
    assert caller.start("main").state == "succeeded"
    assert caller.rows("scaled") == [(100,)]


def test_a_backup_holds_the_sharing_and_the_calls_that_outlived_their_macro(owner, tmp_path):
    library, caller = two_projects(owner)
    library.put(factor(3))
    library.put(factor(5, name="gone"))
    share(library, "gone", everyone=True)
    get = {"name": "get", "type": "macro_run", "project": SLUG, "macro": "gone", "revision": 1}
    caller.put({"name": "main", "steps": [scaling(), get | {"outputs": {"by": {"table": "by"}}}]})
    assert api(library, "delete", "workflows/gone/").status_code == 204
    sharing = api(library, "get", "workflows/scale/sharing/").json()
    back_up(tmp_path / "backup.zip")
    for shop in (library, caller):
        delete_project(owner, shop.project)
    restore(tmp_path / "backup.zip")
    library, caller = (Shop(owner, Project.objects.get(slug=slug)) for slug in (SLUG, "caller"))
    assert api(library, "get", "workflows/scale/sharing/").json() == sharing
    assert caller.start("main").state == "succeeded"
    assert (caller.rows("scaled"), caller.rows("by")) == ([(84,)], [(5,)])
    caller.run(scaling(2))
    assert caller.rows("scaled") == [(126,)]
