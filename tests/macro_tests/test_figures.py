"""A test passes on the right figures and on no others, and has nothing to do with its project."""

from decimal import Decimal

import pytest

from macroportal.messages import Invalid
from macroportal.projects.documents import SAVING
from macroportal.projects.services import set_variable
from macroportal.warehouse.sql.values import Value
from runs.engine.testing import runner
from runs.engine.testing.outcomes import Difference
from runs.services import macro_tests
from tests.fixtures import port, query, script, total_macro
from workflows.definition.document import read_document

RESULT = port("result", "output", "table")


def outcomes(shop, steps, tests, ports=(RESULT,)):
    tests = [{"name": str(number), **test} for number, test in enumerate(tests)]
    macro = shop.put({"name": "m", "type": "macro", "ports": ports, "steps": steps, "tests": tests})
    return macro_tests.run_now(macro.latest)


def assert_says(found, wanted):
    """Empty words stand for a test that passes."""
    pairs = zip((str(outcome.message) for outcome in found), wanted, strict=True)
    assert [
        (text, words) for text, words in pairs if not (words in text if words else not text)
    ] == []


def rows(*values, type=None):
    columns = [{"name": "a", "type": type}] * bool(type)
    return {"columns": columns, "rows": [{"a": value} for value in values]}


DIFFER = "The rows differ"
# What the macro gives as `a`, what the test expects, and what it then says.
FIGURES = [
    ("values (30.50), (1)", rows(1, Decimal("30.5")), ""),
    ("values (30.5)", rows("30.50"), ""),
    ("values (0.30000000000000000000000000000000001)", rows(Decimal("0.3")), DIFFER),
    ("values (0.1::float + 0.2::float)", rows(0.3), DIFFER),
    ("values (9007199254740993)", rows(9007199254740992), DIFFER),
    ("values (1), (1)", rows(1), DIFFER),
    ("values (1), (2), (2)", rows(1, 1, 2), DIFFER),
    ("values ('')", rows(None), DIFFER),
    ("values (null)", rows(""), DIFFER),
    ("values ('NULL')", rows(None), DIFFER),
    ("values (null::int)", rows(0), DIFFER),
    ("values (null), ('')", rows("", None), ""),
    ("values ('a ')", rows("a"), DIFFER),
    ("values ('A')", rows("a"), DIFFER),
    ("values (7)", rows("007"), "“007” there, whose type is string"),
    ("values (7)", rows("7", type="string"), "holds small integer, and the test expects string"),
    ("values ('7')", rows(7), "“7” there, whose type is integer"),
    ("values (1)", rows(True), "whose type is boolean"),
    ("values (true)", rows(True), ""),
    ("values (date '2026-01-31')", rows("2026-01-31"), ""),
    ("values (timestamp '2026-01-31 00:00:01')", rows("2026-01-31"), DIFFER),
    ("values (timestamptz '2026-01-31 10:00+01')", rows("2026-01-31T09:00Z"), ""),
    ("values (array[1, 2])", rows("{1,2}"), ""),
    ("values (1)", rows(), DIFFER),
    ("select 1 where false", rows(1), DIFFER),
    ("select 1 where false", rows(), ""),
    ("select 1 where false", rows(type="integer"), ""),
    ("select 1 where false", rows(type="date"), "expects date"),
    ("select 1 where false", {"rows": [], "columns": [{"name": "b"}]}, "columns (a)"),
    ("values (1, null)", rows(1), "columns (a, column2), and the test expects (a)"),
    ("values (1)", {"rows": [{"a": 1, "b": None}]}, "columns (a), and the test expects (a, b)"),
    ("select generate_series(1, 5000)", rows(1), "5000 rows"),
    ("values (1)", {"value": 1}, "takes rows"),
]


def test_only_the_right_rows_pass(empty_shop):
    make = "do $$ begin execute 'create table result as ' || (select q from asked); end $$"
    tests = [
        {
            "inputs": {"asked": {"rows": [{"q": f"select * from ({given}) v (a)"}]}},
            "outputs": {"result": expected},
        }
        for given, expected, _ in FIGURES
    ]
    ports = [port("asked", "input", "table"), RESULT]
    found = outcomes(empty_shop, [script("make", make)], tests, ports)
    assert_says(found, [words for *_, words in FIGURES])


def test_the_rows_that_differ_are_side_by_side(empty_shop):
    step = query("q", "result", "values ('N', 30.5), ('S', 5), ('W', 9)")
    expected = [("S", 5), ("N", 30.4), ("E", 7)]
    test = {"outputs": {"result": {"rows": [{"column1": a, "column2": b} for a, b in expected]}}}
    [outcome] = outcomes(empty_shop, [step], [test])
    assert outcome.tables[0].first == [
        Difference(["N", "30.4"], ["N", "30.5"], [1]),
        Difference(["E", "7"], None),
        Difference(None, ["W", "9"]),
    ]


