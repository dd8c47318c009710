import pytest

from macroportal.messages import Problem
from macroportal.projects.documents import Documents
from macroportal.warehouse.sql.values import Value
from tests.fixtures import port
from tests.steps.builders import macro, step
from tests.steps.documents import export, lines, sheets
from tests.steps.reports import warnings_of
from workflows.definition.fields import DocumentPath, TargetDocument
from workflows.definition.paths import fill_path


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


def test_numbers_that_a_spreadsheet_cannot_keep_are_warned_of(shop):
    shop.sql(
        """create table long as select 12345678901234.56 as rupiah, 1234567890123456 as card,
        1 / 3.0 as third, 12345678901234.5 as fits"""
    )
    said = warnings_of(shop.run(export("book", "a.xlsx", "long")))
    assert "“rupiah” has amounts" in said
    assert "“card” has whole numbers" in said
    assert "third" not in said
    assert "fits" not in said
    assert warnings_of(shop.run(export("text", "a.csv", "long"))) == ""


def test_a_value_makes_a_folder_only_where_the_author_asks():
    values = {"unit": "R&D/Ops", "file": "in/2026/a.csv", "month": "2026-01-31"}
    variables = {name: Value.from_json(value) for name, value in values.items()}
    for written, expected in [
        ("out/{unit}.csv", "out/R&D-Ops.csv"),
        ("{unit}.csv", "R&D-Ops.csv"),
        ("out/{unit}/a.csv", "out/R&D-Ops/a.csv"),
        ("{unit}{month:%Y}/a.csv", "R&D-Ops2026/a.csv"),
        ("{month:%Y/%m}/a.csv", "2026/01/a.csv"),
        ("{file}", "in/2026/a.csv"),
        ("done/{file:path}", "done/in/2026/a.csv"),
        ("{unit:path}/a.csv", "R&D/Ops/a.csv"),
        ("{{unit:path}}.csv", "{unit:path}.csv"),
    ]:
        for kind in (DocumentPath, TargetDocument):
            assert fill_path(kind(written), variables) == expected
    assert fill_path(DocumentPath("{unit}/a.csv"), variables) == "R&D/Ops/a.csv"
    with pytest.raises(Problem, match=r"write \{unit:path\}"):
        fill_path(TargetDocument("{unit}/a.csv"), variables)


def test_every_step_fills_a_path_alike_and_a_sheets_name_too(shop):
    shop.run(
        export("write", "a/{unit}.xlsx", sheet="TB {unit} {{x}}"),
        step("copy_document", path="a/{unit}.xlsx", to="b/{unit}.xlsx"),
        step("rename_document", path="b/{unit}.xlsx", to="c/{unit}.xlsx"),
        step("delete_document", path="a/{unit}.xlsx"),
        step("import_file", path="c/{unit}.xlsx", target="back")
        | {"options": {"sheet": "TB {name} {{x}}"}},
        variables={"unit": "R&D/Ops", "name": "R&D-Ops"},
    )
    assert [e.path for f in "abc" for e in shop.documents.listing(f)] == ["c/R&D-Ops.xlsx"]
    assert list(sheets(shop, "c/R&D-Ops.xlsx")) == ["TB R&D-Ops {x}"]
    assert shop.rows("back") == shop.rows("sales")
    assert "“unti” is unknown" in shop.fail(export("write", "a.xlsx", sheet="{unti}"))


def test_two_values_that_give_one_path_stop_a_fan_out_before_its_first_call(shop):
    shop.sql("create table units as select unnest('{R&D/Ops,R&D-Ops}'::text[]) as unit")
    make = step("sql", query="select 1 as n", target="sales")
    ports = [port("unit", "input", "scalar")]
    shop.put(macro(make, export("write", "out/{unit}.csv"), ports=ports))
    inputs = {"unit": {"value": "{unit}"}}
    each = step("macro_concurrent", macro="inner", driver={"table": "units"}, inputs=inputs)
    assert "Two calls export to “out/R&D-Ops.csv”" in shop.fail(each)
    assert shop.documents.listing() == []


def test_an_export_is_replaced_and_moved_on_a_storage_that_does_not_overwrite(shop, settings):
    backend = {"BACKEND": "tests.projects.object_store.ObjectStore"}
    settings.STORAGES = settings.STORAGES | {"default": backend}
    shop.documents = Documents(shop.project)
    move = step("rename_document", path="a.csv", to="sent/a.csv", overwrite=True)
    shop.run(export("write", "a.csv"), move)
    shop.sql("delete from sales where region <> 'S'")
    shop.run(export("write", "a.csv"), move)
    assert lines(shop, "sent/a.csv") == ["S,5"]
    assert [e.path for f in ("", "sent") for e in shop.documents.listing(f)] == [
        "sent",
        "sent/a.csv",
    ]
