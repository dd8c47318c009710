"""The OpenAPI schema and docs/api.md say what the server does.

For a longer search: FUZZ_EXAMPLES=200 pytest -m slow tests/api/test_schema.py
"""

import io
import os
import re
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import requests
import schemathesis
from django.core.management import call_command
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.fixtures import SALES, Remote, fan_out, query, sales_test, script, total_macro
from workflows.definition.document import Document
from workflows.definition.step import Step
from workflows.definition.validation import validate

GUIDE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 5))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
SCHEMA = SchemaGenerator().get_schema(public=True)
OPERATIONS = {
    operation["operationId"]: (path, method)
    for path, methods in SCHEMA["paths"].items()
    for method, operation in methods.items()
}


def fits(component, value):
    schema = {"$ref": f"#/components/schemas/{component}", "components": SCHEMA["components"]}
    return jsonschema.Draft202012Validator(schema).is_valid(value)


@pytest.mark.slow
def test_the_schema_is_valid_and_made_without_a_warning():
    GENERATOR_STATS.reset()
    call_command("spectacular", validate=True, fail_on_warn=True, stdout=io.StringIO())
    assert SCHEMA["openapi"] == "3.1.0"


@pytest.mark.parametrize("kind", Step.types)
def test_the_schema_describes_each_step_type(kind):
    step = {"name": "one", "type": kind, **Step.types[kind].example}
    assert fits("WorkflowRequest", {"steps": [step]})
    assert fits("Workflow", validate(Document, {"name": "w", "steps": [step]}).to_json())
    assert not fits("WorkflowRequest", {"steps": [step | {"unknown": 1}]})
    assert not fits("WorkflowRequest", {"steps": [{k: step[k] for k in step if k != "type"}]})


def test_the_guide_lists_every_endpoint():
    rows = re.findall(r"^\| `(\S+)` \| ([A-Z, ]+) \|", GUIDE, re.MULTILINE)
    listed = {
        (f"/api/v1/{path.replace('…', 'projects/{slug}')}", method.lower())
        for path, methods in rows
        for method in methods.split(", ")
    }
    assert listed == set(OPERATIONS.values())


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_guides_commands_give_the_file_that_it_shows(server, analyst, tmp_path):
    commands = "".join(re.findall(r"```bash\n(.*?)```", GUIDE, re.DOTALL))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {"URL": server.url, "TOKEN": analyst.token, "PATH": path}
    subprocess.run(["bash", "-eo", "pipefail", "-c", commands], cwd=tmp_path, env=env, check=True)
    [shown] = re.findall(r"```csv\n(.*?)```", GUIDE, re.DOTALL)
    downloaded = (tmp_path / "totals.csv").read_text("utf-8-sig")
    assert sorted(downloaded.splitlines()) == sorted(shown.splitlines())


