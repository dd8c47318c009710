import csv
import json
from collections import defaultdict
from datetime import date
from decimal import Decimal

from tests.public_files import DATA, needs_public_files

pytestmark = needs_public_files


def test_french_loans_add_up_by_region(load):
    table = load((DATA / "fr_pge_departemental_naf.csv").read_bytes())
    amounts = defaultdict(list)
    for region, amount in zip(table.column("reg"), table.column("montant_total"), strict=True):
        amounts[region or ""].append(amount)
    expected = csv.DictReader((DATA / "fr_pge_expected_by_region.csv").read_text().splitlines())
    assert {region: (len(found), sum(found)) for region, found in amounts.items()} == {
        row["reg"]: (int(row["rows"]), Decimal(row["montant_total"])) for row in expected
    }
    assert table.column("dep")[0] == "01"
    totals = load((DATA / "fr_pge_expected_by_region.csv").read_bytes())
    assert sum(totals.column("montant_total")) == Decimal("143036642125.00")


def test_montreal_counts_have_day_first_dates(load):
    table = load((DATA / "montreal_velos_2012.csv").read_bytes())
    february = [row[1] for row in table.rows if row[0].month == 2]
    assert (len(table.rows), sum(table.column("Berri 1"))) == (310, 925_365)
    assert (len(february), sum(february)) == (29, 6_712)
    assert "Côte-Sainte-Catherine" in table.types


def test_the_statistics_workbook_is_exact(load):
    table = load((DATA / "abs_6202021.xlsx").read_bytes(), sheet="Data1", header_row=10)
    assert len(table.rows) == 148
    assert (table.rows[0][0], table.rows[-1][0]) == (date(1984, 12, 1), date(2021, 9, 1))
    assert sum(row[1] for row in table.rows) == Decimal("613460859.2889")


def test_csv_spectrum(load):
    paths = sorted((DATA / "csv-spectrum" / "csvs").iterdir())
    assert paths
    for path in paths:
        table = load(path.read_bytes())
        texts = [["" if cell is None else str(cell) for cell in row] for row in table.rows]
        answer = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
        assert [dict(zip(table.types, row, strict=True)) for row in texts] == answer
