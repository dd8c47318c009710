"""What a change to an account ends, lifts and refuses."""

import getpass
import io

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client

from tests.admin.parts import NEW_PASSWORD, PASSWORD, Olga, edit, set_password


@pytest.fixture
def olga(db):
    return Olga()


@pytest.mark.parametrize("before_the_upgrade", [False, True])
def test_reactivating_an_account_revives_no_session_and_no_token(office, olga, before_the_upgrade):
    assert olga.access() == [True, True]
    if before_the_upgrade:
        User.objects.filter(username="olga").update(is_active=False)
    else:
        edit(office, olga.user)
    edit(office, olga.user, is_active="on")
    assert olga.access() == [False, False]
    assert olga.sign_in(PASSWORD) == 302


@pytest.mark.parametrize("way", ["admin", "command", "own page"])
def test_a_new_password_revokes_tokens_and_lifts_a_lockout(office, olga, monkeypatch, way):
    olga.lock_out()
    if way == "admin":
        set_password(office, olga.user)
    elif way == "command":
        monkeypatch.setattr(getpass, "getpass", lambda prompt: NEW_PASSWORD)
        call_command("changepassword", "olga", stdout=io.StringIO())
    else:
        assert olga.browser.get("/account/").context["form"]["revoke_tokens"].value()
        data = {
            "old_password": PASSWORD,
            "new_password1": NEW_PASSWORD,
            "new_password2": NEW_PASSWORD,
        }
        olga.browser.post("/account/", data | {"revoke_tokens": "on"})
    assert olga.access() == [way == "own page", False]
    assert olga.sign_in(NEW_PASSWORD) == 302


def test_an_administrator_cannot_disable_their_own_password(office, root):
    set_password(office, root)
    assert "your own access" in set_password(office, root, usable="false").text
    assert User.objects.get().check_password(NEW_PASSWORD)
    assert office.get("/admin/").status_code == 200


def test_no_new_name_differs_from_another_by_case_alone(office, olga, monkeypatch):
    other = User.objects.create_user("élise")
    monkeypatch.setenv("MACROPORTAL_PASSWORD", PASSWORD)
    for name in ("Olga", "ÉLISE"):
        with pytest.raises(CommandError, match="already a user"):
            call_command("adduser", name)
    assert "already a user “olga”" in edit(office, other, username="OLGA").text
    data = {"username": "Élise", "password1": PASSWORD, "password2": PASSWORD}
    assert office.post("/admin/auth/user/add/", data).context["adminform"].form.errors
    assert edit(office, other, username="Élise").status_code == 302


def test_accounts_that_already_differ_by_case_go_on_working(office, olga):
    twin = User.objects.create_user("Olga", password=NEW_PASSWORD)
    assert edit(office, twin, is_active="on", email="twin@example.com").status_code == 302
    assert (
        Client().post("/sign-in/", {"username": "Olga", "password": NEW_PASSWORD}).status_code
        == 302
    )
    assert (olga.sign_in(NEW_PASSWORD), olga.sign_in(PASSWORD)) == (200, 302)


def test_a_user_sets_their_address_with_their_password(olga):
    for password, kept in [("wrong", "olga@example.com"), (PASSWORD, "new@example.com")]:
        olga.browser.post("/account/", {"email": "new@example.com", "password": password})
        assert User.objects.get().email == kept
