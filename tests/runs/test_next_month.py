"""What an upload or an import step remembers, from one month's file to the next."""

import html
import re
from datetime import date

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from tests.clients import signed_in
from tests.files.workbooks import workbook
from tests.fixtures import text_of
from tests.runs.uploads import FEBRUARY, JANUARY, RENAMED, TYPES, upload
from tests.steps.builders import step, where
from tests.steps.reports import warnings_of
from tests.workflows.forms import Form


def test_an_upload_keeps_its_table_s_types_until_a_change_is_accepted(empty_shop):
    shop = empty_shop
    upload(shop, JANUARY)
    shop.sql("create view recent as table ledger")
    for _ in range(2):
        assert upload(shop, FEBRUARY).state == "succeeded"
    shop.sql("drop view recent")
    assert "(accept_changes)" in text_of(upload(shop, RENAMED).error)
    assert "(date_order)" in text_of(upload(shop, RENAMED, fresh=True).error)
    assert shop.columns("ledger") == TYPES
    assert shop.rows("ledger") == [(date(2026, 2, 1), "12", None, None)]
    assert "missing: amount" in warnings_of(upload(shop, RENAMED, accept_changes=True))
    assert not warnings_of(upload(shop, RENAMED))
    assert "read afresh" in warnings_of(upload(shop, b"other\n1\n"))


def test_a_table_that_no_import_made_guides_an_upload_and_never_stops_it(empty_shop):
    shop = empty_shop
    shop.sql(
        "create table ledger as select '01' as code, 1.5 as amount, null as units, 1 as gone;"
        "comment on table ledger is 'Ours'"
    )
    assert "missing: gone" in warnings_of(upload(shop, b"code,amount,units\n12,,3\n"))
    assert shop.columns("ledger") == {"code": "text", "amount": "numeric", "units": "bigint"}


@pytest.mark.slow
def test_a_program_accepts_a_change_or_starts_afresh(remote):
    remote.upload("ledger", JANUARY)
    assert "missing: amount" in remote.upload("ledger", RENAMED)["error"]
    assert "(date_order)" in remote.upload("ledger", RENAMED, fresh="true")["error"]
    assert remote.upload("ledger", RENAMED, accept_changes="true")["state"] == "succeeded"
    assert remote.rows("ledger")[0]["day"] == "2026-03-01"


def test_the_upload_page_asks_before_it_takes_a_change(empty_shop):
    shop, pages = empty_shop, signed_in(empty_shop.user)
    upload(shop, JANUARY)
    file = SimpleUploadedFile("ledger.csv", RENAMED)
    preview = pages.post(reverse("table_upload", args=[shop.project.slug]), {"file": file}).url
    asked = {"name": "ledger", "replaced": "ledger", "import": "1"}
    refused = pages.post(preview, asked)
    assert list(refused.context["form"].errors) == ["accept_changes"]
    assert "Remembered: day first" in refused.text
    assert pages.post(preview, asked | {"accept_changes": "on"}).status_code == 302


def test_a_step_remembers_the_file_of_its_preview_in_its_own_definition(empty_shop):
    shop = empty_shop
    shop.save_document("a.csv", JANUARY)
    shop.put({"name": "main", "steps": [step("import_file", path="a.csv", target="ledger")]})
    [name] = shop.project.workflows.get().document.steps_by_name
    form = Form(shop, "step_edit", "main", name)
    seen = form.client.post(reverse("step_preview", args=[shop.project.slug, "main"]), form.fields)
    form.press(html.unescape(re.search('value="(remember [^"]*)"', seen.text)[1]))
    assert form.save()
    shop.save_document("a.csv", FEBRUARY)
    assert shop.start("main").state == "succeeded"
    assert shop.columns("ledger") == TYPES
    shop.save_document("a.csv", b"other\n1\n")
    assert "remember the new file" in text_of(shop.start("main").error)
    form = Form(shop, "step_edit", "main", name)
    form.press("forget")
    assert form.save()
    assert shop.start("main").state == "succeeded"


def test_a_header_alone_gives_no_rows_with_a_warning_and_leaves_a_dimension(empty_shop):
    shop = empty_shop
    read = step("import_file", path="a.csv", target="t")
    load = step("load_dimension", dimension="Days", source="t", levels=["day"])
    shop.save_document("a.csv", b"day,amount\n2026-01-13,1\n")
    shop.run(read, load)
    shop.save_document("a.csv", b"day,amount\n")
    month = step("extract", source="t", target="u", where=[where("day", "in_month", "2026-01-01")])
    assert "no rows" in warnings_of(shop.run(read, month))
    assert shop.rows("u") == []
    assert "was left as it was" in shop.fail(read, load)
    assert shop.select("select member from macroportal.members") == [("2026-01-13",)]


def test_an_upload_takes_a_sheet_s_name_as_it_is(empty_shop):
    content = workbook(**{"Rates": [["a", "b"], [1, 2]], "TB {x}": [["a", "b"], [3, 4]]})
    for sheet in ("TB {x}", None):
        assert upload(empty_shop, content, sheet).state == "succeeded"
        assert empty_shop.rows("ledger") == [(3, 4)]
