"""A large source is packed by several sessions at once, as of one moment."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from macroportal.warehouse.staging import packing
from macroportal.warehouse.tables import catalog
from tests.fixtures import fan_out, query, text_of, total_macro
from tests.server import wait_until

ROWS = 9000
AMOUNTS = "select {region} as region, array_agg(amount) as amounts from sales"
EXPECTED = [
    (region, list(range(start, ROWS + 1, 3))) for region, start in [("E", 2), ("N", 3), ("S", 1)]
]


@pytest.fixture
def reader_counts(shop, monkeypatch):
    """For each packing that succeeded, the number of its parallel readers."""
    shop.sql(
        f"""drop table sales; create table sales as
        select (array['N', 'S', 'E'])[1 + n % 3] as region, n as amount
        from generate_series(1, {ROWS}) n"""
    )
    shop.put(total_macro(query("list", "result", AMOUNTS)))
    monkeypatch.setattr(packing, "STRETCH_PAGES", 2)
    sizes, pack = [], packing.Packer.pack

    def noting(self, index, readers=None):
        copy = pack(self, index, readers)
        sizes.append(readers and readers.size)
        return copy

    monkeypatch.setattr(packing.Packer, "pack", noting)
    return sizes


def after_the_snapshot(monkeypatch, action):
    snapshot = catalog.snapshot

    def then_acting(session, names):
        present = snapshot(session, names)
        session.execute("select")
        action()
        return present

    monkeypatch.setattr(catalog, "snapshot", then_acting)


@pytest.mark.parametrize(("concurrency", "size"), [(1, None), (4, 4), (20, 8)])
def test_each_call_gets_its_rows_in_the_sources_order(shop, reader_counts, concurrency, size):
    shop.run(fan_out(concurrency=concurrency))
    assert shop.rows("results") == EXPECTED
    assert reader_counts == [size]
    assert not shop.schemas("macrostage_")


def test_parallel_readers_do_not_see_what_is_written_after_the_snapshot(
    shop, reader_counts, monkeypatch
):
    change = "update sales set amount = 0 where amount % 7 = 0; insert into sales values ('N', -1)"
    after_the_snapshot(monkeypatch, lambda: shop.sql(change))
    shop.run(fan_out(concurrency=4))
    assert shop.rows("results") == EXPECTED
    assert reader_counts == [4]


def test_a_writer_that_waits_for_the_source_holds_nothing_up(shop, reader_counts, monkeypatch):
    waiting = "select from pg_locks where relation = 'sales'::regclass and not granted"

    def start_emptying():
        pool.submit(shop.sql, "truncate sales")
        wait_until(lambda: shop.select(waiting), pause=0.01)

    after_the_snapshot(monkeypatch, start_emptying)
    with ThreadPoolExecutor() as pool:
        shop.run(fan_out(concurrency=4))
    assert shop.rows("results") == EXPECTED
    assert (reader_counts, shop.rows("sales")) == ([None], [])


@pytest.mark.parametrize(("dropped", "packings"), [("E", [4]), ("ES", [])])
def test_a_few_calls_have_the_source_packed_only_if_they_take_most_of_it(
    shop, reader_counts, dropped, packings
):
    shop.sql(f"delete from regions where '{dropped}' ~ region; insert into regions values ('W')")
    run = shop.run(fan_out(concurrency=4))
    kept = [row for row in EXPECTED if row[0] not in dropped]
    assert shop.rows("results") == [*kept, ("W", None)]
    assert reader_counts == packings
    [warning] = run.steps.get().detail["warnings"]
    assert text_of(warning).endswith(f": {len(dropped) * ROWS // 3}.")


def test_unreceived_rows_are_those_that_the_source_had_before_the_calls(shop):
    shop.sql("create table results as select 'S' as region, 5::numeric as total")
    shop.sql(
        "create view v (region, amount) as table results; delete from regions where region <> 'N'"
    )
    each = fan_out()
    each["inputs"]["sales"]["table"] = "v"
    [said] = shop.run(each).steps.get().detail["warnings"]
    assert text_of(said).endswith("“sales”: 1.")
