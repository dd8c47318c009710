import io

import psycopg
import pytest
from django.contrib.auth.models import User
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from macroportal.projects import services, sizes
from macroportal.projects.documents import Documents
from macroportal.projects.models import Project, Server
from tests.databases import changed_url, leftovers, random_name

ADD = "/admin/projects/server/add/"


@pytest.fixture
def url(db, settings):
    yield settings.MACROPORTAL_DATABASE_URL
    for project in Project.objects.all():
        project.database.drop()


def refusal(office, url):
    page = office.post(ADD, {"name": "second", "url": url})
    assert not Server.objects.exists()
    [error] = page.context["adminform"].form.errors["url"]
    return error


def test_a_server_is_checked_when_it_is_saved(office, url, tmp_path, monkeypatch):
    assert "Write it as" in refusal(office, "secret words")
    assert "Write it as" in refusal(office, "postgresql:///no_host")
    assert "cannot be reached" in refusal(office, changed_url(url, host=str(tmp_path)))
    role = sql.Identifier(name := random_name())
    with psycopg.connect(url, autocommit=True) as main:
        main.execute(sql.SQL("create role {} login createdb password 'weak'").format(role))
        database = sql.Identifier(main.info.dbname)
        main.execute(sql.SQL("grant connect on database {} to {}").format(database, role))
        try:
            weak = changed_url(url, user=name, password="weak")
            assert "CREATEDB CREATEROLE" in refusal(office, weak)
        finally:
            main.execute(sql.SQL("revoke all on database {} from {}").format(database, role))
            main.execute(sql.SQL("drop role {}").format(role))
    monkeypatch.setattr("macroportal.launcher.requirements.OLDEST_VERSION", 99)
    assert "Use 99 or later" in refusal(office, url)


def test_a_server_keeps_its_password_and_does_not_show_it(office, url):
    office.post(ADD, {"name": "second", "url": url})
    at = f"/admin/projects/server/{Server.objects.get().pk}/change/"
    assert office.post(at, {"name": "renamed", "url": ""}).status_code == 302
    assert list(Server.objects.values_list("name", "url")) == [("renamed", url)]
    assert "Write it as" in office.post(at, {"name": "renamed", "url": "not a URL"}).text
    for page in (at, "/admin/projects/server/", "/admin/admin/logentry/"):
        text = office.get(page).text
        assert conninfo_to_dict(url)["dbname"] in text
        assert conninfo_to_dict(url)["password"] not in text


def test_a_project_is_placed_on_a_server_which_then_stays(office, act, url):
    server = Server.objects.create(name="second", url=url, takes_projects=False)
    owner = User.objects.create_user("owner")
    data = {"name": "Sales", "owner": owner.pk, "server": server.pk}
    assert office.post("/admin/projects/project/add/", data).status_code == 302
    project = server.projects.get(members__user=owner, members__role="owner")
    assert project.database.size() > 0
    assert "still holds projects" in act("delete_selected", server, post="yes")
    office.post(f"/admin/projects/project/{project.pk}/change/", {"name": "Costs"})
    assert list(Project.objects.values_list("name", "slug")) == [("Costs", "sales")]


def test_sizes_take_one_connection_for_each_server(office, root, url, tmp_path, monkeypatch):
    for name in "AB":
        services.create_project(root, name)
    down = Server.objects.create(name="down", url=changed_url(url, host=str(tmp_path)))
    lost = Project.objects.create(name="C", slug="c", server=down)
    opened, connect = [], psycopg.connect
    monkeypatch.setattr(
        sizes.psycopg, "connect", lambda u, **o: opened.append(u) or connect(u, **o)
    )
    page = office.get("/admin/projects/project/").text
    lost.delete()
    assert opened == [url, down.url]
    assert (page.count("\xa0MB"), page.count("Unreachable")) == (2, 1)


def test_a_projects_documents_are_measured_in_all_their_folders(office, shop):
    shop.save_document("a.csv", b"a" * 1024)
    shop.save_document("inbox/2026/b.csv", b"b" * 2048)
    for page in ("", f"{shop.project.pk}/change/"):
        assert "3.0\xa0KB" in office.get(f"/admin/projects/project/{page}").text


@pytest.mark.parametrize("bulk", [False, True])
def test_deleting_a_project_asks_first_and_leaves_nothing(office, act, shop, settings, bulk):
    project = shop.project
    Documents(project).save("a.csv", io.BytesIO(b"a"))
    at = f"/admin/projects/project/{project.pk}/delete/"
    question = act("delete_selected", project) if bulk else office.get(at).text
    assert "databases, roles, documents" in question
    assert "total" not in question
    assert shop.tables()
    act("delete_selected", project, post="yes") if bulk else office.post(at, {"post": "yes"})
    assert not Project.objects.exists()
    assert leftovers(settings.MACROPORTAL_DATABASE_URL, project) == []
    assert not (settings.MEDIA_ROOT / project.key).exists()
