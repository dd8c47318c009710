"""The regional close, and its variations: as a macro, and as the script an engineer would write."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import SimpleQueue

import psycopg
from psycopg import sql

from tests.benchmarks.bench import timed
from tests.fixtures import port, query, script

AT_ONCE = 4
COLUMNS = ["order_id", "product_id", "qty", "price"]
STEPS = [
    query(
        "lines",
        "lines",
        "select s.order_id, p.category, s.qty * s.price as revenue, "
        "s.qty * (s.price - p.unit_cost) as margin from sales s join products p using (product_id)",
    ),
    query(
        "categories",
        "categories",
        "select category, count(*) as orders, sum(revenue) as revenue, sum(margin) as margin "
        "from lines group by category",
    ),
    query(
        "rank",
        "result",
        "select category, orders, revenue, margin, rank() over (order by margin desc) as place "
        "from categories",
    ),
]

# The same macro as an analyst clicks it together.
NO_SQL = [
    {
        "name": "lines",
        "type": "join",
        "left": "sales",
        "right": "products",
        "kind": "inner",
        "keys": [{"left": "product_id", "right": "product_id"}],
        "target": "lines",
    },
    {
        "name": "categories",
        "type": "extract",
        "source": "lines",
        "computed": [
            {"name": "sold", "operation": "multiply", "column": "qty", "other": "price"},
            {"name": "gain", "operation": "subtract", "column": "price", "other": "unit_cost"},
            {"name": "earned", "operation": "multiply", "column": "qty", "other": "gain"},
        ],
        "group_by": ["category"],
        "aggregates": [
            {"name": "orders", "function": "count"},
            {"name": "revenue", "function": "sum", "column": "sold"},
            {"name": "margin", "function": "sum", "column": "earned"},
        ],
        "target": "categories",
    },
    {
        "name": "rank",
        "type": "window",
        "source": "categories",
        "sort": [{"column": "margin", "order": "descending"}],
        "computed": [{"name": "place", "function": "rank"}],
        "target": "result",
    },
]


@dataclass(frozen=True)
class Shape:
    rows: int
    regions: int
    months: int
    # Of a number u, even from 0 to 1: which region a sale is in.
    region_of: str = "u"
    extra_columns: int = 0
    driver: str = "select distinct region, month from sales"
    # The driver columns that tell the calls apart.
    keys: tuple = ("region", "month")
    filter: str = "region = {region} and month = {month}"
    # The same filter for the script, where it differs.
    plain_filter: str | None = None
    columns: list = field(default_factory=lambda: COLUMNS)
    steps: list = field(default_factory=lambda: STEPS)
    stacked: bool = False
    nested: bool = False
    dimension: bool = False

    @property
    def destination(self):
        return "out" if self.stacked else "out_" + "_".join(f"{{{key}}}" for key in self.keys)


def without_sql(steps):
    """Each of the close's steps, by its name, as the step that an analyst would choose."""
    clicked = {step["name"]: step for step in NO_SQL}
    found = []
    for step in steps:
        source = re.search(r"from (\w+)", step.get("query", ""))
        if step["name"] == "rebate":
            rebate = {"name": "price", "column": "price", "operation": "multiply", "value": 0.9}
            many = {"column": "qty", "operator": "greater_than", "value": 5}
            own = {
                "type": "update_rows",
                "table": "sales",
                "where": [many],
                "assignments": [rebate],
            }
        elif step["name"].startswith("pass"):
            # On the first pass it works out the two amounts, and on each it adds to the revenue.
            more = {"name": "sold", "operation": "add", "column": "sold", "value": 1}
            first = clicked["categories"]["computed"] if step["name"] == "pass 0" else []
            columns = ["order_id", "category", "sold", "earned"]
            own = {"type": "extract", "computed": [*first, more], "columns": columns}
            own["target"] = step["target"]
        else:
            own = clicked[step["name"]]
        if step["name"] == "categories" and source[1] != "lines":
            own = own | {"computed": []}
        reads = {"source": source[1]} if own["type"] == "extract" else {}
        found.append({**own, **reads, "name": step["name"]})
    return found


