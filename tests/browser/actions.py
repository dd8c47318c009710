"""What browser tests do on any page."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


def sign_in(page, server, account):
    page.goto(f"{server.url}/sign-in/")
    page.get_by_label("Username").fill(account.name)
    page.get_by_label("Password").fill(account.password)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Projects", exact=True)).to_be_visible()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def field(scope, label):
    return scope.get_by_label(label, exact=True)


def group(scope, name):
    return scope.get_by_role("group", name=name, exact=True)


def serious_findings(page):
    found = Axe().run(page).response["violations"]
    return [
        (v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")
    ]
