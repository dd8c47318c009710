"""What an analyst does, by the labels of the journey's language."""

from django.utils.translation import gettext as _
from playwright.sync_api import expect

from tests.browser.actions import field, follow, press, wait_for_form


def open_tab(page, name):
    follow(page.get_by_role("navigation", name=_("Project")), name)


def sign_in(page, server, account):
    page.goto(server.url)
    page.get_by_label(_("Username")).fill(account.name)
    page.get_by_label(_("Password")).fill(account.password)
    press(page, _("Sign in"))


def create(page, opener, name, confirmation):
    press(page, opener)
    dialog = page.get_by_role("dialog")
    field(dialog, _("Name")).fill(name)
    with page.expect_response(lambda response: response.request.method == "POST") as answer:
        press(dialog, confirmation)
    assert "hx-redirect" in answer.value.headers, answer.value.text()


def name_and_save(page, name):
    wait_for_form(page)
    page.locator("[name=name]").fill(name)
    press(page, _("Save"))
    expect(page.locator(f'.bench [data-step="{name}"]')).to_be_visible()
