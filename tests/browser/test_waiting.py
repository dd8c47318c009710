"""What the pages show while a workbook is built, and while a step waits."""

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.benchmarks.bench import Bench
from tests.browser.actions import set_language, sign_in
from tests.fixtures import query

SAID = {
    "en": ("The rows are being read", "is ready", "which a page, a download or a backup is using"),
    "fr": ("en cours de lecture", "est prêt", "en cours d’utilisation par une page"),
}
SLOWLY = 90_000
# The worker's copy of this view waits for a lock. The request's first look at it does not.
GATED = """
    create function gate() returns int language sql as $$
        select 1 from (select pg_advisory_xact_lock_shared(
            case when txid_current_if_assigned() is null then 2 else 1 end)) waited $$;
    create view big as select n, (select gate()) as a from generate_series(1, 51000) n;
    create table t as select 1 as n
"""


@pytest.mark.parametrize("language", SAID)
def test_pages_say_what_they_wait_for(page, server, analyst, language):
    reading, ready, using = SAID[language]
    with Bench(server, analyst) as bench:
        bench.sql(GATED)
        base = f"{server.url}/{bench.base}"
        sign_in(page, server, analyst)
        set_language(page, server, language)

        with page.expect_download(timeout=2 * SLOWLY) as download, bench.connect() as other:
            other.execute("select pg_advisory_lock(1)")
            page.goto(f"{base}tables/big/download/?as=xlsx")
            expect(page.locator("#workbook")).to_contain_text(reading, timeout=SLOWLY)
        expect(page.locator("#workbook")).to_contain_text(ready)
        assert download.value.suggested_filename == "big.xlsx"
        with download.value.path().open("rb") as file:
            assert openpyxl.load_workbook(file, read_only=True).active.max_row == 51_001

        bench.put({"name": "main", "steps": [query("replace", "t", "select 2 as n")]})
        with bench.connect() as other, other.transaction():
            other.execute("table t")
            page.goto(f"{base}runs/{bench.start('main')['id']}/")
            expect(page.locator("#waiting-for")).to_contain_text(using, timeout=SLOWLY)
        expect(page.locator("#run-written")).to_be_visible(timeout=SLOWLY)
        expect(page.locator("#waiting-for")).to_have_count(0)
