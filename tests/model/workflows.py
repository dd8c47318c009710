"""Random workflows. All their tables have the columns `region` and `amount`."""

from itertools import chain, count, pairwise

from tests.fixtures import port, query

SOURCES = """
    create table sales (region text, amount numeric);
    insert into sales values ('N', 10), ('N', 20), ('S', 5), ('E', 7), ('W', 3);
    create table rates as select 'all' as region, 2.0 as amount;
    create table regions as select unnest(array['N', 'S', 'E']) as region;
    create table log (region text, amount numeric);
    create table balance as select 'all' as region, 100.0 as amount"""
# A zero amount fails it.
TOTAL = (
    "select {region} as region, sum(amount + 0 / amount) * (select sum(amount) from rates) + %s "
    "as amount from rows"
)
SORTED = {"sort": [{"column": "region"}]}


def macros(extra=0):
    ports = [port("region", "input", "scalar"), port("rows", "input", "table")]
    ports += [port("rates", "input", "table"), port("result", "output", "table")]
    passed = {
        "region": {"value": "{region}"},
        "rows": {"table": "rows"},
        "rates": {"table": "rates"},
    }
    inner = {"type": "macro_run", "macro": "total", "inputs": passed}
    inner |= {"name": "inner", "outputs": {"result": {"table": "result"}}}
    total = query("sum", "result", TOTAL % extra)
    export = {
        "name": "out",
        "type": "export_file",
        "source": "result",
        "path": "calls/{region}.csv",
    }
    return [
        {"name": name, "type": "macro", "ports": ports, "steps": steps}
        for name, steps in {
            "total": [total],
            "nested": [inner],
            "exporting": [total, export],
        }.items()
    ]


