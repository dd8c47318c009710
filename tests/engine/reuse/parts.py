"""Steps from which the tests of retries build their workflows."""

from tests.fixtures import query, script
from tests.steps.builders import step

TOTAL = "select sum(amount) as total from sales where region = {region}"
SLICE = query("slice", "slice", TOTAL)
DOUBLE = step(
    "update_rows", table="slice", assignments=[{"name": "total", "expression": "total * 2"}]
)
# It fails for N until the sequence `gate` is used, which changes no table.
GATE = step("check", "gate", query="select from gate where not is_called and {region} = 'N'")
GATE_FOR_ALL = step("check", "gate", query="select from gate where not is_called")
BOOK = script("book", "insert into report select {region}, total from slice")
LOOP = step("workflow_loop", workflow="turn", driver={"table": "regions"}, on_error="continue")
NORTH = {"given": {"region": "N"}}
STOP = step("check", "stop", query="select * from stops")
MORE = "insert into sales values ('N', 100)"
DOUBLES = """create function doubles() returns trigger language plpgsql as
    $$ begin new.amount := new.amount * 2; return new; end $$;"""
TRIGGER = "create trigger t before insert on {} for each row execute function doubles()"


def open_and_retry(shop, run, **options):
    assert run.state == "failed"
    shop.sql("select nextval('gate')")
    return shop.retry(run, **options)


def redo_after(shop, how, steps, change):
    """Run, make the change, then retry or run what changed."""
    shop.sql("create table stops as select 1 as x" + " where false" * (how == "changed"))
    run = shop.attempt(*steps, STOP)
    shop.sql(f"delete from stops; {change}")
    return shop.retry(run) if how == "retry" else shop.start("main", changed_only=True)


def turns(shop, *steps):
    shop.put({"name": "turn", "steps": list(steps)})
    return shop.attempt(LOOP)


def reused(run):
    return [step.name for step in run.steps.filter(depth=0) if step.detail.get("reused")]


def called(run):
    return sorted(call.inputs[0][1] for call in run.calls.filter(parent=None))
