"""The demo under long names, and the address of every page, found from the URL lists.

A new page is visited as soon as it has a URL. Where it answers 404, give it an entry below.
"""

import re
from importlib.resources import files
from urllib.parse import quote
from uuid import UUID

from django.urls import get_resolver
from playwright.sync_api import expect

from tests.access_rules import OWNER, ROUTES, may
from tests.fixtures import Remote, script

PROJECT = "Consolidation of the northern and southern subsidiaries, second half"
WORKFLOW = "close_the_year_for_all_the_subsidiaries_and_branches"
MACRO = "monthly_sales_priced_and_totalled_by_country_and_category"
TABLE = "monthly_results_by_region_country_and_category_of_product"
DIMENSION = "Geography_as_the_statutory_accounts_have_it"
STEP = "Close each month of the year for every region in the group"
VARIABLE = "name_of_the_report_that_goes_to_the_audit_committee"
FOLDER = "trial_balances_received_from_the_subsidiaries"
DOCUMENT = f"{FOLDER}/trial_balance_of_the_northern_subsidiary_2026_01_final.csv"
SNAPSHOT = "as_sent_to_the_auditors"
LONG_NAMES = {
    "close_the_year": WORKFLOW,
    "monthly_sales": MACRO,
    "monthly_results": TABLE,
    "Geography": DIMENSION,
    "Close each month": STEP,
    "report": VARIABLE,
}

# What stands for an argument, by the segment before it. `load_demo` adds those with an id.
EXAMPLES = {
    "workflows": WORKFLOW,
    "tables": TABLE,
    "snapshots": SNAPSHOT,
    "dimensions": DIMENSION,
    "variables": VARIABLE,
    "steps": STEP,
    "add-step": "sql",
    "macro": MACRO,
    "tests": STEP,
    "revisions": "1",
    "uidb64": "MQ",
    "token": "expired",
}
AS_MACRO, AS_LIST = {"workflows": MACRO}, {"workflows": "best_sellers"}
OF_DOCUMENT, FAILED = f"?path={DOCUMENT}", {"runs": "{failed}", "step_id": "{loop}"}
# The ways to visit a page: a query string, or other examples, in which `{name}` is another.
# By default, once with neither.
VISITS = {
    "workflow_list": ["", f"?selected={WORKFLOW}", f"?selected={MACRO}"],
    "workflow_editor": [f"?step={STEP}", "?view=list", AS_MACRO, AS_LIST],
    "workflow_to_advanced": [AS_LIST],
    "workflow_demote": [AS_MACRO],
    "workflow_share": [AS_MACRO],
    "run_detail": ["", FAILED],
    "run_step": [FAILED],
    "run_retry": [FAILED],
    "test_run": [AS_MACRO],
    **{f"macro_test{page}": [AS_MACRO] for page in ("s", "", "_add", "_delete")},
    "step_edit": ["", AS_MACRO | {"steps": "Total by country"}],
    "table_rows": ["", {"tables": f"sales@{SNAPSHOT}"}],
    "table_compare": ["", f"?left={TABLE}&right=year_by_geography"],
    "table_upload": ["", f"?file={DOCUMENT}"],
    "dimension_tree": ["", "?q=a"],
    "document_list": ["", f"?folder={FOLDER}"],
    "document_rename": [OF_DOCUMENT, "?path=reports"],
    "document_copy": [OF_DOCUMENT],
    "document_delete": [OF_DOCUMENT],
}
# They give data, a file, a piece of a page or a redirection.
NOT_PAGES = """
    healthz schema set_language api_docs
    table_download document_download workflow_export
    step_columns step_rows schedule_preview
    project_home workflow_edit workflow_ports"""


