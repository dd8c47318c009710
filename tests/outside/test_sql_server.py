"""The real driver for SQL Server, against a stand-in."""

import struct
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.outside import tds
from tests.outside.fixtures import importing, register
from tests.runs.parts import tried

DIGITS = 12345678901234567890123456789012345670
DAY = (date(2026, 1, 31).toordinal() - 1).to_bytes(3, "little")
TYPES = {"n": b"\x26\x08", "amount": b"\x6a\x11\x26\x02", "day": b"\x28", "at": b"\x2b\x00"}
TYPES |= {"paid": b"\x68\x01", "fee": b"\x6e\x08", "memo": tds.TEXT}
ROW = [
    b"\x08" + struct.pack("<q", -(2**63)),
    b"\x11\x00" + DIGITS.to_bytes(16, "little"),
    b"\x03" + DAY,
    # One o'clock in UTC, written in a zone two hours ahead.
    b"\x08" + (3600).to_bytes(3, "little") + DAY + struct.pack("<h", 120),
    b"\x01\x01",
    b"\x08" + struct.pack("<iI", 0, 12345),
    tds.text_cell("Zoé"),
]
NULLS = [b"\0"] * 6 + [b"\xff\xff"]


@pytest.mark.slow
def test_rows_types_parameters_and_failures_pass_through_the_driver(shop):
    answers = {
        "stranger": tds.failure(18456, "Login failed for user 'stranger'."),
        "from gl": tds.rows(TYPES, ROW, NULLS) + tds.DONE,
        "from late": tds.rows(TYPES, ROW) + tds.failure(8134, "Divide by zero error encountered."),
    }
    with tds.stand_in(answers) as server:
        place = f"127.0.0.1:{server.server_address[1]}/erp"
        register(f"mssql://reader:secret@{place}", shop.project)
        shop.run(importing("select * from gl where memo = {memo}"), variables={"memo": "d'or"})
        assert tds.wide("memo =  @P1") in server.requests[-1]
        assert tried(shop, importing("select * from gl")).rows == 2
        assert "Divide by zero" in shop.fail(importing("select * from late"))
        register(f"mssql://stranger:secret@{place}", shop.project)
        assert "the password of the connection" in shop.fail(importing("select 1"))
    amount, at = Decimal(f"-{DIGITS}e-2"), datetime(2026, 1, 31, 1, tzinfo=UTC)
    assert shop.select("table entries order by n") == [
        (-(2**63), amount, at.date(), at, True, Decimal("1.2345"), "Zoé"),
        (None,) * 7,
    ]
    assert shop.columns("entries")["amount"] == "numeric(38,2)"
