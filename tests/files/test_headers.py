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
