import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from macroportal.messages import Problem
from macroportal.warehouse.sql.values import Value


@pytest.mark.parametrize(
    ("given_value", "scalar_type"),
    [
        *((value, "integer") for value in (2.7, "2.7", "1e3", "١٢", True, "", 2**63, "1_000")),
        *((value, "decimal") for value in ("1,5", "NaN", "inf", "1e99999", False)),
        *((value, "boolean") for value in ("No", 1, "")),
        *(
            (value, "date")
            for value in ("2025-02-31", "03/04/2025", 20250101, "2025-01-01 10:00:00")
        ),
    ],
)
def test_a_value_that_does_not_fit_is_refused(given_value, scalar_type):
    with pytest.raises(Problem, match="is not"):
        Value.from_json(given_value).converted(scalar_type)


@pytest.mark.parametrize(
    ("given_value", "scalar_type", "plain"),
    [
        ("No", "string", "No"),
        ("01", "string", "01"),
        ("", "string", ""),
        (0, "integer", 0),
        ("145.00", "integer", 145),
        (False, "boolean", False),
        (Decimal("12345678901234567890.10"), "decimal", "12345678901234567890.10"),
        ("2026-01-01 00:00:00+01", "date", "2026-01-01"),
        (None, "date", None),
    ],
)
def test_a_value_that_fits_is_kept_exactly(given_value, scalar_type, plain):
    assert Value.from_json(given_value).converted(scalar_type).plain == plain


@given(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(-(10**25), 10**25),
        st.decimals(-(10**20), 10**20, places=6),
        st.floats(allow_nan=False, allow_infinity=False),
        st.dates(),
        st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])),
    )
)
def test_a_value_comes_back_from_json_as_itself(data):
    value = Value.from_json(data)
    assert Value.from_json(json.loads(json.dumps(value.to_json()))) == value
