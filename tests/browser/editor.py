"""A workflow's editor, as one person sees it."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.fixtures import query


class Editor:
    def __init__(self, page, remote, url):
        self.page, self.remote, self.url = page, remote, url

    def put(self, kind, **after):
        steps = [query(name, name, "select 1 as n", after=list(a)) for name, a in after.items()]
        self.remote.put({"name": "main", "type": kind, "steps": steps})

    def open(self, kind, address="", **after):
        self.put(kind, **after)
        self.page.goto(self.url + address)

    def step(self, name):
        return self.page.locator(f'.bench [data-step="{name}"]')

    def saved(self, revision):
        """The steps by name, once the page shows that revision."""
        expect(self.page.locator("#editor")).to_have_attribute("data-revision", str(revision))
        document = self.remote.ok(self.remote.api.get(f"{self.remote.base}workflows/main/"))
        return {step["name"]: step for step in document["steps"]}

    @contextmanager
    def redrawn(self):
        """For an edit that makes no revision."""
        self.page.locator("#editor").evaluate("editor => editor.dataset.old = ''")
        yield
        expect(self.page.locator("#editor:not([data-old])")).to_be_visible()

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
