"""Export workbook steps, with their tables and a template."""

import io

import xlsxwriter
from PIL import Image

from tests.steps.builders import step

TABLES = """create table t as select * from (values ('N', 0.2, date '2026-01-31'), ('S', 0.1, null),
    ('E', 1234.50, null)) v (region, amount, day); create table none as table t limit 0"""
RESULTS = {"name": "Data", "source": "t", "sort": [{"column": "amount"}]}


def pack(*sheets, **fields):
    return step("export_workbook", path="out.xlsx", sheets=list(sheets), **fields)


def poured(**sheet):
    return pack(RESULTS | sheet, template="model.xlsx")


def designed(shop, draw):
    """A template with results saved in it, as a spreadsheet makes one."""
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        data, summary = book.add_worksheet("Data"), book.add_worksheet("Summary")
        data.write_row("A1", ["region", "amount", "day"])
        data.write_row("A2", ["Old", 987654])
        summary.write_formula("A1", "=SUM(Data!B:B)", None, 987654)
        draw(book, summary)
    shop.save_document("model.xlsx", saved.getvalue())


def logo():
    Image.new("RGB", (4, 4), "navy").save(picture := io.BytesIO(), "png")
    return {"image_data": picture}
