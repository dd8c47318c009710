"""Every test, operation and function on every type of column: a result, or a plain refusal."""

from decimal import Decimal

import pytest

from macroportal.messages import Problem
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.tables.workspace import Workspace
from tests.fixtures import query
from tests.steps.builders import step, where, wrapped
from tests.steps.reports import warnings_of
from workflows.definition.context import StepContext
from workflows.definition.scopes import Scope
from workflows.definition.step import Step
from workflows.steps.parts.aggregates import Function
from workflows.steps.parts.conditions import Operator
from workflows.steps.parts.operations import BINARY, Operation
from workflows.steps.window import WindowFunction

IMPORTED = {
    "text": "'é'::text",
    "empty": "null::text",
    "bigint": "5::bigint",
    "numeric": "2.50",
    "boolean": "true",
    "date": "date '2026-01-31'",
    "timestamp": "timestamp '2026-01-31 12:00'",
    "json": "'{}'::json",
}
FROM_SQL = {
    "spaces": "' '::text",
    "varchar": "'ab'::varchar(2)",
    "char": "'a'::char(3)",
    "smallint": "32000::smallint",
    "integer": "2000000000",
    "real": "0.1::real",
    "infinite": "'infinity'::float8",
    "timestamptz": "timestamptz '2026-01-31 12:00'",
    "time": "time '12:00'",
    "interval": "interval '1 day'",
    "money": "1::money",
    "uuid": "gen_random_uuid()",
    "bytea": "'a'::bytea",
    "jsonb": "'{}'::jsonb",
    "array": "array[1, 2]",
    "json array": "array['{}'::json]",
    "range": "int4range(1, 3)",
    "point": "point(1, 2)",
}
VALUES = ["x", 3, 2.5, True, "2026-01-31", "2026-02-30", "2026-01-31 25:00", 10**18, None]


def extract(**fields):
    return step("extract", source="t", target="out", **fields)


def uses(column, others, values):
    """Every way in which a step can use a column."""
    values = [{"type": "string", "value": None} if v is None else v for v in values]
    for operator in Operator:
        if "blank" in operator:
            yield extract(where=[where(column, operator)])
        elif "one_of" in operator:
            yield from (extract(where=[where(column, operator, values=[v])]) for v in values)
        else:
            yield from (extract(where=[where(column, operator, v)]) for v in values)
    seconds = [*({"value": v} for v in values), *({"other": other} for other in others)]
    for operation in Operation:
        alone = [{"length": 3} if operation in ("part", "pad") else {}]
        for second in seconds if operation in (*BINARY, "round") else alone:
            if not (operation == "round" and "other" in second):
                formula = {"name": "x", "column": column, "operation": operation, **second}
                yield extract(computed=[formula])
    for second in seconds:
        otherwise = {"otherwise": second.get("value"), "otherwise_column": second.get("other")}
        formula = {"name": "x", "column": column, "when": [where("n", "equals", 1)], **otherwise}
        yield extract(computed=[formula])
    window = step("window", source="t", sort=[{"column": "n"}], top=1, target="out")
    for function in set(WindowFunction) - {"rank", "row_number"}:
        yield window | {"computed": [{"name": "x", "function": function, "column": column}]}
    by_month = [{"name": "x", "function": "next", "column": "n", "period": "month"}]
    yield window | {"sort": [{"column": column}], "computed": by_month}
    yield window | {"group_by": [column]}
    allocate = step("allocate", source="t", amount="n", drivers="t", weight="n", target="out")
    yield from (allocate | {"amount": column}, allocate | {"weight": column})
    compare = step("compare", left="t", right="t", tolerance=1, target="out")
    yield from (compare | {"columns": [column], "keys": keys} for keys in ([], ["n"]))
    yield compare | {"keys": [column]}
    pivot = step("pivot", source="t", names_from="n", values_from=column, target="out")
    for function in Function:
        total = {"name": "x", "function": function, "column": column}
        yield extract(aggregates=[total], sort=[{"column": "x"}])
        yield pivot | {"function": function}
    yield from (pivot, pivot | {"names_from": column}, pivot | {"group_by": [column]})
    yield extract(group_by=[column], sort=[{"column": column, "order": "descending"}])
    yield extract(columns=[column], distinct=True)
    yield step("check", source="t", duplicates_of=[column])
    yield step("set_variable", variable="x", source="t", column=column)
    yield step("append", source="t", target="t", keys=[column])
    for value in values:
        yield step("update_rows", table="t", assignments=[{"name": column, "value": value}])
    for other in others:
        keys = [{"left": column, "right": other}]
        yield step("join", left="t", right="t", kind="full", keys=keys, target="out")
        yield step("join", left="t", right="t", as_of=keys[0], target="out")
        yield step("update_rows", table="t", assignments=[{"name": column, "column": other}])
        yield step("append", source="t", target="t", columns=[{"source": other, "target": column}])
        yield step("unpivot", source="t", columns=list({column: 0, other: 0}), target="out")


