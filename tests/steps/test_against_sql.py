"""Each table step gives what plain SQL gives, in a macro and outside, on full and empty tables."""

import pytest

from tests.fixtures import query
from tests.steps.builders import step, where, wrapped

REGION, AMOUNT, DAY, HEAD = "Région d'achat", 'Net "HT" %s', "sold on", "Chef; équipe"
R, A, D, H = '"Région d\'achat"', '"Net ""HT"" %s"', '"sold on"', '"Chef; équipe"'
TABLES = f"""
    create table facts ({R} text, {A} numeric(8, 2), units integer, {D} date);
    create table heads ({R} varchar(9), {H} text, units bigint)"""
ROWS = """
    insert into facts values
        ('N', 10.50, 1, '2026-01-31'), ('N', 10.50, 1, '2026-01-31'), ('N', null, 2, '2026-02-01'),
        ('S', -4.25, 3, '2026-01-01'), (null, 7, null, null), (null, 1, 7, '2026-04-02'),
        ('l''Île', 3, 0, '2025-01-15'), ('', 2, 2, '2026-01-02');
    insert into heads values ('N', 'a', 1), ('N', 'b', 2), ('W', 'c', null), (null, 'd', 4),
        ('S', null, 5)"""
KEYS = [{"left": REGION, "right": REGION}]
PAIRS = f"f.{A}, f.units, f.{D}, h.{H}, h.units as units_right from facts f"
TOTAL = {"name": "Σ", "column": AMOUNT}


def extract(**fields):
    return step("extract", source="facts", target="out", **fields)


def rows(*tests, sql, **fields):
    return extract(where=list(tests), **fields), f"select * from facts where {sql}"


def computed(sql, **formula):
    return extract(computed=[{"name": "x", **formula}]), f"select *, {sql} as x from facts"


def join(kind, **fields):
    return step("join", left="facts", right="heads", kind=kind, target="out", **fields)


CASES = {
    "renamed": (
        extract(columns=[{"source": AMOUNT, "target": "é 1"}, REGION], distinct=True),
        f'select distinct {A} as "é 1", {R} from facts',
    ),
    "top": (
        extract(columns=["units"], sort=[{"column": AMOUNT, "order": "descending"}], limit=3),
        f"select units from facts order by {A} desc nulls last limit 3",
    ),
    "equals": rows(where(REGION, "equals", "l'Île"), sql=f"{R} = 'l''Île'"),
    "equals null": rows(
        where(REGION, "equals", {"type": "string", "value": None}), sql=f"{R} is null"
    ),
    "not equals": rows(where(REGION, "not_equals", "N"), sql=f"{R} is distinct from 'N'"),
    "range": rows(
        where("units", "greater_than", "1.5"),
        where(DAY, "at_most", "2026-02-01"),
        filter=f"facts.{A} < 0 or {A} is null -- a remark",
        sql=f"units > 1.5 and {D} <= '2026-02-01' and ({A} < 0 or {A} is null)",
    ),
    "any": rows(
        where(REGION, "contains", "'î"),
        where(AMOUNT, "less_than", 0),
        where(REGION, "is_blank"),
        where(REGION, "starts_with", "%"),
        match="any",
        sql=f"{R} in ('l''Île', '') or {A} < 0 or {R} is null",
    ),
    "not one of": rows(
        where("units", "not_one_of", values=[1, "2"]), sql="units is null or units not in (1, 2)"
    ),
    "month": rows(where(DAY, "in_month", "2026-01-20"), sql=f"to_char({D}, 'YYYYMM') = '202601'"),
    "subtract": computed(
        f"coalesce(units, 0) - coalesce({A}, 0)", column="units", operation="subtract", other=AMOUNT
    ),
    "divide": computed("units / 2.0", column="units", operation="divide", value=2),
    "divide by zero": computed(
        f"{A} / nullif(units, 0)", column=AMOUNT, operation="divide", other="units"
    ),
    "round": computed(f"round({A}, 1)", column=AMOUNT, operation="round", value=1),
    "if blank": computed(
        f"coalesce(nullif({R}, ''), '?')", column=REGION, operation="if_blank", value="?"
    ),
    "grouped": (
        extract(
            computed=[
                {"name": DAY, "column": DAY, "operation": "month"},
                {"name": "twice", "expression": f"{A} * 2"},
            ],
            group_by=[REGION, DAY],
            aggregates=[
                {"name": "Σ", "column": "twice"},
                {"name": "n", "function": "count"},
                {"name": "kinds", "function": "count_distinct", "column": AMOUNT},
                {"name": "mean", "function": "average", "expression": "units + 1"},
            ],
        ),
        f"""select {R}, date_trunc('month', {D})::date as {D}, sum({A} * 2) as "Σ", count(*) as n,
        count(distinct {A}) as kinds, avg(units + 1) as mean from facts group by 1, 2""",
    ),
    "grand total": (extract(aggregates=[TOTAL]), f'select sum({A}) as "Σ" from facts'),
    "inner": (join("inner", keys=KEYS), f"select f.{R}, {PAIRS} join heads h using ({R})"),
    "left": (join("left", keys=KEYS), f"select f.{R}, {PAIRS} left join heads h using ({R})"),
    "full": (join("full", keys=KEYS), f"select {R}, {PAIRS} full join heads h using ({R})"),
    "full, blanks match": (
        join("full", keys=KEYS, null_keys_match=True),
        f"""select coalesce(f.{R}, h.{R}) as {R}, {PAIRS}
        full join heads h on coalesce(f.{R}, '∅') = coalesce(h.{R}, '∅')""",
    ),
    "anti": (
        join("anti", keys=KEYS),
        f"select * from facts f where not exists (select from heads h where h.{R} = f.{R})",
    ),
    "cross": (
        join("cross", left_columns=["units"], right_columns=[HEAD, "units"], suffix=" 2"),
        f'select f.units, {H}, h.units as "units 2" from facts f, heads h',
    ),
    "two keys": (
        join(
            "inner",
            keys=[*KEYS, {"left": "units", "right": "units"}],
            expression=f"r.{H} <> 'b'",
        ),
        f"""select f.*, {H} from facts f join heads using ({R}, units) where {H} <> 'b'""",
    ),
    "union": (
        step("union", sources=["facts", "heads"], source_column="from", target="out"),
        f"""select *, 'facts' as "from", null as {H} from facts
        union all select {R}, null, units, null, 'heads', {H} from heads""",
    ),
    "distinct union": (
        step("union", sources=["facts", "facts"], distinct=True, target="out"),
        "select distinct * from facts",
    ),
    "unpivot": (
        step("unpivot", source="facts", columns=[AMOUNT, "units"], target="out"),
        f"""select {R}, {D}, 'units' as name, units as value from facts
        union all select {R}, {D}, '{AMOUNT}', {A} from facts""",
    ),
    "unpivot as text": (
        step("unpivot", source="heads", keep=[REGION], as_text=True, skip_null=True, target="out"),
        f"""select {R}, 'units' as name, units::text as value from heads where units is not null
        union all select {R}, '{HEAD}', {H} from heads where {H} is not null""",
    ),
    "append": (
        step("append", source="heads", target="facts"),
        f"select *, null as {H} from facts union all select {R}, null, units, null, {H} from heads",
    ),
    "append to nothing": (step("append", source="facts", target="out"), "table facts"),
    "update": (
        step(
            "update_rows",
            table="facts",
            assignments=[
                {"name": AMOUNT, "column": AMOUNT, "operation": "multiply", "value": "1.001"},
                {"name": "units", "column": AMOUNT},
                {"name": DAY, "value": "2027-01-01"},
                {"name": REGION, "blank": True},
            ],
            where=[where("units", "at_least", 1)],
        ),
        f"""select null as {R}, {A} * 1.001 as {A}, {A} as units, date '2027-01-01' as {D}
        from facts where units >= 1 union all select * from facts where (units >= 1) is not true""",
    ),
    "delete": (
        step("delete_rows", table="facts", where=[where(AMOUNT, "at_least", 7)]),
        f"select * from facts where {A} < 7 or {A} is null",
    ),
}
UPSERT = [
    extract(group_by=[REGION], aggregates=[{"name": "units", "column": AMOUNT}]),
    step("delete_rows", table="heads", where=[where(HEAD, "equals", "b")]),
    step("append", source="out", target="heads", keys=[REGION]),
]
UPSERTED = f"""
    with new as (select {R}, sum({A}) as units, true as given from facts group by 1)
    select coalesce(h.{R}, new.{R}) as {R}, {H}, case when given then new.units else h.units end
        as units
    from (select * from heads where {H} is distinct from 'b') h
    full join new on coalesce(h.{R}, '∅') = coalesce(new.{R}, '∅')"""