def load(bench, shape):
    extra = "".join(f", (random() * 1000)::int as c{n}" for n in range(shape.extra_columns))
    bench.sql(
        f"""select setseed(0.42);
        create table products as select id as product_id, 'category ' || id % 25 as category,
            round((1 + random() * 40)::numeric, 2) as unit_cost from generate_series(1, 1000) id;
        create table sales as select id::bigint as order_id,
            'R' || lpad(floor(({shape.region_of}) * {shape.regions})::text, 4, '0') as region,
            (date '2026-01-01' + floor(random() * {shape.months}) * interval '1 month')::date
                as month,
            1 + floor(random() * 1000)::int as product_id, 1 + floor(random() * 9)::int as qty,
            round((5 + random() * 95)::numeric, 2) as price {extra}
        from (select id, random() as u from generate_series(1, {shape.rows}) id) numbers;
        create table driver as {shape.driver} order by 1, 2;
        create table zones as select distinct region, 'Z' || right(region, 1) as zone from sales"""
    )
    if shape.dimension:
        levels = {"source": "zones", "levels": ["zone", "region"], "dimension": "Geography"}
        bench.run({"name": "load", "type": "load_dimension", **levels}, name="dimension")
    define(bench, shape, shape.steps)


def define(bench, shape, steps):
    ports = [port("sales", "input", "table"), port("products", "input", "table")]
    ports.append(port("result", "output", "table"))
    inputs = {
        "sales": {"table": "sales", "columns": shape.columns, "filter": shape.filter},
        "products": {"table": "products"},
    }
    if shape.dimension:
        ports.append(port("geo", "input", "dimension"))
        inputs["geo"] = {"value": "Geography:{zone}"}
    if shape.nested:
        bench.put({"name": "inner", "type": "macro", "ports": ports, "steps": steps})
        passed = {name: {"table": name} for name in ("sales", "products")}
        inner = {"macro": "inner", "inputs": passed, "outputs": {"result": {"table": "result"}}}
        steps = [{"name": "inner", "type": "macro_run", **inner}]
    bench.put({"name": "close", "type": "macro", "ports": ports, "steps": steps})
    fan_out = {
        "name": "each",
        "type": "macro_concurrent",
        "macro": "close",
        "driver": {"table": "driver"},
        "concurrency": AT_ONCE,
        "inputs": inputs,
        "outputs": {"result": {"table": shape.destination}},
    }
    bench.put({"name": "main", "steps": [fan_out]})


def baseline(bench, shape):
    """For each driver row: a schema, copies of both inputs, the steps, the result copied out."""
    with bench.connect() as connection:
        cursor = connection.execute("table driver")
        rows = [dict(zip([c.name for c in cursor.description], row, strict=True)) for row in cursor]
    waiting = SimpleQueue()
    for item in [*enumerate(rows), *[None] * AT_ONCE]:
        waiting.put(item)
    condition = re.sub(r"\{(\w+)\}", r"%(\1)s", shape.plain_filter or shape.filter)
    columns = ", ".join(shape.columns) or "*"

    def call(cursor, number, row):
        cursor.execute(f"create schema work_{number}; set search_path = work_{number}")
        cursor.execute(
            f"create table sales as select {columns} from public.sales where {condition}", row
        )
        cursor.execute("create table products as table public.products")
        for step in shape.steps:
            cursor.execute(
                step.get("script") or f"create table {step['target']} as {step['query']}"
            )
        out = sql.Identifier("plain", shape.destination.format(**row))
        copy = "insert into {} table result" if shape.stacked else "create table {} as table result"
        cursor.execute(sql.SQL(copy).format(out))
        cursor.execute(f"drop schema work_{number} cascade")

    def work(_):
        with bench.connect() as connection:
            cursor = psycopg.ClientCursor(connection)
            for number, row in iter(waiting.get, None):
                call(cursor, number, row)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(work, range(AT_ONCE)))


def outputs(bench, schema):
    listing = (
        f"select tablename from pg_tables where schemaname = '{schema}' and tablename ~ '^out'"
    )
    with bench.connect() as connection:
        return {
            name: sorted(
                connection.execute(sql.SQL("table {}").format(sql.Identifier(schema, name)))
            )
            for (name,) in connection.execute(listing).fetchall()
        }


def clear(bench, schema, names):
    with bench.connect() as connection:
        for name in names:
            connection.execute(sql.SQL("drop table {}").format(sql.Identifier(schema, name)))


