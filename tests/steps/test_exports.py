import openpyxl
import pytest

from tests.steps.builders import step


def lines(shop, path):
    with shop.documents.open(path) as file:
        return file.read().decode().splitlines()[1:]


def sheets(shop, path):
    with shop.documents.open(path) as file:
        return {sheet.title: list(sheet.values)[1:] for sheet in openpyxl.load_workbook(file)}


def export(name, path, source="sales", **options):
    return step("export_file", name, source=source, path=path, options=options)


def test_an_export_is_sorted_by_a_column_that_it_leaves_out_and_by_its_own_type(shop):
    shop.sql(
        """create type size as enum ('small', 'medium', 'large');
        create table sized as select region, amount, s::size as size from sales natural join
        (values ('S', 'small'), ('N', 'medium'), ('E', 'large')) v (region, s)"""
    )
    sort = [{"column": "size"}, {"column": "amount", "order": "descending"}]
    asked = {"sort": sort, "columns": ["region", "amount"]}
    shop.run(
        export("text", "a.csv", "sized") | asked,
        export("book", "a.xlsx", "sized", sheet_per="region") | asked,
    )
    assert lines(shop, "a.csv") == ["S,5", "N,20", "N,10", "E,7"]
    assert list(sheets(shop, "a.xlsx").items()) == [
        ("S", [("S", 5)]),
        ("N", [("N", 20), ("N", 10)]),
        ("E", [("E", 7)]),
    ]


@pytest.mark.slow
def test_a_large_export_is_in_the_order_asked_or_else_in_its_tables(shop):
    texts = ", ".join(f"repeat('x', n % {7 + c}) as c{c}" for c in range(29))
    shop.sql(f"create table big as select n, {texts} from generate_series(1, 300000) n")
    # This leaves a position in the table, at which the next scan would start.
    shop.select(
        "set local max_parallel_workers_per_gather = 0; select from big offset 99000 limit 1"
    )
    down = export("down", "down.csv", "big") | {"sort": [{"column": "n", "order": "descending"}]}
    shop.run(export("stored", "stored.csv", "big"), down)
    for path, expected in [("down.csv", range(300000, 0, -1)), ("stored.csv", range(1, 300001))]:
        numbers = [int(line.partition(",")[0]) for line in lines(shop, path)]
        assert sum(a != b for a, b in zip(numbers, expected, strict=True)) == 0
