"""Table steps on 2.4 M rows, each beside the quickest plain query that we know for its result.

The plain queries check nothing. Each result is compared with theirs.
"""

from statistics import median

import psutil

from tests.benchmarks.bench import cost, report

TABLES = """
    create table facts as select n as id, 'E' || n % 200 as entity, n / 200 % 1000 as account,
        (date '2026-01-01' + make_interval(months => n / 200000))::date as month,
        'C' || n % 20 as currency, n / 200 % 500 as product,
        (n::bigint * 7919 % 1000003 / 100.0)::numeric(12, 2) as amount
    from generate_series(0, 2399999) n;
    create table restated as select id, amount + (id % 1000 = 0)::integer as amount
    from facts where id % 5000 <> 0 order by amount;
    create table texts as select id, amount::text, (month + id % 28)::text as day from facts;
    create table rates as select 'C' || n % 20 as currency,
        date '2025-12-15' + n / 20 * 14 as since, 1 + n / 1000.0 as rate
    from generate_series(0, 599) n;
    create table products as select n as product, 'F' || n % 25 as family
    from generate_series(0, 499) n;
    create table changes as select id * 13 as id, amount + 1 as amount from facts where id < 200000;
    create table zones as select 'Z' || n % 10 as zone, 'E' || n as entity
    from generate_series(0, 199) n;
    create table costs as select id, entity, amount from facts where id < 240000;
    create table headcount as select 'E' || n % 200 as entity, n / 200 as department,
        1 + n * 31 % 17 as people from generate_series(0, 1999) n
"""
BY_MONTH = {"source": "facts", "group_by": ["entity", "account"], "sort": [{"column": "month"}]}
MONTHLY = "window w as (partition by entity, account order by month)"
SMALL = {"column": "amount", "operator": "less_than", "value": 1000}
MONTHS = [f"2026-{month:02}-01" for month in range(1, 13)]


def window(function, **more):
    computed = [{"name": "x", "function": function, "column": "amount", **more}]
    return {"type": "window", **BY_MONTH, "computed": computed}


def pivot(names_from, **more):
    cells = {"group_by": ["entity"], "values_from": "amount", "function": "sum"}
    return {"type": "pivot", "source": "facts", "names_from": names_from, **cells, **more}


def sums(column, values):
    return ", ".join(f"sum(amount) filter (where {column} = '{v}') as \"{v}\"" for v in values)


def extract(source, **formulas):
    computed = [{"name": name, **formula} for name, formula in formulas.items()]
    return {"type": "extract", "source": source, "computed": computed}


