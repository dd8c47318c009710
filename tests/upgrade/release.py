"""The first release, installed from the repository's history, and a home filled through it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.fixtures import Remote
from tests.server import Server

ROOT = Path(__file__).parents[2]
COMMIT = "989a0cb"
BUDGET = b"region,budget\nN,1.50\nS,2.25\n"
TABLES = """
    create table sales (region text, amount integer);
    insert into sales values ('N', 10), ('N', 20), ('S', 5), ('E', 7);
    create table regions as select distinct region from sales;
    create table places as select 'World' as world, region from regions;
    create view north as select * from sales where region = 'N';
    create table stock as select * from (values ('N', 4), ('S', 5), ('E', 0)) v (region, amount)
"""


def install(folder):
    """Returns its command."""
    uv = os.environ.get("UV") or shutil.which("uv") or ROOT / ".uv/bin/uv"
    source, python = folder / "macroportal.tar.gz", folder / "venv/bin/python"
    for command in (
        ["git", "-C", ROOT, "archive", "--prefix=macroportal/", f"--output={source}", COMMIT],
        [uv, "venv", "--quiet", f"--python={sys.executable}", folder / "venv"],
        [uv, "pip", "install", "--quiet", "--compile-bytecode", f"--python={python}", source],
    ):
        subprocess.run(command, check=True, cwd=folder)
    return [python, "-m", "macroportal"]


def server_of(program, folder, workers=1, env=None):
    # Or `python -m` would find today's code in the current folder.
    env = {"PYTHONSAFEPATH": "1", **(env or {})}
    return Server(folder / "home", workers=workers, program=program, env=env)


# These documents are in the release's format. They stay as they are when the format changes.
def macro(name, figure):
    text = f"select {{region}} as region, {figure} as total from slice"
    return {
        "name": name,
        "type": "macro",
        "ports": [
            {"name": "region", "direction": "input", "kind": "scalar", "memo": "Région"},
            {"name": "slice", "direction": "input", "kind": "table"},
            {"name": "result", "direction": "output", "kind": "table"},
        ],
        "steps": [{"name": "sum", "type": "sql", "target": "result", "query": text}],
    }


def caller(name, callee, source="sales", mode="replace", **more):
    """Its result is the table of its own name."""
    step = {
        "name": "each",
        "type": "macro_concurrent",
        "macro": callee,
        "driver": {"table": "regions"},
        "inputs": {
            "region": {"value": "{region}"},
            "slice": {"table": source, "filter": "region = {region}"},
        },
        "outputs": {"result": {"table": name, "mode": mode}},
    }
    return {"name": name, "steps": [step | more]}


REPORT = [
    {"name": "read", "type": "import_file", "path": "in/été.csv", "target": "read"},
    {"name": "load", "type": "load_dimension", "dimension": "Geography", "source": "places"}
    | {"levels": ["world", "region"]},
    {"name": "up", "type": "roll_up", "source": "sales", "dimension": "Geography", "target": "up"}
    | {"member": "region", "aggregates": [{"name": "total", "column": "amount"}]},
]


def fill(program, folder):
    server = server_of(program, folder)
    with server:
        owner, viewer = server.user("ada"), server.user("bob")
        namesake = server.user("Ada")
        remote = Remote(server.api(owner.token))
        api, base, ok = remote.api, remote.base, remote.ok
        ok(api.put(f"{base}members/bob/", json={"role": "viewer"}))
        ok(api.put(f"{base}variables/rate/", json={"type": "decimal", "value": "2.0"}))
        ok(api.put(f"{base}documents/in/été.csv", content=BUDGET))
        assert remote.upload("budget", BUDGET)["state"] == "succeeded"
        remote.run({"name": "make", "type": "sql_script", "script": TABLES}, name="tables")
        remote.run(*REPORT, name="report")
        assert "format_version" not in remote.put(macro("total", "sum(amount)"))
        remote.put(macro("total", "(sum(amount) * {rate})::integer"))
        remote.put(macro("share", "100 / sum(amount)"))
        remote.put(caller("pinned", "total", revision=1))
        remote.put(caller("latest", "total"))
        remote.put(caller("queued", "total", mode="append"))
        remote.put(caller("shares", "share", "stock", mode="append"))
        ok(api.post(f"{base}workflows/latest/schedules/", json={"cron": "0 3 29 2 *"}))
        assert remote.wait(remote.start("pinned"))["state"] == "succeeded"
        failed = remote.wait(remote.start("shares"))
        assert failed["state"] == "failed"
    server.workers = 0
    with server:
        remote.api = server.api(owner.token)
        seen, queued = seen_by(remote), remote.start("queued")
        assert queued["state"] == "queued"
        documents = [
            ok(remote.api.get(f"{base}workflows/{workflow['name']}/"))
            for workflow in remote.results(f"{base}workflows/")
        ]
        export = remote.api.get(f"{base}export-workflows/").content
        server.command("backup", folder / "backup.zip", check=True)
    return SimpleNamespace(
        home=server.home,
        backup=folder / "backup.zip",
        owner=owner,
        viewer=viewer,
        namesake=namesake,
        slug=remote.slug,
        base=base,
        seen=seen,
        documents=documents,
        export=export,
        failed=failed,
        queued=queued,
    )


def seen_by(remote):
    """What the API shows of the project, by path."""
    base, seen = remote.base, {}

    def listed(path, key="name"):
        """A list is kept by key, since an upgrade may add to it."""
        seen[path] = {item[key]: item for item in remote.results(path)}
        return seen[path]

    listed(f"{base}members/", "username")
    listed(f"{base}variables/")
    for name in listed(f"{base}tables/"):
        # Its size and its estimate of rows are not kept by a restore.
        seen[f"{base}tables/"][name] = remote.ok(remote.api.get(f"{base}tables/{name}/"))["columns"]
        seen[f"{base}tables/{name}/rows/"] = sorted(remote.rows(name), key=repr)
    for name in listed(f"{base}dimensions/"):
        for query in ({}, {"parent": "World"}):
            members = remote.api.get(f"{base}dimensions/{name}/members/", params=query)
            seen[str(members.url).partition("/api/v1/")[2]] = remote.ok(members)["results"]
    seen["document"] = remote.api.get(f"{base}documents/in/été.csv").content
    for name in listed(f"{base}workflows/"):
        listed(f"{base}workflows/{name}/schedules/", "id")
        for number in listed(path := f"{base}workflows/{name}/revisions/", "number"):
            steps = remote.ok(remote.api.get(f"{path}{number}/"))["steps"]
            seen[f"{path}{number}/"] = [(step["name"], step.get("query")) for step in steps]
    for run in listed(f"{base}runs/", "id"):
        listed(f"runs/{run}/steps/", "path")
        for call in listed(path := f"runs/{run}/calls/", "run_id"):
            seen[path + call] = remote.ok(remote.api.get(f"{path}{call}/"))
    return seen