def raw_errors(shop, steps):
    class Undo(Exception):
        pass

    found = []
    with sessions.writing(shop.project.database) as session:
        for one in steps:
            context = StepContext(Workspace.of_project(session), Scope({}), None, None)
            try:
                with session.transaction():
                    Step.of_type(one).run(context)
                    raise Undo
            except (Problem, Undo) as problem:
                if "SQL" in str(problem).replace("a cast in SQL", ""):
                    found.append((one, str(problem)))
    return found


def make(shop, columns):
    cells = ", ".join(f'{cell} as "{name}"' for name, cell in columns.items())
    shop.sql(f"create table t as select 1 as n, {cells}; insert into t (n) values (2)")


@pytest.mark.slow
def test_no_step_shows_a_raw_error_for_the_types_that_files_give(empty_shop):
    make(empty_shop, IMPORTED)
    steps = [one for name in IMPORTED for one in uses(name, ["date"], ["2026-02-30"])]
    assert raw_errors(empty_shop, steps) == []


@pytest.mark.slow
def test_no_step_shows_a_raw_error_for_any_type(empty_shop):
    columns = IMPORTED | FROM_SQL
    make(empty_shop, columns)
    for name in columns:
        assert raw_errors(empty_shop, uses(name, columns, VALUES)) == []


def test_a_header_alone_gives_no_rows_for_a_month(shop):
    shop.save_document("a.csv", b"day,amount\n")
    shop.run(
        step("import_file", path="a.csv", target="t"),
        extract(
            where=[where("day", "in_month", "2026-01-01"), where("amount", "at_least", 5)],
            computed=[{"name": "year", "column": "day", "operation": "year"}],
        ),
    )
    assert (shop.rows("out"), shop.columns("out")["year"]) == ([], "integer")


def test_unusual_types_give_their_right_value(shop):
    make(shop, IMPORTED | FROM_SQL)
    computed = [
        {"name": "square", "column": "integer", "operation": "multiply", "other": "integer"},
        {"name": "credit", "column": "empty", "operation": "if_blank", "value": 0},
        {"name": "net", "column": "spaces", "operation": "subtract", "other": "credit"},
    ]
    totals = [
        *({"name": one["name"], "column": one["name"]} for one in computed),
        {"name": "flag", "function": "maximum", "column": "boolean"},
    ]
    shop.run(extract(computed=computed, aggregates=totals))
    assert shop.rows("out") == [(4 * 10**18, 0, 0, True)]
    shop.run(step("pivot", source="t", names_from="n", values_from="array", target="out"))
    assert shop.rows("out") == [([1, 2], None)]
    said = shop.fail(extract(where=[where("text", "in_month", "2026-01-01")]))
    assert "“text” holds" in said
    assert "not dates" in said