def load_demo(page, server, account):
    """Returns the examples, for `addresses`. The page is signed in to the account."""
    remote = Remote(server.api(account.token), PROJECT)
    demo, api, base = files("runs.demo"), remote.api, remote.base
    remote.sql(demo.joinpath("sales.sql").read_text())
    workflows = demo.joinpath("sales.yaml").read_text()
    workflows = re.sub(rf"\b({'|'.join(LONG_NAMES)})\b", lambda m: LONG_NAMES[m[0]], workflows)
    as_yaml = {"Content-Type": "application/yaml"}
    remote.ok(api.post(f"{base}import-workflows/", content=workflows, headers=as_yaml))
    macro = remote.ok(api.get(f"{base}workflows/{MACRO}/"))
    rows = {"rows": [{TABLE: DOCUMENT, VARIABLE: 1234.5}]}
    tables = [port["name"] for port in macro["ports"] if port["kind"] == "table"]
    remote.put(macro | {"tests": [{"name": STEP, "inputs": {tables[0]: rows}}]})
    remote.wait(remote.ok(api.post(f"{base}workflows/{MACRO}/tests/")))
    library = Remote(api, f"Library for the {PROJECT}")
    remote.ok(api.post(f"{library.base}import-workflows/", content=workflows, headers=as_yaml))
    for one, other in ((library, remote), (remote, library)):
        remote.ok(api.put(f"{one.base}workflows/{MACRO}/sharing/", json={"projects": [other.slug]}))
    remote.ok(api.put(f"{base}variables/{VARIABLE}/", json={"value": DOCUMENT}))
    remote.ok(api.put(f"{base}documents/{DOCUMENT}", content=f"n,{VARIABLE}\n1,2\n"))
    yearly = {"cron": "0 6 1 1 *", "time_zone": "UTC", "paused": True}
    schedule = remote.ok(api.post(f"{base}workflows/{WORKFLOW}/schedules/", json=yearly))
    run = remote.wait(remote.start(WORKFLOW))
    assert run["state"] == "succeeded", run["error"]
    for table in (TABLE, "sales"):
        remote.ok(api.post(f"{base}tables/{table}/snapshots/", json={"name": SNAPSHOT}))
    failed = _failed_run(remote)
    page.goto(f"{server.url}/{base}runs/{failed}/")
    record = page.locator(".step-body").last.get_attribute("id").removeprefix("step-")
    page.goto(f"{server.url}/account/")
    revoke = page.get_by_title("Revoke").first.get_attribute("hx-get")
    return EXAMPLES | {
        "projects": remote.slug,
        "source": library.slug,
        "members": account.name,
        "schedules": schedule["id"],
        "runs": run["id"],
        "calls": UUID(remote.calls(run)[0]["run_id"]),
        "failed": failed,
        "loop": UUID(record),
        "tokens": revoke.split("/")[3],
    }


def _failed_run(remote):
    """With an allocation, a warning, and a loop whose second turn fails."""
    remote.put({"name": "turn", "steps": [script(STEP, "select 1 / (length({region}) - 12)")]})
    spread = {"name": "spread", "type": "allocate", "source": "products", "amount": "price"}
    spread |= {"drivers": "revenue_by_region", "weight": "revenue", "target": "spread"}
    check = {"name": TABLE, "type": "check", "query": f"table {TABLE}", "severity": "warn"}
    loop = {"name": STEP, "type": "workflow_loop", "workflow": "turn"}
    loop["driver"] = {"table": "regions", "sort": [{"column": "region"}]}
    remote.put({"name": FOLDER, "steps": [spread, check, loop]})
    return remote.wait(remote.start(FOLDER))["id"]


def addresses(examples):
    for name in ROUTES:
        if name.startswith("api_") or name in NOT_PAGES.split() or not may(OWNER, name, "get"):
            continue
        [(pattern, _), *_] = get_resolver().reverse_dict[name][0]
        for visit in VISITS.get(name, [""]):
            others, query = ({}, visit) if isinstance(visit, str) else (visit, "")
            others = {key: value.format(**examples) for key, value in others.items()}
            yield f"/{_filled(pattern, examples | others)}{query}"


def _filled(pattern, examples):
    """An example under the argument's own name comes before one under its segment."""

    def fill(found):
        segment, argument = found.groups()
        value = examples[argument if argument in examples else segment]
        return f"{segment}/{quote(str(value))}"

    return re.sub(r"([\w-]*)/%\((\w+)\)s", fill, pattern)


def allocation_address(page, server, examples):
    """With the query that names one amount."""
    page.goto(f"{server.url}/projects/{examples['projects']}/tables/spread/rows/")
    return page.locator("a[href*='/allocation/']").first.get_attribute("href")


def admin_addresses(page, server):
    """Each list, the first thing in it, and the form that adds one."""
    page.goto(f"{server.url}/admin/")
    found = []
    for tab in [link.get_attribute("href") for link in page.locator("nav.tabs a").all()]:
        page.goto(server.url + tab)
        links = page.locator("#result_list tbody th a").all()[:1]
        links += page.locator(".object-tools a.addlink").all()
        found += [tab, *(link.get_attribute("href") for link in links)]
    return found


def visit(page, server, address):
    assert page.goto(server.url + address).ok, address
    expect(page.locator(".topbar"), address).to_be_visible()
    expect(page.locator(".htmx-request, [aria-busy=true]")).to_have_count(0)
