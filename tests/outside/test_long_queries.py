"""Stop, time limits, lost connections and large results, on a running server."""

import pytest

from tests.benchmarks.bench import Bench
from tests.databases import scratch_database
from tests.outside import relay
from tests.outside.fixtures import importing
from tests.outside.servers import MARK
from tests.server import Server, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def own_server(postgres_url, tmp_path_factory):
    """So that its workers' memory and its log are these tests' alone."""
    with scratch_database(postgres_url) as url:
        env = {"MACROPORTAL_DATABASE_URL": url, "MACROPORTAL_LOG_LEVEL": "DEBUG"}
        with Server(tmp_path_factory.mktemp("server"), env=env) as started:
            yield started, started.user("root", admin=True)
    assert MARK not in started.log
    assert "Exception ignored" not in started.log


@pytest.fixture
def project(own_server, product):
    with Bench(*own_server) as made:
        grant(made, product.url)
        made.run(importing("select 'before' as state"))
        yield made


def grant(project, url):
    project.ok(project.api.put("connections/erp/", json={"url": url, "projects": [project.slug]}))


def start(project, query, **more):
    project.put({"name": "main", "steps": [importing(query, **more)]})
    return project.start("main")


def ended(project, run):
    run = project.wait(run)
    assert project.rows("entries") == [{"state": "before"}]
    return run["state"], run["error"]


def numbers(product, count):
    if product.is_postgres:
        return f"(select generate_series(1, {count}) as n) s"
    return f"(select seq as n from seq_1_to_{count}) s"


def sleeping(product):
    return f"select {'pg_' if product.is_postgres else ''}sleep(3000) as slumber from gl"


def test_a_million_rows_pass_in_bounded_memory(project, product):
    query = f"select n, n * 0.01 as amount, repeat('é', 200) as memo from {numbers(product, 10**6)}"
    project.run(importing(query))
    totals = "select count(*), sum(amount), sum(octet_length(memo)) from entries"
    assert project.execute(totals) == [(10**6, 5_000_005_000, 400 * 10**6)]
    assert project.worker_megabytes() < 300


def test_stop_and_a_time_limit_end_the_outside_query(project, product):
    run = start(project, sleeping(product))
    wait_until(lambda: product.sessions("slumber"))
    project.ok(project.api.post(f"runs/{run['id']}/stop/"))
    assert ended(project, run)[0] == "stopped"
    wait_until(lambda: not product.sessions("slumber"))
    assert "time limit" in ended(project, start(project, sleeping(product), time_limit=1))[1]
    wait_until(lambda: not product.sessions("slumber"))


def test_a_lost_connection_is_blamed_on_the_host(project, product):
    run = start(project, sleeping(product))
    product.end_session(*wait_until(lambda: product.sessions("slumber")))
    assert "The host of the connection “erp” stopped answering" in ended(project, run)[1]
    with relay.failing(product, silently=False) as (url, has_failed):
        grant(project, url)
        run = start(project, f"select n from {numbers(product, 10**6)}")
        assert "The host of the connection “erp” stopped answering" in ended(project, run)[1]
        assert has_failed.is_set()


def test_stop_does_not_wait_for_a_host_that_has_gone_silent(project, product):
    with relay.failing(product, silently=True) as (url, has_failed):
        grant(project, url)
        run = start(project, f"select n from {numbers(product, 10**6)}")
        wait_until(has_failed.is_set)
        project.ok(project.api.post(f"runs/{run['id']}/stop/"))
        assert ended(project, run)[0] == "stopped"