class Workflows:
    """`main` and what it runs. With `anew`, it makes all its tables anew and changes no source."""

    def __init__(self, random, anew):
        self.random, self.anew = random, anew
        self.numbers = count(1)
        self.tables, self.made, self.results = ["sales", "rates"], [], []
        self.children = []
        self.has_variable = self.has_driver = False
        # Whether a step may be left out, so that the workflow does not always make its tables.
        self.has_optional_steps = False
        groups = [self.group(depth=0) for _ in range(random.randint(2, 4))]
        self.main = {"name": "main", "variables": {"k": 1}, "steps": [*chain(*groups)]}
        self.main["steps"].append(query("last", "last", "select 1 as n"))
        if random.random() < 0.3:
            self.branch()

    @property
    def documents(self):
        return [*self.children, self.main]

    def branch(self):
        """The steps in a chain, and beside them two that share only a source."""
        steps = self.main["steps"]
        for before, step in pairwise(steps):
            step["after"] = [before["name"]]
        for name in ("left", "right"):
            text = f"select region, amount + {len(name)} + 0 / amount as amount from rates"
            steps.append(query(name, name, text, after=[steps[0]["name"]]))
        self.results += ["left", "right"]
        self.main["type"] = "advanced"

    def group(self, depth, in_loop=False):
        kinds = [self.select] * 3 + [self.rebuild, self.view, self.make_and_change, self.variable]
        kinds += [self.file, self.dimension, self.refill]
        if not self.anew:
            kinds += [self.append, self.append, self.upsert, self.change_source, self.carry]
        if depth == 1 and not in_loop:
            kinds += [self.inner_loop]
        if depth == 1:
            kinds += [self.call, self.fan_out]
        if depth == 0:
            kinds += [self.fan_out] * 4 + [self.loop] * 3 + [self.call, self.sub_workflow]
            kinds += [self.loop_until] * 2
        self.in_loop = in_loop
        steps = self.random.choice(kinds)()
        if self.random.random() < 0.2:
            self.has_optional_steps = True
            option = self.random.choice(
                [{"continue_on_error": True}, {"condition": "(select sum(amount) from rates) < 3"}]
            )
            steps[-1] |= option
            if "concurrency" in steps[-1] and steps[-1]["on_error"] == "stop":
                # Even clean runs differ in the calls that end before the stop.
                steps[-1]["concurrency"] = 1
        elif self.random.random() < 0.05:
            steps[-1]["retries"] = 1
        return steps

    def step(self, kind, **fields):
        return {"name": f"{kind} {next(self.numbers)}", "type": kind, **fields}

    def source(self):
        return self.random.choice(self.tables)

    def target(self, reuse=True):
        """A table to make, which earlier steps may have made too."""
        if reuse and self.made and self.random.random() < 0.25:
            return self.random.choice(self.made)
        name = f"t{next(self.numbers)}"
        name += "_{region}" if self.in_loop and self.random.random() < 0.4 else ""
        self.tables.append(name)
        if "{" not in name:
            self.results.append(name)
            self.made += [name] if reuse else []
        return name

    def text(self):
        first, second = self.source(), self.source()
        where = " where region in ({region}, 'all')" if self.in_loop else ""
        number = self.random.choice(["1", "{k}", *["{v}"] * self.has_variable])
        return self.random.choice(
            [
                f'select region, amount + {number} + 0 / amount as amount from "{first}"{where}',
                f'select region, sum(amount) * {number} as amount from "{first}"{where} group by 1',
                f'select region, amount from "{first}"{where} union all table "{second}"',
                f'select region, amount + (select count(*) from "{second}") as amount '
                f'from "{first}"{where}',
            ]
        )

    def select(self):
        text = self.text()
        return [self.step("sql", query=text, target=self.target())]

    def rebuild(self):
        text, name = self.text(), self.target(reuse=False)
        making = f'create table "{name}" as {text}'
        making = self.random.choice([making, f"do $$ begin {making}; end $$"])
        return [self.step("sql_script", script=f'drop table if exists "{name}" cascade; {making}')]

    def refill(self):
        text, name = self.text(), self.target(reuse=False)
        making = f'create table if not exists "{name}" (region text, amount numeric)'
        emptying = self.random.choice(["truncate", "delete from"])
        parts = [f'{making}; {emptying} "{name}"', f'insert into "{name}" {text}']
        scripts = self.random.choice([parts, ["; ".join(parts)]])
        return [self.step("sql_script", script=script) for script in scripts]

    def view(self):
        text, name = self.text(), self.target(reuse=False)
        kind = self.random.choice(["view", "view", "materialized view"])
        making = f'drop {kind} if exists "{name}" cascade; create {kind} "{name}" as {text}'
        return [self.step("sql_script", script=making)]

    def make_and_change(self):
        other, [making] = self.source(), self.select()
        name, doubled = making["target"], [{"name": "amount", "expression": "amount * 2"}]
        changes = [
            self.step("update_rows", table=name, assignments=doubled),
            self.step("append", source=other, target=name),
            self.step("delete_rows", table=name, filter="amount > 25"),
            self.step("sql_script", script=f'insert into "{name}" table "{other}"'),
        ]
        return [making, *self.random.sample(changes, self.random.randint(1, 2))]

    def variable(self):
        text = f'select coalesce(max(amount), 1) from "{self.source()}"'
        setting = self.step("set_variable", variable="v", query=text)
        self.has_variable = True
        return [setting, *self.select()]

    def file(self):
        path, source = f"out/{next(self.numbers)}.csv", self.source()
        options = {"types": {"region": "string", "amount": "decimal"}}
        if self.random.random() < 0.5:
            return [self.step("import_file", path="in.csv", target=self.target(), options=options)]
        sort = [{"column": "region"}, {"column": "amount"}]
        steps = [self.step("export_file", source=source, path=path, sort=sort)]
        kind = self.random.choice(["copy_document", "rename_document"])
        to = f"sent/{next(self.numbers)}{'{region}' * self.in_loop}.csv"
        return [*steps, self.step(kind, path=path, to=to, overwrite=True)]

    def dimension(self):
        name = f"D{next(self.numbers)}"
        load = self.step("load_dimension", dimension=name, source="regions", levels=["region"])
        within = [{"column": "region", "operator": "within", "value": name}]
        return [
            load,
            self.step("extract", source=self.source(), where=within, target=self.target()),
        ]

    def append(self):
        if self.random.random() < 0.5:
            return [self.step("append", source=self.source(), target="log")]
        return [self.step("sql_script", script=f"insert into log {self.text()}")]

    def upsert(self):
        text = f"select region, sum(amount) as amount from ({self.text()}) q group by 1"
        making = self.step("sql", query=text, target=self.target())
        return [
            making,
            self.step("append", source=making["target"], target="latest", keys=["region"]),
        ]

    def change_source(self):
        more = [{"name": "amount", "expression": "amount + 1"}]
        changes = [
            self.step("update_rows", table="sales", assignments=more),
            self.step(
                "sql", target="sales", query="select region, amount * 2 as amount from sales"
            ),
            self.step("sql", target=self.target(), query="table log"),
        ]
        return [self.random.choice(changes)] if self.random.random() < 0.5 else changes[2:]

    def carry(self, table="balance"):
        added = f"(select coalesce(sum(amount), 0) from ({self.text()}) q)"
        text = f"select 'all' as region, sum(amount) * 2 + {added} as amount from {table}"
        self.tables += [table] * (table not in self.tables)
        return [self.step("sql", query=text, target=table)]

    def calling(self, region):
        source, modes = (
            self.source(),
            ["replace"] * 2 + ["append", "replace_matching"] * (not self.anew),
        )
        mode, name = self.random.choice(modes), f"r{next(self.numbers)}"
        if region == "{region}" and self.random.random() < 0.5:
            name += "_{region}"
            self.tables.append(name.replace("{region}", "N"))
        else:
            self.tables.append(name)
        self.results.append(name.replace("{region}", "N"))
        output = {"table": name, "mode": mode, "tag": ["region"] * (mode == "replace_matching")}
        rows = {"table": source, "filter": "region = {region}"}
        return {
            "macro": self.random.choice(["total", "total", "nested", "exporting"]),
            "inputs": {"region": {"value": region}, "rows": rows, "rates": {"table": "rates"}},
            "outputs": {"result": output},
        }

    def call(self):
        return [self.step("macro_run", **self.calling("N"))]

    def driver(self):
        """The source `regions`, or a table that the workflow works out."""
        if self.random.random() < 0.7:
            return [], {"table": "regions"}
        name = f"driver{next(self.numbers)}"
        text = "select distinct region from sales where region in (table regions) order by 1"
        return [self.step("sql", query=text, target=name)], {"table": name}

    def fan_out(self):
        before, driver = self.driver()
        on_error = self.random.choice(["continue", "stop"])
        more = {"driver": driver, "on_error": on_error, "concurrency": self.random.choice([1, 2])}
        return [*before, self.step("macro_concurrent", **self.calling("{region}"), **more)]

    def inner_loop(self):
        return [
            self.step(
                "workflow_loop",
                workflow=self.child(True, depth=2),
                driver={"table": "regions", **SORTED},
            )
        ]

    def child(self, in_loop, last=(), depth=1):
        groups = [self.group(depth, in_loop) for _ in range(self.random.randint(1, 2))]
        steps = [*chain(*groups)] + [step for make in last for step in make()]
        self.children.append({"name": f"child {next(self.numbers)}", "steps": steps})
        self.tables = [name for name in self.tables if "{" not in name]
        return self.children[-1]["name"]

    def loop(self):
        before, driver = self.driver()
        last = []
        if self.random.random() < 0.4:
            total = f"total{next(self.numbers)}"
            before.append(self.step("sql", query="table rates", target=total))
            last = [lambda: self.carry(total)]
        name, on_error = self.child(True, last), self.random.choice(["continue", "stop"])
        return [
            *before,
            self.step("workflow_loop", workflow=name, driver=driver | SORTED, on_error=on_error),
        ]

    def loop_until(self):
        """It counts down from the rate, so a corrected rate changes the number of turns."""
        left = f"left{next(self.numbers)}"
        start = self.step("sql", query="table rates", target=left)
        less = f"select region, amount - 1 as amount from {left} where amount > 1"
        name = self.child(False, [lambda: [self.step("sql", query=less, target=left)]])
        end = self.random.choice([{"until_empty": left}, {"until": f"not exists (table {left})"}])
        return [start, self.step("workflow_loop", workflow=name, **end)]

    def sub_workflow(self):
        return [self.step("run_workflow", workflow=self.child(False))]
