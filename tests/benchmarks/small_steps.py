"""What a step costs beyond its SQL: a long chain and a loop, beside the same plain statements."""

from statistics import median

from tests.benchmarks.bench import report, timed
from tests.fixtures import query

STEPS, TURNS, LIMIT = 100, 240, 2
TABLES = f"""create table t0 as select id, id % {TURNS} as turn, id / 100.0 as amount
    from generate_series(1, 1000) id;
    create table turns as select turn from generate_series(0, {TURNS - 1}) turn"""
CHAIN = {
    f"t{n}": f"select id, turn, amount + 1 as amount from t{n - 1}" for n in range(1, STEPS + 1)
}
TURN = {
    "taken": "select * from t0 where turn = {turn}",
    "summed": "select turn, sum(amount) from taken group by 1",
}


def measure(new_bench, rounds):
    with new_bench() as bench:
        bench.sql(TABLES)
        bench.execute("create schema plain; create table plain.t0 as table t0")
        bench.put({"name": "chain", "steps": _steps(CHAIN)})
        _compare(bench, rounds, f"{STEPS} small steps", "chain", list(CHAIN.items()))
        bench.put({"name": "turn", "steps": _steps(TURN)})
        driver = {"table": "turns", "sort": [{"column": "turn"}]}
        loop = {"name": "loop", "type": "workflow_loop", "workflow": "turn", "driver": driver}
        bench.put({"name": "loop", "steps": [loop]})
        turns = [(name, text.format(turn=n)) for n in range(TURNS) for name, text in TURN.items()]
        _compare(bench, rounds, f"A loop of {TURNS} turns", "loop", turns)


def _steps(queries):
    return [query(name, name, text) for name, text in queries.items()]


def _compare(bench, rounds, name, workflow, queries):
    def plain():
        """Each table is replaced in a transaction of its own, as a step's is."""
        with bench.connect() as connection:
            connection.execute("set search_path = plain")
            for table, text in queries:
                connection.execute(f"drop table if exists {table}; create table {table} as {text}")

    # The first round makes the tables that later ones replace.
    pairs = [(timed(plain)[0], bench.timed_run(workflow)) for _ in range(rounds + 1)][1:]
    theirs, mine = map(median, zip(*pairs, strict=True))
    last = queries[-1][0]
    assert bench.execute(f"table {last}") == bench.execute(f"table plain.{last}")
    figure = f"{mine:.2f} s; plain statements {theirs:.2f} s; {mine / theirs:.1f} times that"
    report(name, figure, f"{LIMIT} times", mine / theirs <= LIMIT)
