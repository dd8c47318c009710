"""A pack and a filled template, as LibreOffice shows them."""

import io
import zipfile

import pytest

from tests.steps.packs import RESULTS, TABLES, designed, logo, pack, poured

pytestmark = pytest.mark.slow

# Every sheet, in UTF-8, as it is shown.
AS_SHOWN = "csv:Text - txt - csv (StarCalc):59,34,76,1,,0,false,true,true,false,false,-1"


@pytest.fixture
def shop(empty_shop):
    empty_shop.sql(TABLES)
    return empty_shop


@pytest.fixture
def shown(shop, convert, tmp_path):
    def show(change=lambda content: content):
        with (
            shop.documents.open("out.xlsx") as file,
            zipfile.ZipFile(file) as source,
            zipfile.ZipFile(tmp_path / "out.xlsx", "w") as target,
        ):
            for name in source.namelist():
                target.writestr(name, change(source.read(name)))
        sheets = convert(tmp_path / "out.xlsx", AS_SHOWN)
        return {name[4:-4]: text.decode().splitlines() for name, text in sheets.items()}

    return show


def test_a_pack_s_totals_are_right_as_saved_and_as_worked_out(shop, shown):
    results = {"title": "=Results", "formats": {"amount": "#,##0.00"}, "totals": ["amount"]}
    shop.run(pack(RESULTS | results, {"name": "None", "source": "none", "totals": ["amount"]}))
    rows = ["S;0.10;", "N;0.20;2026-01-31", "E;1,234.50;", "Total;1,234.80;"]
    expected = {
        "Data": ["=Results;;", ";;", "region;amount;day", *rows],
        "None": ["region;amount;day", "Total;0;"],
    }
    assert shown() == expected
    assert shown(lambda content: content.replace(b"</f><v>1234.8</v>", b"</f>")) == expected


def test_a_template_that_it_saved_gives_this_month_s_totals(shop, shown, convert, tmp_path):
    def draw(book, summary):
        summary.write_formula("B1", '=SUMIF(Data!A:A,"E",Data!B:B)', None, 987654)
        chart = book.add_chart({"type": "column"})
        chart.add_series({"values": "=Data!$B$2:$B$9"})
        summary.insert_chart("C3", chart)
        summary.insert_image("D1", "logo.png", logo())

    designed(shop, draw)
    with shop.documents.open("model.xlsx") as file:
        (tmp_path / "model.xlsx").write_bytes(file.read())
    shop.documents.save(
        "model.xlsx", io.BytesIO(convert(tmp_path / "model.xlsx", "xlsx")["model.xlsx"])
    )
    shop.run(poured())
    sheets = shown()
    assert sheets["Summary"][0].startswith("1234.8;1234.5")
    assert sheets["Data"][1:] == ["S;0.10;", "N;0.20;2026-01-31", "E;1234.50;"]
