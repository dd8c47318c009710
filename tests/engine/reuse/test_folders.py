"""Retries, "run what changed" and the marks notice the files that come to a folder, or leave it."""

import os

import pytest
from django.core.files.storage import default_storage

from tests.engine.reuse.parts import GATE_FOR_ALL, open_and_retry, reused
from tests.fixtures import port, script, text_of
from tests.steps.builders import macro, step

READ = step("import_file", "read", path="in/*.csv", target="t")
LIST = step("list_documents", "read", folder="in", pattern="*.csv", target="t")
CALL = step("macro_run", "read", macro="inner", outputs={"t": {"table": "t"}})
CALLS = CALL | {"type": "macro_concurrent", "driver": {"table": "divisors"}}


@pytest.fixture
def shop(shop):
    shop.put(macro(READ, ports=[port("t", "output", "table")]))
    shop.save_document("in/a.csv", b"size\n7\n")
    return shop


def changes(shop):
    """Each with the sizes of the files after it, which are also what they hold."""
    shop.save_document("in/b.csv", b"size\n8\n\n")
    yield [7, 8]
    shop.save_document("in/b.csv", b"size\n9\n\n\n")
    yield [7, 9]
    shop.documents.delete("in/a.csv")
    yield [9]


def slow(*steps):
    return [pytest.param(one, marks=pytest.mark.slow) for one in steps]


def sizes(shop):
    return [size for (size,) in shop.select("select size from t order by 1")]


@pytest.mark.parametrize("read", [READ, *slow(LIST, CALL, CALLS)], ids=lambda one: one["type"])
def test_each_change_is_marked_and_run_again(shop, read):
    shop.run(read)
    for expected in changes(shop):
        assert "t" in shop.marks()
        assert reused(shop.start("main", changed_only=True)) == []
        assert sizes(shop) == expected
        shop.save_document(f"in/{len(shop.documents.listing('in'))}.pdf", b"")
        assert shop.marks() == {}
        assert reused(shop.start("main", changed_only=True)) == ["read"]


@pytest.mark.parametrize("read", [READ, *slow(LIST)], ids=lambda one: one["type"])
def test_a_retry_reads_the_folder_as_it_is_now(shop, read):
    run = shop.attempt(read, GATE_FOR_ALL)
    for expected in changes(shop):
        run = shop.retry(run)
        assert sizes(shop) == expected
    assert reused(open_and_retry(shop, run)) == ["read"]


def test_a_list_notices_a_new_time_and_a_file_of_another_format(shop):
    shop.run(LIST)
    os.utime(default_storage.path(f"{shop.project.key}/documents/in/a.csv"), (0, 86400))
    assert reused(shop.start("main", changed_only=True)) == []
    assert shop.select("select extract(epoch from modified_at) from t") == [(86400,)]
    shop.save_document("in/b.xlsx", b"")
    assert "the folder “in/*.csv”" in shop.marks()["t"]


def test_a_retry_does_not_miss_the_files_that_its_run_archived(shop):
    move = step("rename_document", path="in/a.csv", to="done/a.csv")
    run = shop.attempt(LIST | {"name": "list", "target": "files"}, READ, move, GATE_FOR_ALL)
    assert shop.marks() == {}
    run = shop.retry(run)
    assert reused(run) == ["list", "read", "rename_document"]
    shop.save_document("in/b.csv", b"size\n8\n")
    assert open_and_retry(shop, run).state == "succeeded"
    assert sizes(shop) == [7, 8]
    assert not shop.documents.exists("in/a.csv")


@pytest.mark.slow
def test_a_new_call_of_a_retry_does_not_miss_them_either(shop):
    shop.save_document("in/b.csv", b"size\n8\n")
    move = step("rename_document", path="in/a.csv", to="done/a.csv")
    run = shop.attempt(CALLS, move, GATE_FOR_ALL)
    shop.sql("insert into divisors values (1)")
    assert open_and_retry(shop, run).state == "succeeded"
    assert sizes(shop) == [7, 7, 8, 8]


def test_a_file_that_an_earlier_step_adds_is_read(shop):
    make = script("make", "drop table if exists n; create table n as select 5 as size")
    write = step("export_file", source="n", path="in/{name}.csv")
    shop.run(make, write, READ, variables={"name": "b"})
    assert reused(shop.start("main", changed_only=True))[-1] == "read"
    shop.start("main", {"name": "c"}, changed_only=True)
    assert sizes(shop) == [5, 5, 7]


def test_a_branch_cannot_add_to_a_folder_that_another_reads(shop):
    late = step("export_file", source="regions", path="in/b.csv", after=["wait"])
    wait = step("check", "wait", query="select from gate where false")
    run = shop.attempt(READ, wait, late, type="advanced")
    assert run.state == "failed"
    assert "in/b.csv" in text_of(run.error)
