"""A project to author and run workflows in: `shop` in this process, `remote` through a server."""

import io
import secrets
from urllib.parse import quote

import pytest
from django.contrib.auth.models import User
from psycopg import sql

from macroportal.messages import Message
from macroportal.projects.documents import Documents
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.ledger.locked import changing
from macroportal.warehouse.tables import catalog
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine import tasks
from runs.models import Run
from runs.services import retrying, starting
from runs.services.marks import results
from tests.project_database import SharedDatabase
from workflows.definition.document import Document
from workflows.definition.validation import validate
from workflows.services import saving, transfer

SALES = """
    create table sales (region text, amount integer);
    insert into sales values ('N', 10), ('N', 20), ('S', 5), ('E', 7);
    create table regions (region text);
    insert into regions values ('N'), ('S'), ('E')
"""


def port(name, direction, kind, **more):
    return {"name": name, "direction": direction, "kind": kind, **more}


def query(name, target, text, **more):
    return {"name": name, "type": "sql", "target": target, "query": text, **more}


def script(name, text, **more):
    return {"name": name, "type": "sql_script", "script": text, **more}


def total_macro(*steps, name="total", **region):
    """Sums the slice of `sales` that it is given, unless it has other steps."""
    total = "select {region} as region, sum(amount) as total from sales"
    return {
        "name": name,
        "type": "macro",
        "ports": [
            port("region", "input", "scalar", **region),
            port("sales", "input", "table"),
            port("result", "output", "table"),
        ],
        "steps": list(steps) or [query("sum", "result", total)],
    }


def sales_test(total=30.5, name="two sales"):
    """A test of `total_macro`."""
    inputs = {"region": {"value": "North"}, "sales": {"rows": [{"amount": 10.5}, {"amount": 20}]}}
    outputs = {"result": {"rows": [{"region": "North", "total": total}]}}
    return {"name": name, "inputs": inputs, "outputs": outputs}


def fan_out(table="results", mode="replace", tag=(), **more):
    """Calls `total` for each row of `regions`."""
    return {
        "name": "each",
        "type": "macro_concurrent",
        "macro": "total",
        "driver": {"table": "regions"},
        "inputs": {
            "region": {"value": "{region}"},
            "sales": {"table": "sales", "filter": "region = {region}"},
        },
        "outputs": {"result": {"table": table, "mode": mode, "tag": list(tag)}},
        **more,
    }


def call(region="N", table="one", **more):
    """Calls `total` once."""
    step = fan_out(table, name="once", type="macro_run")
    step["inputs"]["region"] = {"value": region}
    del step["driver"]
    return step | more


def from_yaml(content):
    return transfer.contents_of(transfer.read_nodes(content)).documents


def text_of(stored):
    return str(Message.from_json(stored)) if stored else ""


