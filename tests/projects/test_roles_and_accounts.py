import io
from contextlib import closing

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.management import CommandError, call_command
from django.db import connection
from django.http import Http404
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, reverse

from macroportal.projects import services, urls
from macroportal.projects.access import as_administrator, require
from macroportal.projects.api import urls as api_urls
from macroportal.projects.documents import Documents
from macroportal.projects.models import ApiToken, Role, Server
from tests.access_rules import may
from tests.clients import bearer, signed_in, with_token
from tests.databases import leftovers


def addresses(patterns, **outer):
    for pattern in patterns:
        arguments = outer | dict.fromkeys(pattern.pattern.converters, "x")
        if isinstance(pattern, URLResolver):
            yield from addresses(pattern.url_patterns, **arguments)
        else:
            yield pattern, reverse(pattern.name, kwargs={"slug": "sales", **arguments})


def test_a_project_does_not_exist_for_a_superuser_who_is_no_member(project):
    outsider = User.objects.create_superuser("outsider")
    pages, api = signed_in(outsider), with_token(outsider)
    for _, url in addresses(urls.in_project):
        assert (pages.get(url).status_code, pages.post(url).status_code) == (404, 404), url
        assert Client().get(url)["Location"].startswith("/sign-in/")
    for pattern, url in addresses(api_urls.in_project):
        ask = api.get if hasattr(pattern.callback.cls, "get") else api.post
        assert (ask(url).status_code, Client().get(url).status_code) == (404, 401), url
    assert api.get("/api/v1/projects/").json()["results"] == []
    with pytest.raises(Http404):
        require(outsider, project, Role.VIEWER)
    require(as_administrator(outsider), project, Role.OWNER)


@pytest.mark.parametrize("role", ["viewer", "editor"])
def test_a_role_opens_only_its_own_pages(role, member):
    pages = signed_in(member(role))
    for pattern, url in addresses(urls.in_project):
        allowed = may(role, pattern.name, "post")
        assert (pages.post(url).status_code != 403) == allowed, url


def test_a_viewer_changes_nothing_through_the_api_or_the_services(project, member):
    viewer = member("viewer")
    api = with_token(viewer)
    for pattern, url in addresses(api_urls.in_project):
        for method in ("post", "put", "delete"):
            if hasattr(pattern.callback.cls, method):
                assert getattr(api, method)(url).status_code == 403, (method, url)
    with pytest.raises(PermissionDenied):
        services.save_document(as_administrator(viewer), project, "a", io.BytesIO())


def test_a_project_always_keeps_an_owner(project, api, member):
    url = "/api/v1/projects/sales/members/owner/"
    assert api.put(url, {"role": "editor"}).status_code == 409
    assert api.delete(url).status_code == 409
    member("owner")
    assert api.put(url, {"role": "editor"}).json() == {"username": "owner", "role": "editor"}


def test_adding_a_member_names_a_wrong_user_or_role(project, api):
    User.objects.create_user("new")
    url = "/api/v1/projects/sales/members/{}/"
    assert (
        api.put(url.format("nobody"), {"role": "viewer"}).json()["errors"][0]["path"] == "username"
    )
    assert api.put(url.format("new"), {"role": "king"}).json()["errors"][0]["path"] == "role"
    assert [api.put(url.format("new"), {"role": "viewer"}).status_code for _ in "12"] == [201, 200]


def test_projects_may_share_a_name_but_not_a_slug(api):
    names = ["Sales", "Sales", "日本"]
    first, second, third = (api.post("/api/v1/projects/", {"name": n}).json() for n in names)
    assert (first["slug"], first["role"], third["slug"]) == ("sales", "owner", "project")
    assert second["slug"].startswith("sales-")


def test_a_new_project_goes_to_the_emptiest_server_that_takes_projects(owner, settings):
    for name, takes in [("closed", False), ("a", True), ("b", True)]:
        Server.objects.create(
            name=name, url=settings.MACROPORTAL_DATABASE_URL, takes_projects=takes
        )
    assert [services.create_project(owner, "P").server.name for _ in "123"] == ["a", "b", "a"]


def test_deleting_a_project_removes_its_database_roles_and_files(project, pages, settings):
    Documents(project).save("inbox/a.csv", io.BytesIO(b"a"))
    url = "/projects/sales/delete/"
    assert pages.post(url, {"name": "Other"}).status_code == 200
    assert pages.post(url, {"name": "Sales"}).status_code == 302
    assert leftovers(settings.MACROPORTAL_DATABASE_URL, project) == []
    assert not (settings.MEDIA_ROOT / project.key).exists()
    assert LogEntry.objects.latest("pk").is_deletion()


def test_a_token_is_stored_hashed_and_written_to_once_for_many_requests(owner):
    printed = io.StringIO()
    call_command("token", "owner", stdout=printed)
    [secret] = printed.getvalue().splitlines()
    assert secret not in str(list(ApiToken.objects.values()))
    client = bearer(secret)
    with CaptureQueriesContext(connection) as queries:
        assert [client.get("/api/v1/projects/").status_code for _ in "123"] == [200] * 3
    assert sum(query["sql"].startswith("UPDATE") for query in queries) == 1
    services.revoke_token(owner, ApiToken.objects.get())
    assert client.get("/api/v1/projects/").status_code == 401


def test_a_deactivated_users_token_is_refused(owner, api):
    User.objects.update(is_active=False)
    assert api.get("/api/v1/projects/").status_code == 401


def test_nobody_revokes_anothers_token(owner, pages):
    token, _ = services.create_token(User.objects.create_user("other"), "theirs")
    assert pages.post(f"/account/tokens/{token.pk}/revoke/").status_code == 404


def test_adduser_takes_the_password_from_the_environment_and_refuses_a_name_in_use(db, monkeypatch):
    monkeypatch.setenv("MACROPORTAL_PASSWORD", "a long password")
    call_command("adduser", "new", "--admin", stdout=io.StringIO())
    user = User.objects.get(username="new")
    assert user.is_superuser
    assert user.check_password("a long password")
    with pytest.raises(CommandError, match="already exists"):
        call_command("adduser", "new")


def test_changing_the_password_keeps_the_user_signed_in(owner, pages):
    new = "quite another phrase"
    form = {"old_password": "owner's password", "new_password1": new, "new_password2": new}
    assert pages.post("/account/", form, follow=True).request["PATH_INFO"] == "/account/"
    assert User.objects.get().check_password(new)


@pytest.mark.parametrize("name", ["a\0b", "a" * 5000], ids=["NUL", "long"])
def test_an_impossible_username_is_refused_on_the_form(name, db):
    assert Client().post("/sign-in/", {"username": name, "password": "x"}).context["form"].errors


def test_repeated_failed_sign_ins_are_throttled(owner):
    for _ in range(5):
        Client().post("/sign-in/", {"username": "owner", "password": "wrong"})
    answer = Client().post("/sign-in/", {"username": "owner", "password": "owner's password"})
    assert answer.status_code == 429
    assert "Too many failed sign-ins" in answer.text
    assert 'href="/sign-in/">Sign in</a>' in answer.text
    assert "Your projects" not in answer.text


def test_a_project_is_deleted_although_it_has_sessions(owner, project, settings):
    with closing(project.database.connect()):
        services.delete_project(owner, project)
    assert leftovers(settings.MACROPORTAL_DATABASE_URL, project) == []