PIVOT = step(
    "pivot",
    source="facts",
    group_by=[DAY],
    names_from=REGION,
    values_from=AMOUNT,
    function="sum",
    target="out",
)
PIVOTED = f"""
    select {D}, {{}},
        sum({A}) filter (where coalesce({R}, '') = '') as "(blank)"
    from facts group by 1"""


@pytest.mark.parametrize("in_macro", [False, True], ids=["outside", "in a macro"])
@pytest.mark.parametrize("filled", [True, False], ids=["rows", "empty"])
def test_table_steps_agree_with_plain_sql(empty_shop, filled, in_macro):
    """One run does all the cases, each on fresh copies of the tables."""
    shop = empty_shop
    cases = {name: ([one], sql) for name, (one, sql) in CASES.items()}
    cases["upsert"] = UPSERT, UPSERTED
    shop.sql(f"{TABLES}; {ROWS}" if filled else TABLES)
    sums = ", ".join(
        f'sum({A}) filter (where {R} = $${name}$$) as "{name}"' for name in ("l'Île", "N", "S")
    )
    cases["pivot"] = [PIVOT], PIVOTED.format(sums) if filled else f"select {D} from facts"
    shop.sql("create table facts_0 as table facts; create table heads_0 as table heads")
    steps = []
    for number, (name, (own, sql)) in enumerate(cases.items()):
        shop.sql(f"create table expected_{number} as {sql}")
        changed = own[-1].get("target") or own[-1]["table"]
        again = (
            [step("drop_table", table=changed)]
            if changed == "out"
            else [step("drop_table", table="out", missing_ok=True)]
            + [query("", table, f"table {table}_0") for table in ("facts", "heads")]
        )
        part = [*own, query("", f"found_{number}", f"table {changed}"), *again]
        steps += [one | {"name": f"{name} {place}"} for place, one in enumerate(part)]
    if in_macro:
        inputs = ["facts", "heads", "facts_0", "heads_0"]
        steps = [wrapped(shop, steps, inputs, [f"found_{n}" for n in range(len(cases))])]

    shop.run(*steps)

    assert "out" not in shop.tables()
    for number, name in enumerate(cases):
        found, expected = f"found_{number}", f"expected_{number}"
        assert list(shop.columns(found)) == list(shop.columns(expected)), name
        differing = f"(table {found} except all table {expected}) union all "
        differing += f"(table {expected} except all table {found})"
        assert shop.select(differing) == [], name
