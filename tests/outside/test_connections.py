"""Registering, granting and testing connections, in the API and in the admin."""

import socket
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.test import Client

from macroportal.connections.models import Connection
from macroportal.outside.address import Address
from macroportal.outside.database import OutsideDatabase
from macroportal.projects import services
from macroportal.warehouse.connection.stopping import Interrupted, StopSignal
from tests.clients import signed_in
from tests.databases import scratch_database
from tests.fixtures import Remote
from tests.open_form import OpenForm
from tests.outside.fixtures import importing, register
from tests.outside.servers import MARK, PASSWORD
from tests.server import Server, new_server

API, ADMIN = "/api/v1/connections/", "/admin/connections/connection/"


@pytest.fixture
def root(db):
    return User.objects.create_superuser("root")


def api_of(user):
    return Client(headers={"Authorization": f"Bearer {services.create_token(user, 'test')[1]}"})


def press_test(office):
    data = {"action": "test", "_selected_action": Connection.objects.get().pk}
    return office.post(ADMIN, data, follow=True).text


def test_the_api_registers_grants_and_tests_and_never_gives_the_password(shop, root, product):
    api, slug = api_of(root), shop.project.slug

    def put(url, projects=(slug,)):
        return api.put(f"{API}erp/", {"url": url, "projects": projects}, "application/json")

    made = put(product.url)
    assert (made.status_code, made.json()["projects"]) == (201, [slug])
    assert put(made.json()["url"]).status_code == 200
    tested = api.post(f"{API}erp/test/")
    assert ("PostgreSQL" if product.is_postgres else "MariaDB") in tested.json()["version"]
    run = shop.run(importing("select * from gl"))
    member, base = api_of(shop.user), f"/api/v1/projects/{slug}/"
    granted = member.get(f"{base}connections/").json()["results"]
    assert granted == [{"name": "erp", "product": product.address.product.value}]
    refused = [put(f"mysql://u:{MARK}/x@h/d"), put(product.url, ["absent"])]
    assert [answer.status_code for answer in refused] == [400, 400]
    office = signed_in(root)
    answers = [made, tested, *refused, api.get(API), member.get(f"/api/v1/runs/{run.id}/steps/")]
    answers += [member.get(f"{base}export-workflows/"), office.get(ADMIN)]
    answers += [office.get(f"{ADMIN}{Connection.objects.get().pk}/change/")]
    stored = [*Connection.objects.values(), *LogEntry.objects.values(), *run.steps.values()]
    assert MARK not in str([*(answer.getvalue() for answer in answers), *stored])

    # The stored password is not sent to another address.
    put(made.json()["url"].replace(product.address.user, "other"))
    tested = api.post(f"{API}erp/test/")
    assert (tested.status_code, Connection.objects.get().secret) == (409, "")
    assert "the password of the connection “erp” was refused" in tested.json()["detail"]
    assert api.delete(f"{API}erp/").status_code == 204
    assert not shop.project.connections.exists()


def test_the_admin_keeps_the_password_until_the_url_or_the_secret_key_changes(
    shop, root, outside_postgres, settings
):
    office, url = signed_in(root), outside_postgres.address.url
    refused = office.post(f"{ADMIN}add/", {"url": outside_postgres.url, "password": PASSWORD})
    assert (refused.status_code, MARK in refused.text) == (200, False)
    page = office.post(f"{ADMIN}add/", {"name": "erp", "url": url, "password": PASSWORD}).url
    stale = OpenForm(office, page)
    assert OpenForm(office, page).save(projects=[shop.project.slug]) == {}
    assert stale.save() == {}
    assert "The connection “erp” works: PostgreSQL" in press_test(office)
    assert list(OpenForm(office, page).save(url=f"{url}&sslmode=prefer")) == ["password"]
    assert list(OpenForm(office, page).save(url="nowhere")) == ["url"]
    shop.run(importing("select 1"))

    settings.SECRET_KEY = "another"
    office = signed_in(root)
    assert "To be entered again" in office.get(ADMIN).text
    assert "must enter it again" in shop.fail(importing("select 1"))
    assert OpenForm(office, page).save(password=PASSWORD) == {}
    shop.run(importing("select 1"))


def test_a_password_is_neither_quoted_nor_kept_for_the_host_that_someone_else_chose(root):
    office = signed_in(root)
    page = f"{ADMIN}{register('mysql://u:a@first.invalid/d').pk}/change/"
    new_url, new_password = OpenForm(office, page), OpenForm(office, page)
    assert OpenForm(office, page).save(url="mysql://u:b@second.invalid/d") == {}

    clash = new_url.save(url="mysql://u:HIDDEN@third.invalid/d")
    assert ("mysql://u@third.invalid/d" in str(clash), "HIDDEN" in str(clash)) == (True, False)
    assert list(new_password.save(password="HIDDEN")) == ["password"]
    address = Connection.objects.get().database.address
    assert (address.host, address.password) == ("second.invalid", "b")


def test_stop_does_not_wait_for_an_attempt_to_connect(monkeypatch):
    monkeypatch.setattr("macroportal.outside.drivers.postgresql.CONNECT_SECONDS", 3600)
    stop = StopSignal()

    def connect(port):
        address = Address.parse(f"postgresql://u:p@127.0.0.1:{port}/d")
        with OutsideDatabase("erp", address, "UTC").opened(stop):
            pass

    with ThreadPoolExecutor(1) as pool, socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(90)
        attempt = pool.submit(connect, silent.getsockname()[1])
        with silent.accept()[0]:
            stop.set()
            assert isinstance(attempt.exception(timeout=90), Interrupted)


def test_a_missing_driver_is_named(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "macroportal.outside.drivers.sql_server", None)
    register("mssql://u@127.0.0.1/d", shop.project)
    assert "the extra “mssql”" in shop.fail(importing("select 1"))


@pytest.mark.slow
def test_a_restore_under_another_secret_key_asks_for_the_passwords(
    postgres_url, outside_postgres, tmp_path
):
    backup = tmp_path / "backup.zip"
    with new_server(postgres_url, tmp_path / "old") as old:
        token = old.user("root", admin=True).token
        project = Remote(old.api(token))
        body = {"url": outside_postgres.url, "projects": [project.slug]}
        project.ok(project.api.put("connections/erp/", json=body))
        project.run(importing("select * from gl"))
        old.command("backup", backup, check=True)
        project.api.delete(project.base)
    with zipfile.ZipFile(backup) as archive:
        assert not [name for name in archive.namelist() if MARK.encode() in archive.read(name)]
    with scratch_database(postgres_url) as url:
        new = Server(tmp_path / "new", env={"MACROPORTAL_DATABASE_URL": url})
        said = new.command("restore", backup, check=True).stdout
        assert "enter again the passwords of these connections: erp." in said
        with new:
            project.api = new.api(token)
            assert project.ok(project.api.get("connections/erp/"))["needs_password"]
            assert "enter it again" in project.wait(project.start("main"))["error"]
            project.ok(project.api.put("connections/erp/", json=body))
            assert project.wait(project.start("main"))["state"] == "succeeded"
            project.api.delete(project.base)
