"""What browser tests do on any page."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

AXE = Axe().axe_script
SERIOUS_FINDINGS = """axe.run({resultTypes: ["violations"]}).then(({violations}) => violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .map(({id, nodes}) => [id, nodes[0].html]))"""


_cookies = {}
# In milliseconds, for what waits for a worker.
LONG = 60_000
REDRAWING = ".htmx-request, .htmx-swapping, .htmx-settling"
PASTE = """(cell, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    const options = {clipboardData, bubbles: true, cancelable: true};
    cell.dispatchEvent(new ClipboardEvent("paste", options));
}"""


def sign_in(page, server, account):
    """Checking a password is slow by design, so an account's session serves test after test."""
    if account in _cookies:
        page.context.add_cookies(_cookies[account])
        page.goto(server.url)
        if "/sign-in/" not in page.url:
            return
    sign_in_by_form(page, server, account)
    _cookies[account] = [c for c in page.context.cookies() if c["name"] == "sessionid"]


def sign_in_by_form(page, server, account):
    page.goto(f"{server.url}/sign-in/")
    page.get_by_label("Username").fill(account.name)
    page.get_by_label("Password").fill(account.password)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Projects", exact=True)).to_be_visible()


def set_language(page, server, language):
    page.context.add_cookies([{"name": "django_language", "value": language, "url": server.url}])


def loaded(control):
    """A page shows before its scripts have run, and a click in that time may do nothing."""
    control.wait_for()
    control.page.wait_for_load_state()
    return control


def press(scope, name):
    loaded(scope.get_by_role("button", name=name, exact=True)).click()


def field(scope, label):
    return scope.get_by_label(label, exact=True)


def group(scope, name):
    return scope.get_by_role("group", name=name, exact=True)


def serious_findings(page):
    # Playwright is slow to carry axe's whole result out of the page.
    page.evaluate(AXE)
    return page.evaluate(SERIOUS_FINDINGS)


def follow(scope, name):
    loaded(scope.get_by_role("link", name=name, exact=True)).click()


def wait_for_form(page):
    """Until a step's form has its editors and awaits no answer, either of which moves its parts."""
    expect(loaded(page.locator("#definition")).locator(REDRAWING)).to_have_count(0)


def save_step(page):
    wait_for_form(page)
    press(page, "Save")
    expect(page.get_by_text("The step was saved.")).to_be_visible()
