from uuid import uuid4

from runs.engine.run.record_writer import RecordWriter
from runs.engine.run.records import CallRecord
from runs.models import State
from tests.fixtures import query


def test_a_worker_that_outlives_its_run_leaves_nothing_running(shop):
    run = shop.attempt(query("fail", "a", "select 1 / 0"))
    record = CallRecord(
        id=uuid4(), path="each", step="each", macro="m", revision=1, index=0, driver={}, inputs={}
    )
    writer = RecordWriter(run.id)
    for state, stored in ((State.RUNNING, []), (State.SUCCEEDED, ["succeeded"])):
        record.state = state
        writer.note(record)
        writer.flush()
        assert [call.state for call in run.calls.all()] == stored


def test_the_last_records_can_be_written_again_after_a_crash_has_lost_them(shop):
    run = shop.run(query("one", "a", "select 1"))
    writer = RecordWriter(run.id)
    writer.note(CallRecord(path="each", step="each", macro="m", revision=1, state=State.SUCCEEDED))
    for _ in range(2):
        writer.write_last()
        assert run.calls.all().delete()[0] == 1