def test_inputs_arrive_as_written_and_with_their_types(empty_shop):
    ports = [
        port("word", "input", "scalar", required=False),
        port("given", "input", "table", columns=[{"name": "a", "type": "decimal"}]),
        port("echo", "output", "scalar"),
        RESULT,
    ]
    steps = [
        query("copy", "result", "table given"),
        {"name": "echo", "type": "set_variable", "variable": "echo", "value": "{word}"},
    ]
    awkward = [{"a": "10.50", "b": "it's {x} %s \\ \"", "c": 1}, {"a": None, "b": "", "c": 1.5}]
    timed = {"columns": [{"name": "t", "type": "timestamp"}], "rows": [{"a": 1, "t": "2026-01-31"}]}
    cases = [
        ({"given": {"rows": awkward}}, {"result": {"rows": awkward}}, ""),
        ({"given": timed}, {"result": timed}, ""),
        ({"given": rows()}, {"result": rows(type="decimal")}, ""),
        ({"given": rows(), "word": {"value": "{a}"}}, {"echo": {"value": "{a}"}}, ""),
        ({"given": rows()}, {"echo": {"value": None}}, ""),
        ({"given": rows()}, {"echo": {"value": ""}}, "It gave NULL, and the test expects “”."),
        ({"given": {"rows": [{"a": 1, "b": 1}, {"b": "x"}]}}, {}, "values of several types"),
        ({"given": rows("x")}, {}, "Port “given”: “x” is not a decimal"),
        ({"given": rows(), "wrod": {"value": 1}}, {}, "no input “wrod”"),
        ({"given": rows()}, {"reslut": rows()}, "no output “reslut”"),
    ]
    tests = [{"inputs": inputs, "outputs": outputs} for inputs, outputs, _ in cases]
    assert_says(outcomes(empty_shop, steps, tests, ports), [words for *_, words in cases])


def test_only_the_expected_failure_passes(empty_shop):
    ports = [port("n", "input", "scalar", type="integer"), RESULT]
    cases = [
        ({"n": {"value": 0}}, "Division by  zero", ""),
        ({"n": {"value": 0}}, "division par zéro", ""),
        ({"n": {"value": 1}}, "division by zero", "The call succeeded"),
        ({}, "division by zero", "its error does not hold"),
        ({"m": {"value": 0}}, "input", "no input “m”"),
    ]
    tests = [{"inputs": inputs, "fails_with": words} for inputs, words, _ in cases]
    found = outcomes(empty_shop, [query("q", "result", "select 1 / {n} as a")], tests, ports)
    assert_says(found, [words for *_, words in cases])


def test_the_time_limit_is_no_expected_failure(empty_shop, monkeypatch):
    monkeypatch.setattr(runner, "SECONDS_EACH", 0.05)
    steps = [script("sleep", "select pg_sleep(600)")]
    assert_says(outcomes(empty_shop, steps, [{"fails_with": "e"}]), ["ended at the time limit"])


def test_a_test_sees_nothing_of_the_project_and_leaves_nothing(shop):
    load = {"name": "load", "type": "load_dimension", "dimension": "Geography"}
    shop.run(load | {"source": "regions", "levels": ["region"]})
    set_variable(shop.user, shop.project, "rate", Value.from_json(2))
    shop.save_document("a.csv", b"n\n1\n")
    before = shop.tables(), shop.select("table macroportal.versions")
    read = {"name": "read", "type": "import_file", "path": "a.csv", "target": "read"}
    outside = {"name": "erp", "type": "import_query", "connection": "erp", "query": "select 1"}
    steps = [
        outside | {"target": "ledger", "condition": "{reads} = 'query'"},
        query("table", "seen", "table public.sales", condition="{reads} = 'table'"),
        read | {"condition": "{reads} = 'document'"},
        query("members", "result", "select member as a from {geo} where depth < {rate}"),
        {"name": "export", "type": "export_file", "source": "result", "path": "out.csv"},
    ]
    ports = [
        port("reads", "input", "scalar", default=""),
        port("geo", "input", "dimension"),
        RESULT,
    ]
    members = [{"member": "Europe", "parent": "World"}, {"member": "France", "parent": "Europe"}]
    inputs = {"geo": {"value": "Places:Europe"}}
    whole = {"inputs": inputs, "variables": {"rate": 3}, "dimensions": {"Places": members}}
    cases = [
        (whole | {"outputs": {"result": rows("Europe", "France")}}, ""),
        (whole | {"variables": {}}, "rate"),
        (whole | {"inputs": {"geo": {"value": "Geography"}}}, "not see the project’s dimensions"),
        (whole | {"inputs": inputs | {"reads": {"value": "table"}}}, "not allowed"),
        (whole | {"inputs": inputs | {"reads": {"value": "document"}}}, "project’s documents"),
        (whole | {"inputs": inputs | {"reads": {"value": "query"}}}, "does not use connections"),
    ]
    assert_says(outcomes(shop, steps, [t for t, _ in cases], ports), [w for _, w in cases])
    assert (shop.tables(), shop.select("table macroportal.versions")) == before
    assert [entry.path for entry in shop.documents.listing()] == ["a.csv"]
    assert [group.name for group in shop.documents.held_groups()] == [SAVING]
    assert shop.schemas() == []


WIDE = {"rows": [dict.fromkeys("abcdefghijk", 1)] * 1000}


@pytest.mark.parametrize(
    ("tests", "words"),
    [
        ([{"inputs": {"sales": rows(*range(1001))}}], "at most 1000"),
        ([{"inputs": {"sales": WIDE}}], "at most 10000 cells"),
        ([{"inputs": {"sales": rows("x" * 500_001)}}], "500000 characters"),
        ([{"inputs": {"sales": rows("1,5", type="decimal")}}], "not a decimal"),
        ([{"inputs": {"sales": {}}}], "either a value or rows"),
        ([{"outputs": {"result": rows()}, "fails_with": "x"}], "either the outputs"),
        ([{"dimensions": {"G": [{"member": "a", "parent": "a"}]}}], "cycle"),
        ([{}, {}], "used twice"),
    ],
)
def test_a_bad_test_is_refused(tests, words):
    with pytest.raises(Invalid, match=words):
        read_document(total_macro() | {"tests": [{"name": "t", **test} for test in tests]})
