"""A person who uses a workflow's pages."""

import re

from django.urls import reverse

from tests.clients import signed_in
from tests.fixtures import query


def step(name, *after):
    return query(name, name, "select 1 as one", after=list(after))


class Pages:
    def __init__(self, shop, user):
        self.shop = shop
        self.client = signed_in(user)

    def url(self, view, *arguments):
        return reverse(f"workflow_{view}", args=[self.shop.project.slug, *arguments])

    def get(self, view, /, *arguments, **parameters):
        response = self.client.get(self.url(view, *arguments), parameters)
        assert response.status_code == 200
        return response.text

    def post(self, view, workflow, *arguments, **data):
        data.setdefault("revision", self.workflow(workflow).revision)
        return self.client.post(self.url(view, workflow, *arguments), data)

    def edit(self, edit, **data):
        return self.post("edit", "main", edit=edit, **data)

    def workflow(self, name="main"):
        return self.shop.project.workflows.get(name=name)

    @property
    def graph(self):
        return self.workflow().document.graph


def accepting(page):
    """What a page sends back once it has shown what a change would break."""
    return {"accepted": re.search(r'name="accepted" value="(\w+)"', page)[1]}


def port_rows(pages, **typed):
    """The port editor's fields as it opens, with `p0_name="x"` typed over them."""
    shown = pages.client.get(pages.url("list"), {"selected": "total"}).context
    rows = shown["ports"].ports
    data = {"port": [row.prefix for row in rows], "revision": shown["revision"], "carry": "yes"}
    data |= {field.html_name: field.value() or "" for row in rows for field in row}
    return data | {name.replace("_", "-"): text for name, text in typed.items()}
