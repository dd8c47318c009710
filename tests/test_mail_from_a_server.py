"""A running server's mail, as its settings name the SMTP server: STARTTLS and a password."""

import re

import pytest
from playwright.sync_api import expect

from tests.admin.parts import PASSWORD
from tests.browser.actions import field, press, serious_findings, sign_in_by_form
from tests.fixtures import Remote
from tests.mail_server import mail_server
from tests.server import Account, Server, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def smtp(tmp_path_factory):
    with mail_server(tmp_path_factory.mktemp("smtp")) as started:
        yield started


@pytest.fixture(scope="module")
def site(smtp, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("site"), workers=1, env=smtp.environment) as started:
        yield started


def add_user(site, name):
    secret = {"MACROPORTAL_PASSWORD": PASSWORD}
    site.command("adduser", name, "--email", f"{name}@example.com", env=secret, check=True)


def mail_to(smtp, address):
    return wait_until(lambda: next((m for m in smtp.messages if m["To"] == address), None))


def test_the_owner_hears_that_a_schedule_lost_its_author_whose_mailbox_is_gone(site, smtp):
    add_user(site, "owner")
    remote, author = Remote(site.api(site.user("author").token)), "members/author/"
    owner = site.api(site.token("owner"))
    smtp.refused = {"author@example.com"}
    remote.put({"name": "close"})
    yearly = {"cron": "0 6 1 1 *", "recipients": ["author@example.com", "team@example.com"]}
    remote.ok(remote.api.post(f"{remote.base}workflows/close/schedules/", json=yearly))
    remote.ok(remote.api.put(f"{remote.base}members/owner/", json={"role": "owner"}))
    assert owner.delete(remote.base + author).status_code == 204
    for address in ("team@example.com", "owner@example.com"):
        assert re.search("“close” in .* cannot start", mail_to(smtp, address)["Subject"])
    assert "The mail to author@example.com was not sent: 550" in site.log


def test_a_forgotten_password_is_replaced_by_mail(site, smtp, page):
    add_user(site, "olga")
    page.goto(f"{site.url}/sign-in/")
    page.get_by_role("link", name="Forgot your password?").click()
    field(page, "Email").fill("olga@example.com")
    press(page, "Send the link")
    expect(page.get_by_text("a link is on its way")).to_be_visible()
    page.goto(re.search(r"http\S+", mail_to(smtp, "olga@example.com").get_content())[0])
    assert serious_findings(page) == []
    for label in ("New password", "New password confirmation"):
        field(page, label).fill(PASSWORD[::-1])
    press(page, "Change password")
    expect(page.get_by_text("Your password was changed.")).to_be_visible()
    sign_in_by_form(page, site, Account("olga", PASSWORD[::-1], ""))
