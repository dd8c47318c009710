"""The demo's group close and cost allocation, at 1, 10 and 100 times their size.

Each is run through the API and the command. Then come the packs, pages and endpoints that an
analyst uses around a close, on its tables.
"""

from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.resources import files
from io import BytesIO
from itertools import count
from statistics import median

import openpyxl
import yaml

from runs.demo import LIBRARY, trial_balances
from tests.benchmarks.bench import report, signed_in, timed

CLOSE = "close_the_group"


def measure(new_bench, rounds):
    figures = defaultdict(list)
    for times in (1, 10, 100):
        with (
            new_bench() as library,
            new_bench() as bench,
            closing(signed_in(bench.server, bench.account)) as browser,
        ):
            _load(bench, library, times)
            for actions in (_runs, _packs, _pages, _endpoints, partial(_shared, library)):
                for name, action in actions(bench, browser).items():
                    seconds = median(timed(action)[0] for _ in range(rounds))
                    figures[name].append(f"{1000 * seconds:,.0f}")
    for name, milliseconds in figures.items():
        report(f"Group close: {name}", f"{'; '.join(milliseconds)} ms")


def _load(bench, library, times):
    """With more entities, each in a file of its own, and more costs."""
    demo = files("runs.demo")
    bench.sql(demo.joinpath("group.sql").read_text())
    bench.sql(
        "insert into costs select cost || n, spread_by, amount + n "
        f"from costs, generate_series(2, {times}) n"
    )
    rates = bench.execute("table rates order by valid_from")
    for entity in trial_balances.ENTITIES[:-1]:
        for number in range(times):
            path = entity.path.replace(".", f"{number}.")
            one = replace(entity, name=f"{entity.name} {number}", path=path) if number else entity
            content = one.style(one, trial_balances.lines(one, rates))
            bench.api.put(f"{bench.base}documents/{one.path}", content=content).raise_for_status()
    library.put(yaml.safe_load(demo.joinpath("library.yaml").read_text()))
    library.ok(
        library.api.put(f"{library.base}workflows/translate/sharing/", json={"everyone": True})
    )
    workflows = demo.joinpath("group.yaml").read_text().replace(LIBRARY, library.slug)
    for document in yaml.safe_load_all(workflows):
        for step in document["steps"]:
            # A pivot has at most 500 columns.
            if step.get("names_from") == "entity" and 6 * times > 500:
                step["names_from"] = "month"
        bench.put(document)
    bench.settle()


def _runs(bench, browser):
    def changed():
        assert bench.wait(bench.start(CLOSE, changed_only=True))["state"] == "succeeded"

    def command(*arguments):
        return lambda: bench.server.command(*arguments, check=True)

    return {
        "the close": lambda: bench.timed_run(CLOSE),
        "the close, with nothing changed": changed,
        "the close, by the command": command("run", bench.slug, CLOSE),
        "the allocation": lambda: bench.timed_run("allocate_costs"),
        "the workflows as YAML, by the command": command("export", bench.slug),
    }


def _packs(bench, browser):
    book, template = openpyxl.Workbook(), BytesIO()
    book.create_sheet("Data")
    book.active["A1"] = "=COUNTA(Data!A:A)"
    book.save(template)
    bench.api.put(f"{bench.base}documents/form.xlsx", content=template.getvalue())
    pour = {"type": "export_workbook", "path": "poured.xlsx", "template": "form.xlsx"}
    pour["sheets"] = [{"name": "Data", "source": "ledger"}]
    mail = {"type": "mail_document", "path": "poured.xlsx", "subject": "The ledger"}
    mail["to"] = [f"reader{number}@example.com" for number in range(5)]
    for name, step in (("pour", pour), ("mail", mail)):
        bench.put({"name": name, "steps": [{"name": name, **step}]})
    return {
        "the ledger, poured into a template": lambda: bench.timed_run("pour"),
        "that workbook, mailed to five people": lambda: bench.timed_run("mail"),
    }


