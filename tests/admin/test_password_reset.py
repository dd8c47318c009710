"""A forgotten password, through a real SMTP server."""

import re
import threading

import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.admin.parts import NEW_PASSWORD, Olga
from tests.mail_server import mail_server

PUBLIC = "http://close.example.com"


@pytest.fixture
def ask(db, tmp_path, settings, monkeypatch):
    """Asks for a link, and returns the page and the links that have been mailed so far."""

    def ask(address="olga@example.com", host="testserver", **more):
        headers, earlier = {"Host": host}, set(threading.enumerate())
        page = Client(headers=headers, **more).post("/password/", {"email": address}, follow=True)
        for thread in set(threading.enumerate()) - earlier:
            if thread.name.endswith("(_send)"):
                thread.join()
        return page.text, [re.search(r"http\S+", m.get_content())[0] for m in smtp.messages]

    settings.PUBLIC_URL, settings.ALLOWED_HOSTS = PUBLIC, ["*"]
    with mail_server(tmp_path) as smtp:
        smtp.configure(settings, monkeypatch)
        yield ask


def test_a_link_sets_the_password_once_and_ends_what_the_old_one_opened(ask):
    olga, browser = Olga(), Client()
    olga.lock_out()
    _, [link] = ask("OLGA@example.com", host="elsewhere.example")
    assert link.startswith(f"{PUBLIC}/")
    form = browser.get(link.removeprefix(PUBLIC))["Location"]
    browser.post(form, {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD})
    assert olga.access() == [False, False]
    assert "has been used" in Client().get(link.removeprefix(PUBLIC)).text
    assert olga.sign_in(NEW_PASSWORD) == 302


def test_the_answer_is_the_same_for_any_address_and_an_account_gets_three_links_an_hour(ask):
    Olga()
    User.objects.create_user("left", "left@example.com", NEW_PASSWORD, is_active=False)
    for address, mailed in [("nobody", 0), ("left", 0), *(("olga", n) for n in (1, 2, 3, 3))]:
        page, links = ask(f"{address}@example.com")
        assert ("a link is on its way" in page, len(links)) == (True, mailed)


def test_with_no_public_address_a_link_leads_only_to_this_machine(ask, settings):
    Olga()
    settings.PUBLIC_URL = ""
    for host in ("elsewhere.example:8000", "localhost:9999"):
        page, links = ask(host=host, SERVER_PORT="8000")
        assert ("Ask your administrator for a new password" in page, links) == (True, [])
    assert ask(host="localhost:80")[1][0].startswith("http://localhost:80/")
    settings.EMAIL_HOST = ""
    assert "Ask your administrator for a new password" in ask(host="localhost:80")[0]
