"""The first release's benchmarks, run on that release and on today's code by turns.

A machine's speed drifts by more than the differences in question, so the two alternate.
"""

import tempfile
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from statistics import median

from tests.benchmarks import close, crowd, fan_outs, pages, transfers
from tests.benchmarks.bench import p95_milliseconds, report, signed_in, timed

SLOWER_AT_MOST = 1.1
REQUESTS = 200
CROWD_SECONDS = 30


def _by_turns(actions, rounds):
    """The results of each action. Each goes first in every other round."""
    results = [[] for _ in actions]
    turns = list(zip(actions, results, strict=True))
    for _ in range(rounds):
        for action, found in turns:
            found.append(action())
        turns.reverse()
    return results


def _compare(name, released, today):
    """Of milliseconds."""
    figure = f"{released:,.0f} ms to {today:,.0f} ms; {today / released - 1:+.0%}"
    report(name, figure, f"{SLOWER_AT_MOST - 1:+.0%}", today / released <= SLOWER_AT_MOST)


def _compare_medians(name, seconds):
    _compare(name, *(1000 * median(each) for each in seconds))


@contextmanager
def _each(managers):
    with ExitStack() as stack:
        yield [stack.enter_context(manager) for manager in managers]


def _closes(shapes, makers, rounds):
    def run(bench):
        bench.settle()
        seconds, results = bench.timed_run("main"), close.outputs(bench, "public")
        close.clear(bench, "public", results)
        return seconds, results

    for name, shape in shapes.items():
        with _each(make() for make in makers) as benches:
            for bench in benches:
                close.load(bench, shape)
            runs = _by_turns([partial(run, bench) for bench in benches], rounds)
        assert runs[0][-1][1] == runs[1][-1][1]
        _compare_medians(name, [[seconds for seconds, _ in each] for each in runs])


def _latency(makers, rounds):
    with _each(make() for make in makers) as benches:
        for bench in benches:
            fan_outs.load_small_call(bench)
        calls = [partial(bench.timed_run, "main") for bench in benches]
        _compare_medians("One small call", _by_turns(calls, REQUESTS))


def _files(makers, rounds):
    with _each(make() for make in makers) as benches, tempfile.TemporaryFile() as file:
        for bench in benches:
            close.load(bench, close.WIDE)
            bench.settle()
        for name, transfer in (("download", transfers.download), ("import", transfers.upload)):
            actions = [partial(timed, partial(transfer, bench, file)) for bench in benches]
            seconds = [[taken for taken, _ in each] for each in _by_turns(actions, rounds)]
            _compare_medians(f"CSV {name} of 2.4 M rows", seconds)


def _pages(makers, rounds):
    with (
        _each(make() for make in makers) as benches,
        _each(closing(signed_in(bench.server, bench.account)) for bench in benches) as browsers,
    ):
        released, today = map(pages.requests, benches, browsers)
        for name in released:
            seconds = _by_turns([released[name], today[name]], REQUESTS)
            _compare(f"{name}, p95", *map(p95_milliseconds, seconds))


def _beside_long(makers, rounds):
    calls = _by_turns([partial(crowd.short_beside_long, make) for make in makers], rounds)
    seconds = [[taken for turn in each for taken in turn] for each in calls]
    _compare_medians("One small call during a fan-out of 10,000", seconds)


def _crowd(makers, rounds):
    def work(users):
        def until_all_end():
            with crowd.working(users, CROWD_SECONDS):
                pass

        seconds, _ = timed(until_all_end)
        assert not [fault for user in users for fault in user.faults]
        each_run = seconds * len(users) / sum(user.runs for user in users)
        return each_run, [taken for user in users for taken in user.page_seconds]

    with (
        _each(make() for make in makers) as benches,
        _each(map(crowd.members, benches)) as crowds,
    ):
        turns = _by_turns([partial(work, users) for users in crowds], rounds)
    name = f"{crowd.USERS} users"
    _compare_medians(f"{name}: a run and five pages", [[run for run, _ in each] for each in turns])
    visits = [[taken for _, seconds in each for taken in seconds] for each in turns]
    _compare(f"{name}: a page, p95", *map(p95_milliseconds, visits))


PARTS = {
    "targets": partial(_closes, {"wide": close.WIDE, "many": close.MANY, "heavy": close.HEAVY}),
    "growth": partial(
        _closes, {"many, 10,000 calls": close.MANY_MORE, "wide, 240,000 rows": close.WIDE_SMALL}
    ),
    "shapes": partial(_closes, close.OTHER_SHAPES),
    "latency": _latency,
    "files": _files,
    "pages": _pages,
    "busy": _beside_long,
    "crowd": _crowd,
}