def test_what_depends_on_the_rows_or_on_a_script_is_refused_in_plain_words(shop):
    shop.sql(
        """create table wide as select n, md5(n::text) as text from generate_series(1, 500) n;
        create table ruled (region text primary key, amount integer not null);
        create table filled (region text, amount integer generated always as (1) stored);
        create view summed as select region, sum(amount) as amount from sales group by 1;
        create materialized view frozen as table sales"""
    )
    halves = [{"name": "amount", "value": 0.5}]
    huge = [{"name": "x", "column": "amount", "operation": "multiply", "value": 10**18}]
    full = {"left": "sales", "right": "sales", "kind": "full", "expression": "l.amount < r.amount"}
    for one, said in [
        (step("pivot", source="wide", names_from="n", values_from="text", target="t"), "too wide"),
        (step("append", source="sales", target="ruled"), "“ruled_pkey”"),
        (step("append", source="regions", target="ruled"), "“amount” of “ruled” may not be blank"),
        (step("append", source="sales", target="filled"), "by itself"),
        (step("delete_rows", table="summed", all_rows=True), "is a view"),
        (step("update_rows", table="frozen", assignments=halves), "is a view"),
        (step("update_rows", table="sales", assignments=halves), "a view depends on it"),
        (step("extract", source="sales", computed=huge, target="t"), "too large"),
        (step("join", **full, target="t"), "needs a key"),
        (step("set_variable", variable="x", source="sales", column="amount"), "Several rows"),
    ]:
        assert said in shop.fail(one)


@pytest.mark.parametrize("in_macro", [False, True], ids=["outside", "in a macro"])
def test_division_keeps_its_fraction_except_in_sql_steps(shop, in_macro):
    shop.sql("create table t as select 1200 as actual, 1000 as budget, interval '1 day' as span")
    computed = {
        "variance": "(actual - budget) / budget * 100",
        "odd": "-7 % 4/-2 /* a/b */ + length('1/2') + (|/ 4) + (7 operator(pg_catalog./) 2)",
        "half": "extract(hour from span / 2)",
    }
    over = "actual / budget > 1"
    steps = [
        extract(
            filter=over,
            computed=[{"name": name, "expression": text} for name, text in computed.items()],
            group_by=list(computed),
            aggregates=[{"name": "ratio", "expression": "actual/budget"}],
        ),
        step("join", left="t", right="t", kind="inner", target="t", right_columns=["span"])
        | {"expression": "l.actual / r.budget > 1"},
        query("sql", "plain", "select actual / budget from t"),
        step("update_rows", table="t", filter=over)
        | {"assignments": [{"name": "actual", "expression": "actual / 7 * 7 + 1 / 2"}]},
        step("delete_rows", table="t", filter="budget / 3 = 333"),
        query("keep", "kept", "select round(actual, 2) from t"),
    ]
    shop.run(*([wrapped(shop, steps, ["t"], ["out", "plain", "kept"])] if in_macro else steps))
    assert shop.rows("out") == [(20, 9.5, 12, Decimal("1.2"))]
    assert (shop.rows("plain"), shop.rows("kept")) == ([(1,)], [(Decimal("1200.5"),)])


@pytest.mark.parametrize("collation", ["default", "C"])
def test_steps_treat_text_alike_under_any_locale(shop, collation):
    names = ["de Vries", "Électricité", "Martin", "SOCIÉTÉ", "zèbre"]
    shop.sql(f'create table t as select unnest(array{names[::-1]}) collate "{collation}" as name')
    by_name = {"sort": [{"column": "name"}]}
    extremes = [{"name": f, "function": f, "column": "name"} for f in ("minimum", "maximum")]
    capitals = [{"name": "name", "column": "name", "operation": "upper"}]
    for fields, expected in [
        ({"distinct": True, **by_name}, names),
        ({"where": [where("name", "contains", "société")]}, ["SOCIÉTÉ"]),
        ({"where": [where("name", "starts_with", "él")]}, ["Électricité"]),
        ({"where": [where("name", "less_than", "M")], **by_name}, names[:2]),
        ({"computed": capitals, **by_name}, [name.upper() for name in names]),
        ({"aggregates": extremes}, ["de Vries", "zèbre"]),
    ]:
        assert not warnings_of(shop.run(extract(**fields)))
        assert [cell for row in shop.select("table out") for cell in row] == expected
    shop.run(step("pivot", source="t", names_from="name", function="count", target="out"))
    assert list(shop.columns("out")) == names
