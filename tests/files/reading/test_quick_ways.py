"""The quick ways to read a sheet give what the careful ones give."""

import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from macroportal.files.reading.sheets import _text, _texts

CENTS = st.integers(-(10**15), 10**15).map(lambda cents: cents / 100)


@given(
    st.lists(
        CENTS | st.floats() | st.sampled_from(["", "1.0", -0.0, 100.0]), min_size=1, max_size=3
    )
)
def test_a_column_reads_as_its_cells_do(column):
    assert list(_texts(column, set(map(type, column)))) == list(map(_text, column))


@pytest.mark.parametrize("far", ["XFD9999", "ALL99999"])
def test_a_sheet_that_understates_its_size_is_refused(refusal, far):
    book, saved, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active["A1"] = book.active[far] = 1
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(changed, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(f"A1:{far}".encode(), b"A1:B2"))
    assert "spans more than" in refusal(changed.getvalue())
