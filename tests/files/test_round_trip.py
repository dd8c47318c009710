import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg import sql

from macroportal.files.cells.kinds import CellKind, kind_of

AWKWARD = st.sampled_from([*"=+-@'\",;|\t\r\n \\é.1a", "_x000D_", "<r>", "</r>", "007", "\\N"])
CHARACTERS = st.characters(exclude_characters="\0", exclude_categories=["Cs"])
TEXTS = st.lists(AWKWARD | CHARACTERS, min_size=1, max_size=6).map("".join)
VALUES = {
    "text": TEXTS,
    "int8": st.integers(-(2**63), 2**63 - 1),
    "numeric": st.decimals(-999, 999, places=3) | st.decimals(-(10**20), 10**20, places=6),
    "bool": st.booleans(),
    "date": st.dates(),
    "timestamp": st.datetimes().filter(lambda moment: moment.hour),
    "time": st.times(),
}
NAMES = TEXTS.filter(lambda name: name == name.strip() and kind_of(name) == CellKind.TEXT)


@st.composite
def tables(draw):
    types = draw(st.dictionaries(NAMES, st.sampled_from(list(VALUES)), min_size=1, max_size=4))
    row = st.tuples(*(st.none() | VALUES[name] for name in types.values()))
    # A row with nothing in it is an empty line, which an import skips.
    visible = row.filter(lambda cells: any(c is not None and str(c).strip() for c in cells))
    return types, draw(st.lists(visible, min_size=1, max_size=5))


@pytest.mark.parametrize(
    ("filename", "conventions"),
    [
        ("a.csv", "standard"),
        ("a.csv", "french"),
        pytest.param("a.xlsx", "standard", marks=pytest.mark.slow),
    ],
)
@settings(max_examples=120)
@given(tables())
def test_export_then_import_gives_the_same_values(export, load, filename, conventions, table):
    types, rows = table
    casts = [sql.SQL(name) for name in types.values()]
    values = sql.SQL(", ").join(
        sql.SQL("({})").format(
            sql.SQL(", ").join(
                sql.SQL("CAST({} AS {})").format(*pair) for pair in zip(row, casts, strict=True)
            )
        )
        for row in rows
    )
    names = sql.SQL(", ").join(map(sql.Identifier, types))
    query = sql.SQL("SELECT * FROM (VALUES {}) AS t ({})").format(values, names).as_string()
    options = {"date_order": "dmy"} if conventions == "french" else {}
    if filename == "a.csv":
        # CSV cannot tell the text 12 from the number.
        options["types"] = {
            name: "string"
            for n, name in enumerate(types)
            if types[name] == "text"
            and any(
                row[n] and kind_of(row[n]) not in (CellKind.TEXT, CellKind.CODE) for row in rows
            )
        }
    # The import asks about a name that could be one of its column's texts.
    for n, name in enumerate(types):
        if any(map(str.isdigit, name)) or name in (str(row[n]).strip() for row in rows):
            options["header_row"] = 1
    loaded = load(export(query, filename, conventions=conventions), **options)
    assert list(loaded.types) == list(types)
    assert loaded.rows == rows


def test_a_workbooks_text_digits_stay_text_under_any_name(export, load):
    content = export("""SELECT '12' AS "_x000D_", '3' AS "a\nb" """, "a.xlsx")
    assert load(content).rows == [("12", "3")]
