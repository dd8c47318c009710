import pytest

SIGNATURES = "\nPrepared by,Reviewed by,Date\nAnn,Bob,2026-02-03\n"
TABLE = "Account,Name,Amount\n601,Cash,100\n602,Bank,200\n"

TABLES_ABOVE = {
    "signatures": "Account,Amount\nCash,100\nBank,200\n" + SIGNATURES,
    "one row and signatures": "Account,Amount\nCash,100\n" + SIGNATURES,
    "no figures and signatures": "Account,Name\nA,Cash\nB,Bank\nC,Fees\n" + SIGNATURES,
    "a second table": "Item,Cost\nCash,100\nBank,200\n\n" + TABLE,
    "a wider section": "Account,Amount\nCash,100\n\nAccount,Amount,Note\nFees,5,paid\nRent,6,due\n",
    "a narrow header": "name,city\nAnn,Paris\nBob,Lyon,vip\nCy,Nice,12\nDi,Metz,13\n",
    "a row without figures": "Account,Debit,,\nCash,100,,\nLoan,N/A,late,x\nFees,5,paid,y\n",
}


@pytest.mark.parametrize("content", TABLES_ABOVE.values(), ids=TABLES_ABOVE)
def test_a_table_is_never_skipped_as_titles(refusal, content):
    message = refusal(content)
    assert "the lines from 1 look like a table" in message
    assert "(header_row)" in message


def test_either_table_can_be_chosen(load):
    content = TABLES_ABOVE["signatures"]
    assert load(content, header_row=1, footer_rows=2).rows == [("Cash", 100), ("Bank", 200)]
    assert load(content, header_row=5).column("Prepared by") == ["Ann"]


@pytest.mark.parametrize(
    "titles",
    [
        "Company,Acme\nPeriod,March\nCurrency,EUR\n\n",
        "Company,Acme\nYear,2026\nPeriod,3\nPrinted,2026-04-02\n\n",
        "Bank,Acme\nAccount,12345678\n\n",
        "Opening balance:,100.00\nClosing balance:,400.00\n",
        "Acme, Inc.\nMarch 31, 2026\n",
        "Trial balance\nPeriod,March\n",
    ],
)
def test_titles_of_several_cells_are_skipped(load, titles):
    assert load(titles + TABLE).rows == [(601, "Cash", 100), (602, "Bank", 200)]


@pytest.mark.parametrize(
    "content",
    [
        "00999,Acme,1500.00\n10002,Bolt,300.00\n10003,Cog,40.00\n",
        "00999,1500\n10002,300\n10003,40\n",
        "INV-1,Acme,1500\n1002,Bolt,300\n1003,Cog,40\n",
        "A100,Acme,150,300\n1002,Bolt,30,60\n1003,Cog,4,8\n",
        "Opening balance,START,1500.00\n2026-01-03,Rent,300.00\n2026-01-04,Fees,40.00\n",
        "2026-01-02,pending\n2026-01-03,300\n2026-01-04,40\n",
        "Cash,,100\nBank,200,\nFees,,5\n",
    ],
)
def test_a_first_row_of_values_is_asked_about_even_if_a_cell_stands_out(load, refusal, content):
    assert "Line 1 looks like values" in refusal(content)
    assert len(load(content, no_header=True, types={"column_2": "string"}).rows) == 3


@pytest.mark.parametrize(
    "header",
    [
        "Account,2024,2025,2026",
        "Account,2026-01-31,2026-02-28,Total",
        "Account,01,02,03",
        "Account,1,2,Total",
        "Account,30,60,120",
        "Account,Budget,202601,Gap",
        "Account,2026.01,2026.02,Total",
        "Account,20%,5.5%,Total",
    ],
)
def test_the_header_of_a_pivoted_report_is_no_row_of_values(load, header):
    table = load(f"{header}\n601,10,20,30\n602,5,6,11\n")
    assert (list(table.types), len(table.rows)) == (header.split(","), 2)


@pytest.mark.parametrize("title", ["Company,Acme\n\n", "Company,Acme\n"])
def test_a_header_of_dates_is_found_under_a_title(load, title):
    table = load(title + "Account,2026-01-31,2026-02-28\nCash,1,2\nBank,5,6\n")
    assert table.column("2026-02-28") == [2, 6]


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("Period,March\n\nAccount,Name,2026\n", 3),
        ("Period,March\nAccount,Name,2026\n", 2),
        ("Company,Acme,Paris\n\nAccount,Name,2026-01-31\n", 3),
    ],
)
def test_a_header_with_one_period_under_a_title_is_asked_about(load, refusal, top, line):
    content = top + "601,Cash,2\n602,Bank,6\n"
    assert f"line 1 or on line {line}" in refusal(content)
    assert load(content, header_row=line).rows == [(601, "Cash", 2), (602, "Bank", 6)]


@pytest.mark.parametrize(
    "content",
    [
        "Account,Amount\nBank,2000\nCash,100\nFees,5\n",
        "Account,Amount\nCash,100\n\nBank,2000\nFees,5\n",
        "Account,Amount\nCash,100\nBank,2000,paid\nFees,5,paid\n",
        "Account,Amount\n\nBank,2000\n\nCash,100\n\nFees,5\n",
        "Account,Name\n2000,Capital\n\n2010,Reserves\n601,Cash\n",
        "Name,Year\n\nAnn,2024\nBob,2025\nCy,2026\n",
    ],
)
def test_a_row_with_a_number_like_a_year_is_a_row(load, content):
    assert len(load(content).rows) == 3


@pytest.mark.parametrize(
    ("content", "sign"),
    [
        ("Paris,France\nLyon,France\nBonn,Germany\n", "“France”"),
        ("North\nSouth\nNorth\n", "“North”"),
        ("CC-100,Sales\nCC-200,Legal\nFR-310,Plant\n", "“CC-100”"),
        ("Acme,2025\nBolt,2026\nCog,2025\n", "“2025”"),
    ],
)
def test_a_first_row_of_text_that_is_like_the_others_is_asked_about(load, refusal, content, sign):
    message = refusal(content)
    assert sign in message
    assert "(no_header)" in message
    assert len(load(content, no_header=True).rows) == 3
    assert len(load(content, header_row=1).rows) == 2


def test_a_header_that_nothing_tells_from_the_rows_is_named(load):
    assert "“Paris, France”" in load("Paris,France\nBonn,Germany\n").notes
    assert not load("Type,Amount\nType,5\nFee,6\n").notes
