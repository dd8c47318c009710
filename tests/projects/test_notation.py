"""One reading of typed values, in the user's language."""

import random
from decimal import Decimal

import pytest
from django.utils import formats, translation
from hypothesis import given
from hypothesis import strategies as st

from macroportal.messages import Problem
from macroportal.warehouse.sql.values import UNTYPED, Value
from macroportal.web import notation
from macroportal.web.errors import translated
from macroportal.web.templatetags.web import local, number

LANGUAGES = st.sampled_from(["en", "fr"])
FIGURES = st.one_of(
    st.booleans(),
    st.integers(-(2**62), 2**62),
    st.integers(0, 6).flatmap(lambda places: st.decimals(-(10**7), 10**7, places=places)),
    st.decimals(0, 999, places=3),
    st.dates(),
)
TEXTS = st.lists(
    st.sampled_from([*'1,. "\\\n/é', "000", "NULL", "vrai", "01/02/2026"]), max_size=4
).map("".join)


@given(LANGUAGES, FIGURES)
def test_what_a_form_or_the_grid_shows_is_read_back_as_the_same_value(language, figure):
    value = Value.from_json(figure)
    with translation.override(language):
        for shown in (notation.shown_value(value), local(figure)):
            assert notation.typed_value(value.type_name, shown) == value


@given(LANGUAGES, st.one_of(st.none(), FIGURES, TEXTS), st.booleans())
def test_a_value_on_a_line_of_its_own_is_read_back_too(language, plain, as_string):
    value = Value.from_json(plain)
    value = value.converted("string") if as_string else value
    with translation.override(language):
        assert notation.typed_alone(notation.shown_alone(value).strip(), value) == value


@pytest.mark.parametrize(
    ("language", "kind", "text", "stored"),
    [
        ("fr", "decimal", "1 000,50", "1000.50"),
        ("fr", "decimal", "-1\u202f000,5", "-1000.5"),
        ("fr", "decimal", "1,500", "1.500"),
        ("fr", "decimal", "0.125", "0.125"),
        ("en", "decimal", "1,500", "1500"),
        ("fr", "date", "1/2/2026", "2026-02-01"),
        ("fr", "boolean", "Vrai", "true"),
        ("fr", "string", "1,2", "1,2"),
        ("en", UNTYPED, "1,2", "1,2"),
    ],
)
def test_what_is_clear_is_read(language, kind, text, stored):
    with translation.override(language):
        assert notation.typed_value(kind, text).text == stored


@pytest.mark.parametrize(
    ("language", "kind", "text", "said"),
    [
        ("fr", "decimal", "1.500", "1,500 ou 1500"),
        ("fr", "decimal", "1,000.50", "comme 12,5"),
        ("fr", "date", "31/12/25", "comme 31/01/2026"),
        ("fr", "boolean", "peut-être", "vrai ou faux"),
        ("fr", UNTYPED, "1,2", "Choisissez son type"),
        ("en", "decimal", "1,2", "such as 12.5"),
        ("en", "date", "01/02/2026", "such as 2026-01-31"),
    ],
)
def test_what_is_unclear_is_refused_with_an_example_in_that_language(language, kind, text, said):
    with translation.override(language):
        with pytest.raises(Problem) as refused:
            notation.typed_value(kind, text)
        assert said in translated(refused.value.message)


@pytest.mark.parametrize("language", ["en", "fr"])
def test_a_number_is_shown_with_every_digit_and_the_language_s_marks(language):
    chance = random.Random(5)
    with translation.override(language):
        for _ in range(300):
            whole = chance.randint(-(10 ** chance.randrange(60)), 10 ** chance.randrange(60))
            exact = Decimal(f"{whole}e{chance.randint(-70, 10)}")
            assert number(exact) == formats.number_format(f"{exact:f}", force_grouping=True)
        assert [number(float(text)) for text in ("nan", "-inf")] == ["NaN", "-Infinity"]