def _shared(library, bench, browser):
    """The shared macro, and the ledger as a feed."""
    tests = f"{library.base}workflows/translate/tests/"
    limits = {"name": "feed", "project": bench.slug, "read_only": True}
    feed = bench.server.api(bench.ok(bench.api.post("tokens/", json=limits))["token"])

    def run_tests():
        assert library.wait(library.ok(library.api.post(tests)))["state"] == "succeeded"

    def get(client, address):
        return lambda: client.get(address).raise_for_status()

    return {
        "the library of shared macros": get(browser, f"/{bench.base}library/"),
        "a macro's tests": get(browser, f"/{tests}"),
        "a table's Connect page": get(browser, f"/{bench.base}tables/ledger/connect/"),
        "the account and its tokens": get(browser, "/account/"),
        "API: the library": get(bench.api, f"{bench.base}library/"),
        "API: running a macro's tests": run_tests,
        "API: a feed, with a limited token": get(feed, f"{bench.base}tables/ledger/download/"),
    }


def _pages(bench, browser):
    project, editor = f"/projects/{bench.slug}/", f"workflows/{CLOSE}/"
    ledger = bench.api.get(f"{bench.base}tables/ledger/download/").content
    revision = bench.ok(bench.api.get(f"{bench.base}{editor}revisions/"))["results"][0]["number"]

    def get(address):
        return lambda: browser.get(project + address).raise_for_status()

    def post(address, files=None, **form):
        form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
        return browser.post(project + address, data=form, files=files).raise_for_status()

    def edit_and_undo():
        for edit in ("duplicate/Translate", "undo"):
            post(f"{editor}edit/", edit=edit, revision=revision)

    version = bench.ok(bench.api.get(f"{bench.base}tables/spread/"))["version"]
    tried = {"type": "sql", "name": "tried", "target": "tried", "query": "table ledger"}
    return {
        "the canvas": get(f"{editor}editor/"),
        "the rows under a step": get(f"{editor}steps/Translate/rows/"),
        "a step's form": get(f"{editor}steps/Map the accounts/"),
        "the columns that its pickers offer": get(
            f"{editor}columns/?type=extract&step=Total the income"
        ),
        "a step's preview": lambda: post(f"{editor}preview/", **tried),
        "an edit that is merged, and its undoing": edit_and_undo,
        "the schedules": get(f"{editor}schedules/"),
        "a folder of files": get("documents/?folder=inbox/2026"),
        "a file's preview": lambda: post("tables/upload/", {"file": ("ledger.csv", ledger)}),
        "the grid, with totals": get("tables/ledger/rows/?f.statement=Income&sort=euros"),
        "a table's lineage": get("tables/results/lineage/"),
        "two tables compared": get(
            "tables/compare/?left=to_close&right=ledger&key=entity&key=month&key=account&key=partner"
        ),
        "an allocated amount, explained": get(f"tables/spread/allocation/?row=1&version={version}"),
        "the Query tab": lambda: post("query/", query="table ledger"),
    }


def _endpoints(bench, browser):
    numbers = count()

    def get(address):
        return lambda: bench.api.get(bench.base + address).raise_for_status()

    def post(address, **body):
        return bench.api.post(bench.base + address, **body).raise_for_status()

    ledger, exported = get("tables/ledger/download/")().content, get("export-workflows/")().content

    def upload():
        run = bench.upload("uploaded", ledger)
        assert run["state"] == "succeeded", run["error"]

    month = {"closing": {"relative": "previous_month_end"}}
    schedule = {"cron": "0 6 1 * *", "variables": month, "paused": True}
    return {
        "API: an upload, with what the last one confirmed": upload,
        "API: a table as a workbook": get("tables/ledger/download/?as=xlsx"),
        "API: the pack": get("documents/reports/pack_2026-06.xlsx"),
        "API: a snapshot": lambda: post(
            "tables/ledger/snapshots/", json={"name": f"s{next(numbers)}"}
        ),
        "API: a table beside its snapshot": get(
            "tables/ledger/snapshots/s0/compare/?key=entity&key=month&key=account&key=partner"
        ),
        "API: saving a schedule": lambda: post(f"workflows/{CLOSE}/schedules/", json=schedule),
        "API: importing the workflows": lambda: post("import-workflows/", content=exported),
    }
