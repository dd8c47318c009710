"""A pivot's totals, headings and order, with few columns and with many."""

import random
from collections import defaultdict
from datetime import date
from statistics import mean

import pytest

from tests.steps.builders import step, wrapped
from tests.steps.tables import load
from workflows.steps.parts.spreading import FEW_HEADINGS

FUNCTIONS = {
    "sum": lambda values: sum(values) if values else None,
    "average": lambda values: pytest.approx(mean(values)) if values else None,
    "count_distinct": lambda values: len(set(values)),
}


def pivot(name=None, **fields):
    usual = {"source": "t", "names_from": "h", "values_from": "v", "target": name or "out"}
    return step("pivot", name, **usual | fields)


@pytest.mark.parametrize("count", [3, FEW_HEADINGS + 1])
def test_cells_and_totals_come_from_the_rows_that_fall_in_them(shop, count):
    rng, headings = random.Random(6), [f"h{place:02}" for place in range(count)]
    rows = [
        (rng.choice([None, 1, 2]), rng.choice("ab"), heading, rng.choice([None, 1, 2, 7]))
        for heading in [*headings, None, "", " "] * 4
    ]
    load(shop, rng, "t", "a integer, b text, h text, v integer", rows)
    shop.sql("create table single as select distinct on (h) h, array[v] as v from t where h > 'a'")
    cells = defaultdict(list)
    for a, b, heading, value in rows:
        for key in ((a and str(a), b), ("All", None)):
            for column in ((heading or "").strip() or "(blank)", "Σ"):
                cells[key, column] += [value] if value else []
    totals = {"group_by": ["a", "b"], "total_row": "All", "total_column": "Σ"}
    steps = [pivot(name, function=name, **totals) for name in FUNCTIONS]
    shop.run(wrapped(shop, steps, ["t"], FUNCTIONS), pivot(source="single"))
    columns, keys = [*headings, "(blank)", "Σ"], {key for key, _ in cells}
    for name, function in FUNCTIONS.items():
        assert list(shop.columns(name)) == ["a", "b", *columns]
        found = shop.select(f"table {name}")
        assert found[-1][0] == "All"
        assert sorted((row[:2] for row in found), key=repr) == sorted(keys, key=repr)
        for row in found:
            figures = [figure and float(figure) for figure in row[2:]]
            assert figures == [function(cells[row[:2], column]) for column in columns]
    assert shop.rows("out") == [tuple(v for _, v in shop.select("table single order by h"))]
    assert "Several rows fall in the cell (h = " in shop.fail(pivot())


def test_headings_and_rows_follow_the_chosen_order(shop):
    shop.sql(
        """create table geo (area, country) as values ('Asia', 'Japan'), ('Europe', 'France'),
            ('Europe', 'Spain');
        create table t as select country, month::date, 1 as v
        from unnest('{Atlantis,France,Japan,Peru,Spain}'::text[]) country,
            unnest('{2025-12-01,2026-01-01,2026-02-01}'::text[]) month"""
    )
    geo = step("load_dimension", dimension="Geo", source="geo", levels=["area", "country"])
    order = {"first": ["Spain", "Mars"], "dimension": "Geo", "order": "descending"}
    by_month = pivot("rows", group_by=["country"], names_from="month", heading_format="%b %Y")
    across = pivot(group_by=["month"], names_from="country", heading_order=order)
    shop.run(geo, by_month | {"row_order": order}, across | {"row_order": {"order": "descending"}})
    others = ["Japan", "France", "Peru", "Atlantis"]
    assert list(shop.columns("rows")) == ["country", "Dec 2025", "Jan 2026", "Feb 2026"]
    assert [row[0] for row in shop.select("table rows")] == ["Spain", *others]
    assert list(shop.columns("out")) == ["month", "Spain", "Mars", *others]
    assert shop.select("table out")[0] == (date(2026, 2, 1), 1, None, 1, 1, 1, 1)
    assert "the same heading" in shop.fail(by_month | {"heading_format": "%Y"})
