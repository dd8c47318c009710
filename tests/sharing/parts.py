"""A project that shares `scale`, which calls `factor`, and the steps that call it."""

from django.contrib.auth.models import User

from macroportal.projects.models import Member, Project
from tests.clients import api_client
from tests.fixtures import Shop, port, query

SLUG = "group-library"


def factor(by, name="factor"):
    step = {"name": "set", "type": "set_variable", "variable": "by", "value": by}
    ports = [port("by", "output", "scalar", type="integer")]
    return {"name": name, "type": "macro", "ports": ports, "steps": [step]}


def scale(sum_of="amount * {by}", **more):
    get = {"name": "get", "type": "macro_run", "macro": "factor"}
    return {
        "name": "scale",
        "type": "macro",
        "description": "Scales a total.",
        "ports": [
            port("sales", "input", "table", memo="One row for each sale"),
            port("result", "output", "table"),
        ],
        "steps": [
            get | {"outputs": {"by": {"variable": "by"}}},
            query("sum", "result", f"select sum({sum_of}) as total from sales", after=["get"]),
        ],
        **more,
    }


def scaling(revision=1, table="scaled", **more):
    return {
        "name": "fx",
        "type": "macro_run",
        "project": SLUG,
        "macro": "scale",
        "revision": revision,
        "inputs": {"sales": {"table": "sales"}},
        "outputs": {"result": {"table": table}},
        **more,
    }


def without_database(username, name, slug):
    """A project in which nothing runs, which is much quicker to make."""
    user, _ = User.objects.get_or_create(username=username)
    project = Project.objects.create(name=name, slug=slug)
    Member.objects.create(project=project, user=user, role="owner")
    return Shop(user, project)


def api(shop, method, path, data=None, **options):
    client = api_client(shop.user)
    url = f"/api/v1/projects/{shop.project.slug}/{path}"
    return getattr(client, method)(url, data, **options)


def put(shop, name, *steps):
    return api(shop, "put", f"workflows/{name}/", {"steps": list(steps)})


def share(shop, name="scale", **body):
    return api(shop, "put", f"workflows/{name}/sharing/", body)
