"""How many calls a thread makes in its next transaction."""

from collections.abc import Sequence

from runs.engine.run.records import CallRecord

MOST_CALLS = 50
# About what a batch may take and give, so that progress shows and no large result is copied.
SECONDS, ROWS = 0.4, 10_000
# For all the threads together, since each table that is made holds locks until the commit.
MOST_TABLES = 400
GROWTH = 4
GIVE_UP_SECONDS = 10 * SECONDS
# Than a call made alone, which shows that the statement's plan is a bad one.
SLOWER_BY = 2


class BatchSize:
    """It starts with one call, grows while calls are small, and starts again after a failure."""

    def __init__(self, threads: int, outputs: int) -> None:
        self._threads = threads
        self._most = min(MOST_CALLS, MOST_TABLES // (threads * max(outputs, 1)))
        self._size = 1
        # What the last call took that was made alone.
        self._usual = 0.0

    def next(self, calls_left: int) -> int:
        """The last calls are shared among the threads."""
        return max(1, min(self._size, self._most, -(-calls_left // self._threads)))

    def start_again(self) -> None:
        self._size = 1

    def after_call(self, seconds: float, record: CallRecord) -> None:
        self._usual, self._size = seconds, 1
        if not any(step.report.sample for step in record.steps):
            self._grow(seconds, [record])

    def after_batch(self, seconds: float, records: Sequence[CallRecord]) -> None:
        if seconds > SLOWER_BY * self._usual * len(records):
            self.start_again()
        else:
            self._grow(seconds, records)

    def _grow(self, seconds: float, records: Sequence[CallRecord]) -> None:
        rows = sum(record.rows or 0 for record in records)
        self._size = int(len(records) * min(GROWTH, SECONDS / seconds, ROWS / max(rows, 1)))