# A step, its plain query, and how many times as long it may take.
WORK = {
    "Join": (
        {"type": "join", "left": "facts", "right": "products"}
        | {"keys": [{"left": "product", "right": "product"}]},
        "select f.*, family from facts f left join products using (product)",
        1.5,
    ),
    "Extract, with totals": (
        {"type": "extract", "source": "facts", "group_by": ["entity", "month"]}
        | {"aggregates": [{"name": "total", "column": "amount"}]},
        "select entity, month, sum(amount) from facts group by 1, 2",
        1.5,
    ),
    "Union": (
        {"type": "union", "sources": ["restated", "restated"]},
        "table restated union all table restated",
        1.5,
    ),
    "Unpivot": (
        {"type": "unpivot", "source": "facts", "keep": ["id"], "columns": ["account", "product"]},
        "select id, name, value from facts, "
        "lateral (values ('account', account), ('product', product)) v (name, value)",
        1.5,
    ),
    "Window: running sum": (
        window("running_sum"),
        f"select *, sum(amount) over w as x from facts {MONTHLY}",
        1.5,
    ),
    "Window: last month": (
        window("previous", period="month"),
        "select *, case when lag(month) over w = month - interval '1 month' "
        f"then lag(amount) over w end as x from facts {MONTHLY}",
        1.5,
    ),
    "Window: fill down": (
        window("fill_down"),
        "select id, entity, account, month, currency, product, amount, first_value(amount) over "
        "(partition by entity, account, run order by month) as x "
        f"from (select *, count(amount) over w as run from facts {MONTHLY}) f",
        1.5,
    ),
    "Window: top 5": (
        {"type": "window", "source": "facts", "group_by": ["entity"], "top": 5}
        | {"sort": [{"column": "amount", "order": "descending"}]},
        "select id, entity, account, month, currency, product, amount from (select *, row_number() "
        "over (partition by entity order by amount desc, id) n from facts) f where n <= 5",
        1.5,
    ),
    "Join on a date": (
        {"type": "join", "left": "facts", "right": "rates"}
        | {"keys": [{"left": "currency", "right": "currency"}]}
        | {"as_of": {"left": "month", "right": "since"}},
        "select f.*, since, rate from facts f left join lateral (select * from rates r where "
        "r.currency = f.currency and since <= month order by since desc limit 1) r on true",
        1.5,
    ),
    "Allocate, into 2.4 M parts": (
        {"type": "allocate", "source": "costs", "amount": "amount", "drivers": "headcount"}
        | {"weight": "people", "keys": [{"left": "entity", "right": "entity"}]},
        """select id, entity, amount, department, people, share, (div(cents, total) + (row_number()
            over (partition by id order by cents % total desc, department) * total
            <= sum(cents % total) over (partition by id))::integer) * 0.01 as allocated
        from (select *, amount * 100 * people as cents from costs join (select *, people::numeric
            / sum(people) over w as share, sum(people) over w as total
            from headcount window w as (partition by entity)) h using (entity)) parts""",
        1.5,
    ),
    "Roll up": (
        {"type": "roll_up", "source": "facts", "dimension": "Group", "member": "entity"}
        | {"aggregates": [{"name": "total", "column": "amount"}]},
        """select coalesce(entity, zone) as member, case when entity is not null then zone end,
            (entity is not null)::integer as depth, sum(total)
        from (select entity, sum(amount) as total from facts group by 1) own
        join zones using (entity) group by zone, rollup (entity)""",
        1.5,
    ),
    "Compare": (
        {"type": "compare", "left": "facts", "right": "restated", "keys": ["id"]}
        | {"columns": ["amount"], "tolerance": 0.005},
        """select id, case when b.id is null then 'only_left' when a.id is null then 'only_right'
            else 'different' end, a.amount as a, b.amount as b,
            coalesce(b.amount, 0) - coalesce(a.amount, 0) as difference
        from facts a full join restated b using (id)
        where a.id is null or b.id is null or abs(a.amount - b.amount) > 0.005""",
        1.5,
    ),
    "Formulas: if, pad, month end": (
        extract(
            "facts",
            signed={"when": [{"column": "currency", "value": "C1"}], "otherwise_column": "amount"}
            | {"column": "amount", "operation": "negate"},
            code={"column": "account", "operation": "pad", "length": 6},
            closed={"column": "month", "operation": "month_end"},
        ),
        "select *, case when currency = 'C1' then -amount else amount end as signed, "
        "lpad(account::text, 6, '0') as code, "
        "(date_trunc('month', month::timestamp) + interval '1 month -1 day')::date from facts",
        1.5,
    ),
    "Formulas: text to number and date": (
        extract(
            "texts",
            amount={"column": "amount", "operation": "as_number"},
            day={"column": "day", "operation": "as_date"},
        ),
        "select id, amount::numeric, day::date from texts",
        1.5,
    ),
    "Pivot into 12 columns": (
        pivot("month"),
        f"select entity, {sums('month', MONTHS)} from facts group by 1",
        2,
    ),
    "Pivot into 12 columns, with totals": (
        pivot("month", total_row="Total", total_column="Total"),
        f"select coalesce(entity, 'Total'), {sums('month', MONTHS)}, sum(amount) "
        "from facts group by rollup (entity)",
        2,
    ),
    "Pivot into 500 columns": (
        pivot("product"),
        "select entity, "
        + ", ".join(f"sums[{place + 1}] as c{place}" for place in range(500))
        + " from (select entity, array_agg(sum order by product) as sums from "
        "(select entity, product, sum(amount) from facts group by 1, 2) cells group by 1) r",
        2,
    ),
}
# The same for steps that change a copy of `restated` in place.
CHANGES = {
    "Upsert of 200,000 rows": (
        {"type": "append", "source": "changes", "keys": ["id"], "target": "ours"},
        "merge into theirs t using changes c on t.id = c.id when matched then update "
        "set amount = c.amount when not matched then insert values (id, amount)",
        1.5,
    ),
    "Update rows": (
        {"type": "update_rows", "table": "ours", "where": [SMALL]}
        | {"assignments": [{"name": "amount", "column": "amount", "operation": "negate"}]},
        "update theirs set amount = -amount where amount < 1000",
        1.5,
    ),
    "Delete rows": (
        {"type": "delete_rows", "table": "ours", "where": [SMALL]},
        "delete from theirs where amount < 1000",
        1.5,
    ),
}


def measure(new_bench, rounds):
    with new_bench() as bench:
        bench.sql(TABLES)
        levels = {"source": "zones", "levels": ["zone", "entity"], "dimension": "Group"}
        bench.run({"name": "load", "type": "load_dimension", **levels})
        bench.execute("create index on rates (currency, since)")
        bench.settle()
        for name, (step, plain, limit) in WORK.items():
            made = f"drop table if exists theirs; create table theirs as {plain}"
            _compare(bench, name, step | {"target": "ours"}, made, limit, rounds)
        for name, change in CHANGES.items():
            _compare(bench, name, *change, rounds, prepare=_copy_restated)


def _copy_restated(bench):
    copy = "drop table if exists {0}; create table {0} as table restated"
    bench.sql(copy.format("ours"))
    bench.execute(copy.format("theirs"))
    bench.execute("vacuum analyze ours, theirs")


def _compare(bench, name, step, plain, limit, rounds, prepare=lambda bench: None):
    bench.put({"name": "main", "steps": [{"name": "step", **step}]})
    actions = (lambda: bench.execute(plain), lambda: bench.timed_run("main"))
    with bench.connect() as connection:
        server = psutil.Process(connection.info.backend_pid).parent()
    figures = []
    for _ in range(rounds):
        prepare(bench)
        figures.append([figure for action in actions for figure in cost(server, action)])
    theirs, their_work, mine, my_work = map(median, zip(*figures, strict=True))
    summary = "select count(*), sum(hash_record_extended(t, 0)) from {} t"
    assert bench.execute(summary.format("ours")) == bench.execute(summary.format("theirs")), name
    figure = (
        f"{mine:.1f} s; plain query {theirs:.1f} s; {mine / theirs:.1f} times that, and "
        f"{my_work / their_work:.1f} times its {their_work:.1f} s of processor time"
    )
    report(name, figure, f"{limit} times", mine / theirs <= limit)