class World(Remote):
    """A project with one of everything, to stand behind the path parameters."""

    def __init__(self, api, colleague):
        super().__init__(api, "Fuzzed")
        self.colleague = colleague
        self.sql(SALES)
        self.put(total_macro() | {"tests": [sales_test(total=1)]})
        self.library = Remote(api, "Library")
        self.library.put(total_macro())
        url = f"{self.library.base}workflows/total/sharing/"
        self.ok(api.put(url, json={"projects": [self.slug]}))
        self.done = self.run(
            fan_out(), {"name": "load", "type": "load_dimension", **DIMENSION}, variables={"v": 1.5}
        )
        check = {"name": "check", "type": "check", "query": "select 1.5 as n"}
        self.put({"name": "failing", "steps": [check]})
        self.failed = self.wait(self.start("failing"))
        self.put({"name": "slow", "steps": [script("sleep", "select pg_sleep(60)")]})
        # Other requests change `sales`, and a run is saved as a test only while its rows last.
        self.sql("create table tested as table sales")
        inputs = {"region": {"value": "N"}, "sales": {"table": "tested"}}
        self.test_run = {"inputs": inputs}
        url = f"{self.base}workflows/total/test-runs/"
        self.tested = self.wait(self.ok(api.post(url, json=self.test_run)))

    def request(self, operation):
        """The path parameters and the body of a request that succeeds."""
        path, method = OPERATIONS[operation]
        real, body = {"slug": self.slug, "id": self.done["id"], "number": 1, "name": "erp"}, None
        match path.split("/")[5:6] if "{slug}" in path else None:
            case ["members"]:
                real["username"], body = self.colleague, {"role": "viewer"}
                self.api.put(f"{self.base}members/{self.colleague}/", json=body)
            case ["variables"]:
                real["name"], body = "rate", {"value": 1.5}
                self.api.put(f"{self.base}variables/rate/", json=body)
            case ["documents"]:
                real["path"], body = "a.csv", FILE if method == "post" else b"n\n1\n"
                self.api.put(f"{self.base}documents/a.csv", content=b"n\n1\n")
            case ["tables"]:
                real["name"], body = "sales", {"name": "uploaded", **FILE}
            case ["dimensions"]:
                real["name"] = "Geography"
            case ["workflows"]:
                kinds = {"convert_to_macro": "advanced", "demote_to_advanced": "macro"}
                real["name"], body = operation, {"steps": [query("one", "one", "select 1 as n")]}
                self.put({"name": operation, "type": kinds.get(operation, "standard"), **body})
        if "schedule" in operation:
            body = {"cron": "0 6 29 2 *"}
            url = f"{self.base}workflows/{operation}/schedules/"
            real["id"] = self.ok(self.api.post(url, json=body))["id"]
        if "snapshot" in operation:
            real["snapshot"], body = "kept", {"name": secrets.token_hex(4)}
            self.api.post(f"{self.base}tables/sales/snapshots/", json={"name": "kept"})
        match operation:
            case "take_run_snapshot":
                real["id"] = self.run(query("one", "one", "select 1 as n"), name="kept")["id"]
            case "restore_snapshot":
                body = {}
            case "edit_table":
                body = {"changes": [{"set": {"region": "N", "amount": 0}}]}
            case "run_query" | "download_query":
                body = {"query": "select *, 1.5 as rate from sales"}
            case "move_document":
                body = {"path": "to_move", "to": "moved"}
                self.api.put(f"{self.base}documents/to_move/a.csv", content=b"n\n1\n")
            case "import_workflows":
                body = b"name: imported"
            case "rename_workflow":
                body = {"name": "renamed"}
            case "rename_port":
                self.put(total_macro(name="ported"))
                real["name"], body = "ported", {"port": "region", "name": "zone"}
            case "put_sharing":
                real["name"], body = "total", {"projects": [self.library.slug]}
            case "get_library_macro":
                real |= {"source": self.library.slug, "macro": "total"}
            case "duplicate_workflow":
                body = {"name": "copy"}
            case "create_project" | "rename_project":
                body = {"name": "Named"}
            case "delete_project":
                real["slug"] = Remote(self.api).slug
            case "delete_table":
                real["name"] = "results"
            case "start_run":
                body = {"variables": {"day": {"type": "date", "value": "2026-01-31"}}}
            case "start_test_run":
                real["name"], body = "total", self.test_run
            case "run_tests" | "get_test_result":
                real["name"], body = "total", None
                self.wait(self.ok(self.api.post(f"{self.base}workflows/total/tests/")))
            case "save_as_test":
                real["id"], body = self.tested["id"], {"name": secrets.token_hex(4)}
            case "get_call":
                real |= {"id": self.tested["id"], "run_id": self.calls(self.tested)[0]["run_id"]}
            case "stop_run":
                real["id"] = self.start("slow")["id"]
            case "retry_run" | "plan_retry" | "list_run_steps":
                real["id"], body = self.failed["id"], {}
        wanted = {name: real[name] for name in re.findall(r"{(\w+)}", path)}
        return wanted, body if "requestBody" in SCHEMA["paths"][path][method] else None


def only_connection(api, url):
    """Testing one that the fuzzer has registered could reach any host."""
    for other in api.get("connections/", params={"limit": 10_000}).json()["results"]:
        api.delete(f"connections/{other['name']}/")
    api.put("connections/erp/", json={"url": url})


FILE = {"file": b"n\n1\n"}
DIMENSION = {"dimension": "Geography", "source": "regions", "levels": ["region"]}


@pytest.fixture(scope="module")
def world(server, analyst):
    world = World(server.api(analyst.token), colleague="admin")
    yield world
    world.api.delete(world.base)
    world.api.delete(world.library.base)


@pytest.fixture(scope="module")
def served(server):
    return schemathesis.openapi.from_dict(server.api("").get("schema/", auth=_anonymous).json())


def _anonymous(request):
    del request.headers["Authorization"]
    return request


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATIONS)
def test_no_request_meets_a_server_error_or_an_answer_outside_the_schema(
    server, world, served, administrator, outside_postgres, name
):
    path, method = OPERATIONS[name]
    operation = served[path][method]
    real, body = world.request(name)
    api = world.api
    if path.startswith("/api/v1/connections/"):
        api = server.api(administrator.token)
        only_connection(api, outside_postgres.url)
        body = {"url": outside_postgres.url, "projects": [world.slug]} if method == "put" else None
    if path.startswith("/api/v1/tokens/"):
        # The fuzzer may revoke any token of this user.
        api = server.api(server.user(f"holder-{name}").token)
        made = world.ok(api.post("tokens/", json={"name": "made"}))
        real, body = dict.fromkeys(real, made["id"]), {"name": "a"} if method == "post" else None
    session = requests.Session()
    session.trust_env = False

    def send(case):
        headers = {"Authorization": api.headers["Authorization"]}
        return case.call_and_validate(server.url, session, headers, checks=CHECKS)

    sent = {} if body is None else {"body": body}
    if sent:
        sent["media_type"] = next(iter(SCHEMA["paths"][path][method]["requestBody"]["content"]))
    if name == "compare_tables":
        sent["query"] = {"left": "sales", "right": "sales"}
    answer = send(operation.Case(path_parameters=real, **sent))
    assert answer.status_code < 300, answer.text

    @settings(
        max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(st.data())
    def fuzz(data):
        mode = data.draw(st.sampled_from(GenerationMode))
        case = data.draw(operation.as_strategy(generation_mode=mode))
        kept = data.draw(st.sampled_from([real, real, real, {"slug": real.get("slug")}]))
        case.path_parameters |= {key: kept[key] for key in real if key in kept}
        send(case)

    with session:
        fuzz()
