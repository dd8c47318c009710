"""Export workbook, with and without a template."""

import io
import zipfile
from datetime import datetime
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.styles import PatternFill
from openpyxl.worksheet.table import Table

from macroportal.messages import Invalid
from tests.engine.reuse.parts import reused
from tests.runs.parts import tried
from tests.steps.builders import step, wrapped
from tests.steps.packs import RESULTS, TABLES, designed, logo, pack, poured
from workflows.definition.validation import validate
from workflows.steps.export_workbook import ExportWorkbook

NASTY = ["=1+1", "#N/A", "<r>&</r>", " _x0041_\x01"]


@pytest.fixture
def shop(empty_shop):
    empty_shop.sql(TABLES)
    return empty_shop


def opened(shop, **options):
    with shop.documents.open("out.xlsx") as file:
        return openpyxl.load_workbook(io.BytesIO(file.read()), **options)


def part(shop, name):
    with shop.documents.open("out.xlsx") as file:
        return zipfile.ZipFile(file).read(name)


def template(shop, rows, formula=None, change=lambda sheet: None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Data"
    for row in rows:
        book.active.append(row)
    book.create_sheet("Summary")["A1"] = formula
    change(book.active)
    book.save(saved)
    shop.save_document("model.xlsx", saved.getvalue())


def test_a_pack_has_titles_formats_widths_and_exact_totals(shop):
    results = RESULTS | {
        "name": "Results {month:%Y/%m}",
        "title": "={month:%Y-%m}",
        "columns": ["region", {"source": "amount", "target": "Amount"}, "day"],
        "formats": {"amount": "#,##0.00", "day": "dd/mm/yyyy"},
        "widths": {"region": 30},
        "totals": ["Amount"],
    }
    empty = {"name": "None", "source": "none", "totals": ["amount"], "freeze": False}
    month = {"month": {"type": "date", "value": "2026-01-01"}}
    shop.run(pack(results, empty), variables=month)
    book, values = opened(shop), opened(shop, data_only=True)
    sheet = book["Results 2026-01"]
    assert list(sheet.values) == [
        ("=2026-01", None, None),
        (None, None, None),
        ("region", "Amount", "day"),
        ("S", 0.1, None),
        ("N", 0.2, datetime(2026, 1, 31)),
        ("E", 1234.5, None),
        ("Total", "=SUM(B4:B6)", None),
    ]
    assert (sheet["A1"].data_type, sheet.freeze_panes) == ("s", "A4")
    assert [sheet[at].number_format for at in ("B4", "B7", "C5")] == ["#,##0.00"] * 2 + [
        "dd/mm/yyyy"
    ]
    assert int(sheet.column_dimensions["A"].width) == 30
    assert (values.worksheets[0]["B7"].value, values["None"]["B2"].value) == (1234.8, 0)
    assert book["None"].freeze_panes is None
    options = {"sheet": "Results 2026-01", "totals": "skip"}
    shop.run(step("import_file", path="out.xlsx", target="back", options=options))
    assert shop.select('select sum("Amount") from back') == [(Decimal("1234.8"),)]


@pytest.mark.parametrize("fields", [{}, {"template": "model.xlsx"}])
def test_text_stays_text_and_numbers_keep_their_digits_in_a_macro(shop, fields):
    texts = ", ".join(f"'{text}'" for text in NASTY)
    shop.sql(f"""create table x as select unnest(array[{texts}]) "=a", 0.1::float8 + 0.2 as n""")
    template(shop, [])
    shop.run(wrapped(shop, [pack({"name": "Data", "source": "x"}, **fields)], inputs=["x"]))
    assert {cell.data_type for cell in opened(shop)["Data"]["A"]} == {"s"}
    assert opened(shop)["Data"]["B2"].value == 0.1 + 0.2
    shop.run(step("import_file", path="out.xlsx", target="back", options={"sheet": "Data"}))
    assert shop.select('select "=a" from back') == [(text,) for text in NASTY]


def test_the_total_row_of_a_pivot_is_not_added_up_again(shop):
    across = {"group_by": ["region"], "names_from": "day", "values_from": "amount"}
    across |= {"function": "sum", "total_column": "All", "total_row": "Grand total"}
    shop.run(step("pivot", source="t", target="across", **across))
    sheet = {"name": "Data", "source": "across", "totals": ["All", "2026-01-31"]}
    assert "The row “Grand total” is a total of the others" in shop.fail(pack(sheet))
    # In a table that no pivot has made, the label and the figures tell.
    shop.sql("create table copied as table across")
    assert "“Grand total” already adds up" in shop.fail(pack(sheet | {"source": "copied"}))
    # A supplier may be called Total, and any row may be half of the sum.
    shop.sql("create table s (name, amount) as values ('Total SA', 1), ('Shell', 4), ('BP', 3)")
    shop.run(pack({"name": "Data", "source": "s", "totals": ["amount"]}))
    assert opened(shop, data_only=True)["Data"]["B5"].value == 8


def test_columns_that_one_heading_would_take_are_named(shop):
    shop.sql('alter table t add "Amount" integer')
    template(shop, [["Region", "Amount", "Day"]])
    assert "cannot tell these columns apart: amount, Amount." in shop.fail(poured())


def test_what_cannot_be_written_is_refused_with_its_sheet(shop):
    for sheet, said in [
        ({"totals": ["region"]}, "cannot add up"),
        ({"totals": ["amout"]}, "no column “amout”"),
        ({"formats": {"amout": "0"}}, "no column “amout”"),
    ]:
        assert said in (error := shop.fail(pack(RESULTS | sheet)))
        assert "Sheet “Data”" in error
    assert not shop.documents.exists("out.xlsx")
    for wrong in [
        pack(RESULTS, RESULTS | {"name": "DATA"}),
        pack(RESULTS) | {"path": "out.csv"},
        pack(RESULTS | {"start": "A1"}),
        *(pack(RESULTS | {"formats": {"a": f}}) for f in ('0 "k', "jj/mm/aaaa", "0;0;0;0;0", "[")),
    ]:
        with pytest.raises(Invalid):
            validate(ExportWorkbook, wrong)
    for right in ["#,##0.00 €;[Red](#,##0.00)", '0.0,"k"_)', "0.0%", "General", "d mmm yy h:mm"]:
        validate(ExportWorkbook, pack(RESULTS | {"formats": {"a": right}}))


def test_a_template_keeps_its_design_and_nothing_of_last_month(shop):
    def change(sheet):
        sheet["A3"].fill = PatternFill("solid", start_color="FFFF00")
        sheet["A3"].number_format = "0.000"
        sheet.add_table(Table(displayName="Rows", ref="A2:D3"))
        sheet.row_dimensions[4].hidden = True
        sheet.print_area = "A1:D3"

    rows = [["Old title"], ["Amount", "Region", "Day", "Twice"], [9, "Old", None, "=A3*2"]]
    template(shop, rows, "=SUM(Rows[Amount])", change)
    shop.run(poured(title="New", totals=["amount"]))
    sheet = opened(shop)["Data"]
    assert list(sheet.values) == [
        ("New", None, None, None),
        ("Amount", "Region", "Day", "Twice"),
        (0.1, "S", None, "=A3*2"),
        (0.2, "N", datetime(2026, 1, 31), "=A4*2"),
        (1234.5, "E", None, "=A5*2"),
        ("=SUM(A3:A5)", "Total", None, None),
    ]
    assert (sheet["A5"].fill.start_color.rgb, sheet["A5"].number_format) == ("00FFFF00", "0.000")
    assert (sheet.tables["Rows"].ref, sheet.print_area) == ("A2:D5", "'Data'!$A$1:$D$6")
    assert not sheet.row_dimensions[4].hidden
    assert opened(shop, data_only=True)["Data"]["A6"].value == 1234.8

    # This month's result as next month's template.
    shop.documents.copy("out.xlsx", "model.xlsx")
    shop.sql("delete from t where region <> 'S'")
    shop.run(poured(totals=["amount"]))
    rows = [row for row in opened(shop)["Data"].values if any(row)]
    assert rows[2:] == [(0.1, "S", None, "=A3*2"), ("=SUM(A3:A3)", "Total", None, None)]


def test_no_saved_result_outlives_the_rows_and_a_logo_and_a_chart_stay(shop):
    def draw(book, summary):
        chart = book.add_chart({"type": "column"})
        chart.add_series({"values": "=Data!$B$2:$B$9"})
        summary.insert_chart("C3", chart)
        summary.insert_image("C1", "logo.png", logo())

    designed(shop, draw)
    shop.run(poured())
    assert opened(shop)["Summary"]["A1"].value == "=SUM(Data!B:B)"
    for name in ("worksheets/sheet1.xml", "worksheets/sheet2.xml", "charts/chart1.xml"):
        assert b"987654" not in part(shop, f"xl/{name}")
    assert b"Data!$B$2:$B$9" in (chart := part(shop, "xl/charts/chart1.xml"))
    assert b"<c:printSettings>" in chart
    assert part(shop, "xl/media/image1.png") == logo()["image_data"].getvalue()


@pytest.mark.slow
def test_a_template_that_would_lose_something_is_refused(shop):
    for draw, said in [
        (lambda book, sheet: sheet.insert_textbox("C3", "Draft"), "a shape"),
        (lambda book, sheet: sheet.add_sparkline("C3", {"range": "Data!B2:B9"}), "sparklines"),
        (lambda book, sheet: sheet.write_dynamic_array_formula("C3", "=UNIQUE(A:A)"), "spills"),
        (lambda book, sheet: sheet.insert_button("C3", {}), "control"),
    ]:
        designed(shop, draw)
        assert said in shop.fail(poured())
    shop.save_document("model.xlsx", b"a,b\n")
    assert "“model.xlsx”: It cannot be read" in shop.fail(poured())


def test_a_template_that_would_show_a_wrong_figure_is_refused(shop):
    head = ["region", "amount", "day"]
    for rows, formula, sheet, said in [
        ([head, ["a", 1]], "=SUM(Data!B2:B3)", {}, "Summary!A1 reads Data!B2:B3"),
        ([head], "=SUM('Data'!$B:$B)", {"totals": ["amount"]}, "count every figure twice"),
        ([head, [], [], [], ["Old", "=100+20"]], None, {}, "B5 that would be left over"),
        ([head, [], ["Total", "=B2"]], None, {}, "room for 1 rows"),
        ([head, [], [], [], [None, "=B2"], ["a", 1]], None, {}, "B6 that would be left over"),
        ([[*head, "budget"], ["a", 1, None, 5]], None, {}, "cell D2"),
        (
            [[*head, "x"], [*[None] * 3, "=B2"], [*[None] * 3, "=SUM(D2:D2)"]],
            None,
            {},
            "room for 1",
        ),
        ([["region", "montant", "day"]], None, {}, "It lacks: amount."),
        ([["amount", "region", "jour"]], None, {"start": "A1"}, "under another heading"),
        ([head], None, {"title": "a"}, "no place for a title"),
        ([head], None, {"name": "Dta"}, "Its sheets are: Data, Summary."),
    ]:
        template(shop, rows, formula)
        assert said in shop.fail(poured(**sheet))
    template(
        shop, [[], [None, "Région", "Montant", "Jour"], [], [], [], [None, "Σ", "=SUM(C3:C5)"]]
    )
    shop.run(poured(start="B2"))
    column = [cell.value for cell in opened(shop)["Data"]["C"]]
    assert column == [None, "Montant", 0.1, 0.2, 1234.5, "=SUM(C3:C5)"]


@pytest.mark.slow
def test_a_pack_is_written_again_when_a_table_or_the_template_has_changed(shop):
    template(shop, [])
    shop.run(poured())
    assert reused(shop.start("main", changed_only=True)) == ["export_workbook"]
    for change in (lambda: template(shop, [], "=1"), lambda: shop.sql("delete from t")):
        change()
        assert reused(shop.start("main", changed_only=True)) == []
    assert opened(shop)["Data"].max_row == 1


def test_the_preview_shows_each_sheet_as_it_would_be_written(shop):
    found = tried(
        shop, pack(RESULTS | {"columns": ["region", "amount"]}, {"name": "B", "source": "none"})
    )
    assert [str(sample.title) for sample in found.samples] == ["Sheet “Data”", "Sheet “B”"]
    assert [row[0] for row in found.samples[0].rows] == ["S", "N", "E"]
    assert not shop.documents.exists("out.xlsx")
