"""An upload or an import step that adds to a table, or updates it by key."""

from datetime import date
from decimal import Decimal

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from macroportal.projects import services
from runs.models import Run
from tests.fixtures import script, text_of
from tests.runs.uploads import JANUARY, TYPES, upload
from tests.steps.builders import step, wrapped
from tests.steps.reports import notes_of, warnings_of

FEBRUARY = b"day;code;amount;paid\n01/02/2026;12;2,00;\n"


def test_next_months_file_is_added_as_the_first_was_read(empty_shop):
    shop = empty_shop
    assert not warnings_of(upload(shop, JANUARY, mode="append"))
    january = shop.rows("ledger")
    assert not warnings_of(upload(shop, FEBRUARY, mode="append"))
    assert shop.select("table ledger") == [*january, (date(2026, 2, 1), "12", 2, None)]
    assert shop.rows("ledger@auto-1") == january
    again = upload(shop, FEBRUARY.replace(b"2,00", b"2"), mode="append")
    assert "now counts twice" in warnings_of(again)
    for other in (b"x;y\n1;2\n", FEBRUARY.replace(b"amount", b"net")):
        refused = upload(shop, other, mode="append", accept_changes=True)
        assert "lacks columns of “ledger”" in text_of(refused.error)
    assert (shop.columns("ledger"), len(shop.rows("ledger"))) == (TYPES, 3)
    assert shop.tables() == {"ledger"}


def test_a_file_updates_some_columns_by_key(empty_shop):
    shop = empty_shop
    upload(shop, JANUARY + b"14/01/2026;13;3,00;\n")

    def update(content):
        return upload(shop, content, mode="append", keys=["code"])

    assert "Rows updated: 1. Rows added: 0." in notes_of(update(b"code;amount\n13;9,50\n"))
    assert "have the key (code = 13)" in text_of(update(b"code;amount\n13;1\n13;2\n").error)
    assert "“code”" in text_of(update(b"amount\n1\n").error)
    assert shop.select("select code, amount, day from ledger order by 1") == [
        ("012", Decimal("1.50"), date(2026, 1, 13)),
        ("13", Decimal("9.50"), date(2026, 1, 14)),
    ]
    assert not warnings_of(upload(shop, FEBRUARY, mode="append"))


def test_the_api_takes_a_mode_and_keys(shop):
    token = services.create_token(shop.user, "test")[1]

    def post(**fields):
        file = SimpleUploadedFile("a.csv", b"region\nN\nW\n")
        data = {"name": "regions", "file": file, **fields}
        headers = {"Authorization": f"Bearer {token}"}
        return Client().post("/api/v1/projects/shop/tables/", data, headers=headers).json()

    assert post(keys="region")["errors"][0]["path"] == "keys"
    assert post(mode="merge")["errors"][0]["path"] == "mode"
    for keys, rows in ((["region"], 4), ('["region"]', 4), ([], 6)):
        shop.finish(Run.objects.get(id=post(mode="append", keys=keys)["id"]))
        assert len(shop.rows("regions")) == rows


def test_a_step_adds_its_file_once_however_it_is_retried_and_in_a_macro(shop):
    shop.save_document("w.csv", b"region,amount\nW,8\n")
    add = step("import_file", path="w.csv", target="sales", mode="append")
    failed = shop.attempt(add, script("later", "table later"), type="standard")
    shop.sql("create table later ()")
    assert shop.retry(failed).state == "succeeded"
    assert shop.select("select sum(amount) from sales") == [(50,)]
    shop.run(wrapped(shop, [add | {"target": "out", "name": n} for n in "ab"], outputs=["out"]))
    assert shop.rows("out") == [("W", 8)] * 2