def race(bench, shape, rounds):
    """The seconds of each round with SQL steps, with none, and for the script. All must agree."""
    load(bench, shape)
    bench.execute("create schema plain")
    written, clicked, plain = [], [], []
    for _ in range(rounds):
        if shape.stacked:
            bench.execute(
                "create table plain.out "
                "(category text, orders bigint, revenue numeric, margin numeric, place bigint)"
            )
        bench.settle()
        plain.append(timed(lambda: baseline(bench, shape))[0])
        theirs = outputs(bench, "plain")
        assert any(theirs.values())
        clear(bench, "plain", theirs)
        for seconds, steps in ((written, shape.steps), (clicked, without_sql(shape.steps))):
            define(bench, shape, steps)
            bench.settle()
            seconds.append(bench.timed_run("main"))
            assert outputs(bench, "public") == theirs
            clear(bench, "public", theirs)
    return written, clicked, plain


def by_hand(bench):
    """The seconds of the whole close as one query: the limit for any way of making its calls."""
    statement = """create table by_hand as
        select *, rank() over (partition by region, month order by margin desc) as place from (
            select region, month, category, count(*) as orders, sum(qty * price) as revenue,
                sum(qty * (price - unit_cost)) as margin
            from sales join products using (product_id) group by 1, 2, 3) totals;
        drop table by_hand"""
    return timed(lambda: bench.execute(statement))[0]


WIDE = Shape(2_400_000, regions=20, months=12)
MANY = Shape(100_000, regions=100, months=10)
HEAVY = Shape(2_400_000, regions=4, months=1)
MANY_MORE = Shape(100_000, regions=1000, months=10)
WIDE_SMALL = Shape(240_000, regions=20, months=12)
LONG_DRIVER = Shape(1_000_000, regions=10_000, months=10, stacked=True)

_MEDIUM = {"rows": 600_000, "regions": 10, "months": 12}
_CHAIN = [
    query(
        f"pass {n}",
        f"lines{n + 1}",
        f"select order_id, category, revenue + 1 as revenue, margin from lines{n or ''}",
    )
    for n in range(27)
]
_AFTER_CHAIN = STEPS[1] | {"query": STEPS[1]["query"].replace("lines", "lines27")}

LONG_STEPS = [STEPS[0], *_CHAIN, _AFTER_CHAIN, STEPS[2]]

OTHER_SHAPES = {
    "a range filter": Shape(
        **_MEDIUM,
        driver="select n * 5000 as low, n * 5000 + 5000 as high from generate_series(0, 119) n",
        keys=("low",),
        filter="order_id > {low} and order_id <= {high}",
    ),
    "an IN filter": Shape(
        **_MEDIUM,
        driver="select distinct region, month, 'R0000' as other from sales",
        filter="region in ({region}, {other}) and month = {month}",
    ),
    "a filter on an expression": Shape(
        **_MEDIUM, filter="lower(region) = lower({region}) and date_trunc('month', month) = {month}"
    ),
    "a dimension filter": Shape(
        rows=600_000,
        regions=50,
        months=12,
        dimension=True,
        driver="select distinct 'Z' || right(region, 1) as zone, month from sales",
        keys=("zone", "month"),
        filter="region in (select member from {geo}) and month = {month}",
        plain_filter="region in (select region from public.zones where zone = {zone}) "
        "and month = {month}",
    ),
    "skewed slices": Shape(**_MEDIUM, region_of="u ^ 12"),
    "a 50-column source, 4 taken": Shape(**_MEDIUM, extra_columns=44),
    "a 50-column source, all taken": Shape(**_MEDIUM, extra_columns=44, columns=[]),
    "a stacked destination": Shape(**_MEDIUM, stacked=True),
    "a macro that modifies its input": Shape(
        **_MEDIUM,
        steps=[script("rebate", "update sales set price = price * 0.9 where qty > 5"), *STEPS],
    ),
    "a 30-step macro": Shape(rows=120_000, regions=10, months=12, steps=LONG_STEPS),
    "nested macros": Shape(**_MEDIUM, nested=True),
    "3 driver rows over a large table": Shape(
        2_400_000,
        regions=20,
        months=12,
        driver="select distinct region, month from sales "
        "where region < 'R0003' and month = '2026-03-01'",
    ),
}
