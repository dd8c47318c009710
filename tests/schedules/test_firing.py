import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import islice

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from macroportal.messages import Conflict, Invalid
from macroportal.projects.models import Member, Role
from runs.models import Firing, Run, Schedule
from runs.services import cron, firing, notices, schedules
from runs.services.schedules import Settings
from tests.fixtures import text_of
from tests.schedules.parts import at, due_schedule


@pytest.mark.parametrize(
    ("expression", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-27 12:00", ["2027-03-28 01:00", "2027-03-29 00:30"]),
        ("0,30 2,3 * * *", "2027-03-27 12:00", ["2027-03-28 01:00", "2027-03-28 01:30"]),
        ("30 2 * * *", "2027-10-30 12:00", ["2027-10-31 00:30", "2027-11-01 01:30"]),
        ("30 2 * * *", "2027-10-31 01:10", ["2027-11-01 01:30", "2027-11-02 01:30"]),
        ("0 * * * *", "2027-10-30 23:30", ["2027-10-31 00:00", "2027-10-31 01:00"]),
    ],
)
def test_a_clock_change_neither_skips_nor_repeats_a_run(expression, start, expected):
    first = cron.first_after(at(start), expression, "Europe/Paris")
    second = cron.first_after(first, expression, "Europe/Paris")
    assert [first, second] == list(map(at, expected))


parts = st.lists(st.sampled_from([*"*,-/#L01279", "LW", "30", "MON", "²"]), min_size=1, max_size=5)


@settings(max_examples=500)
@given(st.integers(0, 4), parts.map("".join), st.sampled_from(["UTC", "Australia/Lord_Howe"]))
def test_an_expression_gives_rising_times_or_a_clear_error(place, part, zone):
    expression = " ".join(part if index == place else "*" for index in range(5))
    start = at("2027-04-03 14:00")
    try:
        cron.first_after(start, expression, zone)
    except Invalid as invalid:
        assert invalid.errors[0][0] == ("cron",)  # noqa: PT017
    else:
        times = [start, *islice(cron.times_after(start, expression, zone), 4)]
        assert times == sorted(set(times))
        back = cron.times_before(times[-1], expression, zone)
        assert list(islice(back, len(times) - 2)) == times[-2:0:-1]


def test_missed_times_run_once_with_the_variables_and_as_the_author(empty_shop, mailoutbox):
    schedule = due_schedule(empty_shop, ago=timedelta(days=2000), variables={"year": "2026"})
    firing.fire_due()
    run = empty_shop.finish(Run.objects.get())
    firing.fire_due()
    notices.send_due()
    assert (Run.objects.get().firing.schedule, run.user) == (schedule, empty_shop.user)
    assert empty_shop.rows("out") == [(2026,)]
    assert Schedule.objects.get().next_at > timezone.now()
    assert (mailoutbox, Firing.objects.get().is_reported) == ([], True)


def test_many_housekeepers_start_one_run(transactional_db, empty_shop):
    due_schedule(empty_shop)
    due, together = Schedule.objects.get().next_at, threading.Barrier(6)

    def housekeep(_):
        together.wait()
        firing.fire_due()
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(housekeep, range(6)))
    empty_shop.finish(Run.objects.get())
    Schedule.objects.update(next_at=due)
    firing.fire_due()
    assert Run.objects.count() == 1


def test_runs_do_not_pile_up_behind_one_that_waits(empty_shop):
    due_schedule(empty_shop)
    firing.fire_due()
    Schedule.objects.update(next_at=timezone.now())
    firing.fire_due()
    empty_shop.finish(Run.objects.get())
    firing.fire_due()
    assert Run.objects.count() == 2


def test_a_pause_is_not_made_up_for(empty_shop):
    schedule = due_schedule(empty_shop)
    for paused in (True, False):
        assert schedules.set_paused(empty_shop.user, schedule, paused).paused == paused
        firing.fire_due()
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda shop: Member.objects.update(role=Role.VIEWER), "may no longer run"),
        (lambda shop: Member.objects.all().delete(), "may no longer run"),
        (lambda shop: User.objects.all().delete(), "may no longer run"),
        (lambda shop: shop.put({"name": "close", "type": "macro"}), "is a macro"),
    ],
)
def test_a_run_that_cannot_start_is_recorded_and_mailed(empty_shop, mailoutbox, change, said):
    schedule = due_schedule(empty_shop)
    change(empty_shop)
    firing.fire_due()
    notices.send_due()
    assert not Run.objects.exists()
    assert said in text_of(Firing.objects.get().error)
    assert said in mailoutbox[0].body
    assert schedule.get_absolute_url() in mailoutbox[0].body


def test_whoever_edits_a_schedule_becomes_its_author_and_a_due_time_is_kept(empty_shop):
    schedule, other = due_schedule(empty_shop), User.objects.create_user("other")
    Member.objects.create(project=empty_shop.project, user=other, role=Role.EDITOR)
    schedules.update(other, schedule, Settings(schedule.cron, "UTC", {"year": 1}))
    firing.fire_due()
    assert Run.objects.get().user == other


def test_what_would_fail_at_night_is_refused_on_saving(shop):
    workflow = due_schedule(shop).workflow
    for path, wanted in {
        ("cron",): Settings("0 0 31 2 *", "UTC"),
        ("time_zone",): Settings("* * * * *", "Paris"),
        ("variables", "year"): Settings("* * * * *", "UTC", {"year": "2.7"}),
        ("variables", "yaer"): Settings("* * * * *", "UTC", {"yaer": 2026}),
        ("recipients",): Settings("* * * * *", "UTC", recipients=["a@example.com\nBcc: b"]),
    }.items():
        with pytest.raises(Invalid) as raised:
            schedules.create(shop.user, workflow, wanted)
        assert raised.value.errors[0][0] == path
    macro = shop.project.workflows.get(name="total")
    with pytest.raises(Conflict, match="is a macro"):
        schedules.create(shop.user, macro, Settings("* * * * *", "UTC"))


def test_a_viewer_sees_why_a_run_did_not_start_in_a_constant_number_of_queries(
    empty_shop, client, django_assert_num_queries
):
    first = due_schedule(empty_shop)
    Member.objects.update(role=Role.VIEWER)
    firing.fire_due()
    client.force_login(empty_shop.user)
    page = client.get(first.get_absolute_url()).text
    assert "may no longer run" in page
    assert not any(control in page for control in ("New schedule", "Pause", "Edit…", "Delete…"))
    Member.objects.update(role=Role.EDITOR)
    with CaptureQueriesContext(connection) as queries:
        client.get(first.get_absolute_url())
    count = len(queries)
    for _ in range(3):
        due_schedule(empty_shop)
        firing.fire_due()
    with django_assert_num_queries(count):
        client.get(first.get_absolute_url())