class Shop:
    """Runs happen in the test's own process, by the code that a worker runs."""

    def __init__(self, user, project):
        self.user = user
        self.project = project
        self.documents = Documents(project)

    def sql(self, statements):
        with changing(self.project.database) as session:
            Workspace.of_project(session).run(sql.SQL(statements))

    def select(self, text):
        with sessions.reading(self.project.database) as session:
            return session.execute("set local search_path = public", text).fetchall()

    def rows(self, table):
        """In an order that does not depend on how they were written."""
        return sorted(self.select(sql.SQL("table {}").format(sql.Identifier(table))), key=repr)

    def columns(self, table):
        with sessions.reading(self.project.database) as session:
            return {c.name: c.type for c in Workspace.of_project(session).columns(table)}

    def tables(self):
        with sessions.reading(self.project.database) as session:
            return {table.name for table in catalog.list_tables(session)}

    def marks(self):
        """By table: the reasons why it is out of date."""
        with sessions.reading(self.project.database) as session:
            found = results.of_tables(self.project, session, self.tables())
        return {name: " ".join(map(str, reasons)) for name, reasons in found.items()}

    def schemas(self, prefix="macrorun_"):
        return self.select(
            f"select nspname from pg_namespace where starts_with(nspname, '{prefix}')"
        )

    def put(self, document):
        return saving.put(self.user, self.project, validate(Document, document))[0]

    def start(self, name, variables=None, **options):
        workflow = self.project.workflows.get(name=name)
        return self.finish(starting.start(self.user, workflow, variables or {}, **options))

    def attempt(self, *steps, given=None, **document):
        """Save these steps as the workflow `main`, run it, and return the run however it ends."""
        self.put({"name": "main", "steps": list(steps), **document})
        return self.start("main", given)

    def run(self, *steps, **more):
        run = self.attempt(*steps, **more)
        assert run.state == "succeeded", text_of(run.error)
        return run

    def fail(self, *steps, **more):
        """The error of a run that must fail."""
        run = self.attempt(*steps, **more)
        assert run.state == "failed"
        return text_of(run.error)

    def retry(self, run, **options):
        return self.finish(retrying.retry(self.user, run, **options))

    def finish(self, run):
        tasks.execute(str(run.id))
        return Run.objects.get(id=run.id)

    def save_document(self, path, content):
        self.documents.save(path, io.BytesIO(content))


@pytest.fixture(scope="session")
def shared_database(django_db_setup):
    shared = SharedDatabase()
    yield shared
    shared.drop()


@pytest.fixture
def empty_shop(db, shared_database):
    user = User.objects.create_user(f"analyst-{secrets.token_hex(4)}")
    return Shop(user, shared_database.create_project(user, "Shop"))


@pytest.fixture
def shop(empty_shop):
    """With `sales` (N 30, S 5, E 7), the driver `regions` and the macro `total`."""
    empty_shop.sql(SALES)
    empty_shop.put(total_macro())
    return empty_shop


class Remote:
    """A project on a running server, through the REST API alone. With no `slug` it is made."""

    def __init__(self, api, name="Shop", *, slug=None):
        self.api = api
        self.slug = slug or self.ok(api.post("projects/", json={"name": name}))["slug"]
        self.base = f"projects/{self.slug}/"

    @staticmethod
    def ok(response):
        assert response.is_success, response.text
        return response.json()

    def put(self, document):
        return self.ok(self.api.put(f"{self.base}workflows/{document['name']}/", json=document))

    def start(self, name, **body):
        return self.ok(self.api.post(f"{self.base}workflows/{name}/runs/", json=body))

    def wait(self, run):
        while run["state"] in ("queued", "running"):
            run = self.ok(self.api.get(f"runs/{run['id']}/", params={"wait": 30}))
        return run

    def run(self, *steps, name="main", **document):
        self.put({"name": name, "steps": list(steps), **document})
        run = self.wait(self.start(name))
        assert run["state"] == "succeeded", run["error"]
        return run

    def sql(self, statements):
        self.run(script("statements", statements), name="setup")

    def select(self, text):
        self.run(query("select", "selected", text), name="select")
        return self.rows("selected")

    def upload(self, name, content, filename="data.csv", **fields):
        files = {"file": (filename, content)}
        posted = self.api.post(f"{self.base}tables/", data={"name": name, **fields}, files=files)
        return self.wait(self.ok(posted))

    def results(self, path):
        return self.ok(self.api.get(path, params={"limit": 10_000}))["results"]

    def rows(self, table):
        return self.results(f"{self.base}tables/{quote(table, safe='')}/rows/")

    def calls(self, run):
        return self.results(f"runs/{run['id']}/calls/")


@pytest.fixture(scope="session")
def analyst(server):
    return server.user(f"analyst-{secrets.token_hex(4)}")


@pytest.fixture(scope="session")
def administrator(server):
    return server.user(f"root-{secrets.token_hex(3)}", admin=True)


@pytest.fixture
def remote(server, analyst):
    return Remote(server.api(analyst.token))
