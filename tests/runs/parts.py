"""Steps and short cuts for the tests of runs, their pages and their previews."""

import re

from django.urls import reverse

from runs.models import Run
from runs.services import previews
from tests.clients import api_client, signed_in, words
from tests.fixtures import query
from workflows.definition.document import Document
from workflows.definition.validation import validate

# Fails for the region S alone.
FRAGILE = query("sum", "result", "select 10 / (sum(amount) - 5) as total from sales")
WARNING = {"name": "look", "type": "check", "query": "table regions", "severity": "warn"}
COSTS = """
    create table costs (pool, label, day, amount) as values
        ('IT', '<b>Licences', date '2026-01-31', 100000.00), ('IT', null, null, -0.05),
        ('HR', 'Rent', null, 10), ('HR', 'Rent', null, 10);
    create table headcount (pool, label, people) as values
        ('IT', 'Sales', 4), ('IT', 'Plant', 4), ('IT', 'Legal', 4), ('HR', 'Sales', 1)"""


def started(shop, response):
    assert response.status_code == 302, words(response)
    return shop.finish(Run.objects.get(id=re.search(r"runs/([^/]+)/", response.url)[1]))


def tried(shop, *steps, **document):
    """The preview of the last step, in a workflow that is saved without them."""
    workflow = shop.put({"name": "main", **document})
    draft = validate(Document, {"name": "main", "steps": list(steps), **document})
    return previews.preview(shop.user, workflow, draft, steps[-1]["name"])


def page(shop, name, *args):
    return signed_in(shop.user).get(reverse(name, args=[shop.project.slug, *args]))


def api(shop, path):
    client = api_client(shop.user)
    return client.get(f"/api/v1/projects/{shop.project.slug}/{path}").json()
