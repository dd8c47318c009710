import pytest
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.test import Client

from macroportal.projects import services
from tests.admin.parts import PASSWORD, edit


def test_the_admin_offers_no_table_of_a_library():
    names = {model._meta.label for model in admin.site._registry}
    own = "projects.", "connections.", "workflows.", "runs."
    foreign = {name for name in names if not name.startswith(own)}
    assert foreign == {"auth.User", "admin.LogEntry"}


def test_a_new_administrator_can_open_the_admin(office):
    data = {"username": "new", "password1": PASSWORD, "password2": PASSWORD, "is_superuser": "on"}
    assert office.post("/admin/auth/user/add/", data, follow=True).status_code == 200
    client = Client()
    client.post("/sign-in/", {"username": "new", "password": PASSWORD})
    assert 'href="/admin/"' in client.get("/").text
    assert client.get("/admin/").status_code == 200


def test_the_only_owner_is_not_deactivated_deleted_demoted_or_removed(office, act, empty_shop):
    owner, member = empty_shop.user, empty_shop.project.members.get()
    at = f"/admin/projects/member/{member.pk}/"
    for page in (
        edit(office, owner, email="kept@example.com").text,
        office.post(f"/admin/auth/user/{owner.pk}/delete/", {"post": "yes"}, follow=True).text,
        act("delete_selected", owner, post="yes"),
        office.post(f"{at}change/", {"role": "viewer"}).text,
        office.post(f"{at}delete/", {"post": "yes"}, follow=True).text,
        act("delete_selected", member, post="yes"),
    ):
        assert "only owner" in page
    assert "kept@example.com" in edit(office, owner, email="kept@example.com").text
    assert empty_shop.project.members.get(user__is_active=True).role == "owner"

    heir = User.objects.create_user("heir")
    added = {"project": empty_shop.project.pk, "user": heir.pk, "role": "owner"}
    assert office.post("/admin/projects/member/add/", added).status_code == 302
    assert edit(office, owner).status_code == 302
    assert not User.objects.get(pk=owner.pk).is_active


@pytest.mark.parametrize("kept", ["is_active", "is_superuser"])
def test_an_administrator_cannot_shut_themselves_out(office, root, kept):
    assert "your own access" in edit(office, root, **{kept: "on"}).text
    assert office.get("/admin/").status_code == 200


def test_deleting_a_user_never_erases_what_they_changed(act):
    busy, idle = User.objects.create_user("busy"), User.objects.create_user("idle")
    services.create_token(busy, "job")
    page = act("delete_selected", busy, idle, post="yes")
    assert "Deactivate the account instead" in page
    assert "Deleted: idle." in page
    assert set(User.objects.values_list("username", flat=True)) == {"root", "busy"}


def test_a_token_is_revoked_and_its_secret_is_never_shown(office, act):
    token, secret = services.create_token(User.objects.create_user("someone"), "job")
    page = office.get(f"/admin/projects/apitoken/{token.pk}/change/").text
    assert token.prefix in page
    assert secret not in page
    assert token.digest not in page
    act("revoke", token)
    refused = Client().get("/api/v1/projects/", headers={"Authorization": f"Bearer {secret}"})
    assert refused.status_code == 401


def test_the_admin_has_the_one_throttled_sign_in_and_can_unlock_it(act):
    user, client = User.objects.create_superuser("other", password=PASSWORD), Client()
    right = {"username": "other", "password": PASSWORD}
    assert client.post("/admin/login/", right)["Location"] == "/sign-in/?next=/admin/"
    assert client.get("/admin/").status_code == 302
    for _ in range(5):
        client.post("/sign-in/", right | {"password": "wrong"})
    assert client.post("/sign-in/", right).status_code == 429
    act("unlock", user)
    assert client.post("/sign-in/", right).status_code == 302


def test_each_change_is_logged_once_and_the_log_is_read_only(office, root):
    user = User.objects.create_user("someone")
    edit(office, user)
    passwords = {"password1": PASSWORD, "password2": PASSWORD, "usable_password": "true"}
    office.post(f"/admin/auth/user/{user.pk}/password/", passwords)
    assert LogEntry.objects.filter(user=root).count() == 2
    history = office.get(f"/admin/auth/user/{user.pk}/history/", follow=True).text
    assert "Deactivated." in history
    assert "Set a new password." in history
    at = f"/admin/admin/logentry/{LogEntry.objects.first().pk}/"
    assert [office.post(f"{at}{verb}/").status_code for verb in ("change", "delete")] == [403, 403]
