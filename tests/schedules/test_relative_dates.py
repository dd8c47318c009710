"""Schedule values that follow the due time."""

from datetime import date, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from django.utils import timezone

from macroportal.messages import Invalid
from macroportal.projects import services
from macroportal.warehouse.sql.values import Value
from runs.models import Firing, Run, Schedule
from runs.services import cron, firing, notices, schedules
from runs.services.relative_dates import RelativeDate, dates_at
from runs.services.schedules import Settings
from tests.fixtures import port, query, text_of
from tests.schedules.parts import LAST_MONTH, MONTHLY, USUAL, at
from tests.workflows.parts import calls, figure


def due_since(shop, monkeypatch, first, now, variables=LAST_MONTH):
    """At 00:30 in Paris on the first of each month, which in UTC is still the month before."""
    wanted = Settings("30 0 1 * *", "Europe/Paris", variables, ["team@example.com"])
    schedules.create(shop.user, shop.put(MONTHLY), wanted)
    Schedule.objects.update(next_at=at(first))
    monkeypatch.setattr(timezone, "now", lambda: at(now))


@pytest.mark.parametrize(
    ("due", "zone", "expected"),
    [
        (
            "2027-12-31 23:30",
            "Europe/Paris",
            "28-01-01 27-12-31 28-01-01 28-01-31 27-12-01 27-12-31",
        ),
        (
            "2028-03-01 02:00",
            "America/Lima",
            "28-02-29 28-02-28 28-02-01 28-02-29 28-01-01 28-01-31",
        ),
        ("2028-03-31 12:00", "UTC", "28-03-31 28-03-30 28-03-01 28-03-31 28-02-01 28-02-29"),
    ],
)
def test_each_date_is_worked_out_in_the_schedules_zone(due, zone, expected):
    found = dates_at(
        at(due), "0 6 * * *", zone, {choice: choice.to_json() for choice in RelativeDate}
    )
    assert " ".join(f"{day:%y-%m-%d}" for day in found.values()) == expected


def test_an_hour_skipped_before_midnight_loses_no_day_and_doubles_none():
    """In Nuuk, Saturday 28 March 2026 has no 23:30."""
    zone, start = "America/Nuuk", at("2026-03-27 12:00")
    times = list(islice(cron.times_after(start, "30 23 * * *", zone), 3))
    assert times == [at("2026-03-28 01:30"), at("2026-03-29 01:00"), at("2026-03-30 00:30")]
    due = {"day": RelativeDate.DUE_DATE.to_json()}
    assert [dates_at(time, "30 23 * * *", zone, due)["day"].day for time in times] == [27, 28, 29]
    assert dates_at(times[1], "0 0 * * *", zone, due)["day"].day == 29


@pytest.mark.parametrize("expression", ["*/30 * * * 6", "*/30 2,23 * * *", "0,30 0-2,23 * * *"])
def test_times_are_those_of_the_clock_through_any_change(expression):
    for zone, change in [
        ("America/Nuuk", "2026-03-29 01:00"),
        ("America/Nuuk", "2026-10-25 01:00"),
        ("America/Santiago", "2026-09-06 04:00"),
        ("Australia/Lord_Howe", "2026-04-04 15:00"),
    ]:
        start, *halves, end = (at(change) + timedelta(minutes=30 * n) for n in range(-96, 96))
        wanted = set(islice(CronSim(expression, start.replace(tzinfo=None) - timedelta(1)), 99))
        shown = {t: t.astimezone(ZoneInfo(zone)) for t in halves}
        expected = {t for t in halves if shown[t].replace(tzinfo=None) in wanted}
        if not expression.startswith("*"):
            # A repeated time runs once, and a skipped one at the change.
            expected = {t for t in expected | {at(change)} if not shown[t].fold}
        rising = list(takewhile(end.__gt__, cron.times_after(start, expression, zone)))
        falling = list(takewhile(start.__lt__, cron.times_before(end, expression, zone)))
        assert rising == falling[::-1] == sorted(expected), (zone, change)


def test_each_missed_time_gets_its_own_run_in_order(empty_shop, monkeypatch):
    due_since(empty_shop, monkeypatch, "2026-12-31 23:30", "2027-03-15 12:00")
    assert schedules.next_times(Schedule.objects.get())[1] == at("2027-01-31 23:30")
    closed = []
    for _ in range(3):
        firing.fire_due()
        firing.fire_due()
        empty_shop.finish(Run.objects.get(state="queued"))
        closed += empty_shop.rows("out")[0]
    firing.fire_due()
    assert closed == [date(2026, 12, 1), date(2027, 1, 1), date(2027, 2, 1)]
    assert (Run.objects.count(), Schedule.objects.get().next_at) == (3, at("2027-03-31 22:30"))


@pytest.mark.parametrize(
    ("missed", "dropped"), [(100, ""), (102, "2019-01-01 00:30 to 2019-02-01")]
)
def test_times_past_the_limit_are_named_and_mailed(
    empty_shop, monkeypatch, mailoutbox, missed, dropped
):
    now = date(2019, 1, 15) + timedelta(days=30.44 * (missed - 1))
    due_since(empty_shop, monkeypatch, "2018-12-31 23:30", f"{now} 12:00")
    firing.fire_due()
    firing.fire_due()
    assert Run.objects.get().variables["month"]["value"] == (
        "2019-02-01" if dropped else "2018-12-01"
    )
    if dropped:
        assert dropped in text_of(Firing.objects.get(run=None).error)
        monkeypatch.undo()
        notices.send_due()
        assert dropped in mailoutbox[0].body


def test_a_relative_date_takes_the_type_of_its_variable_or_is_refused(empty_shop):
    usual = USUAL | {"plain": "2020-01-01", "text": {"type": "string", "value": ""}}
    workflow = empty_shop.put(MONTHLY | {"variables": usual})
    day = {"relative": "due_date"}
    for name, value, said in [
        ("year", day, "cannot take a date"),
        ("period", day, "Did you mean “month”?"),
        ("mnoth", day, "Did you mean “month”?"),
        ("month", {"relative": "last_month"}, "previous_month_start"),
        ("month", {"relative": ["due_date"]}, "previous_month_start"),
        ("month", day | {"value": 1}, "the one key"),
    ]:
        with pytest.raises(Invalid, match=said) as raised:
            schedules.create(empty_shop.user, workflow, Settings("0 6 * * *", "UTC", {name: value}))
        assert raised.value.errors[0][0] == ("variables", name)
    given = dict.fromkeys(["month", "plain", "text", "other"], day)
    schedules.create(empty_shop.user, workflow, Settings("0 6 * * *", "UTC", given))
    Schedule.objects.update(next_at=timezone.now())
    firing.fire_due()
    types = {name: value.type for name, value in Run.objects.get().scope.given.items()}
    assert types == {"month": "date", "plain": "unknown", "text": "text", "other": "date"}


@pytest.mark.slow
def test_a_value_that_would_not_reach_the_steps_is_refused(empty_shop):
    shop = empty_shop
    for name, value in USUAL.items():
        services.set_variable(shop.user, shop.project, name, Value.from_json(value))
    shop.put(figure("takes", "{month} + {year}"))
    shop.put(figure("stores", "{month}") | {"variables": USUAL})
    given = figure("given", "{month}")
    shop.put(given | {"ports": [*given["ports"], port("month", "input", "scalar", type="date")]})
    period = {
        "variables": {"period": USUAL["month"]},
        "steps": [query("q", "t", "select {period}")],
    }
    shop.put({"name": "inner", **period})

    def schedule(steps, variables=LAST_MONTH):
        workflow = shop.put({"name": "main", "steps": steps})
        schedules.create(shop.user, workflow, Settings("0 6 1 * *", "UTC", variables))

    for steps, variables, said in [
        ([calls("takes")], LAST_MONTH, "“takes” uses {month}"),
        ([calls("takes"), *MONTHLY["steps"]], LAST_MONTH, "“takes” uses {month}"),
        ([calls("takes")], {"year": 2027}, "“takes” uses {year}"),
        ([calls("stores")], LAST_MONTH, "“stores” uses {month}"),
        ([{"name": "r", "type": "run_workflow", "workflow": "inner"}], LAST_MONTH, "“period”?"),
    ]:
        with pytest.raises(Invalid, match=said):
            schedule(steps, variables)
    schedule([calls("given", inputs={"month": {"value": "{month}"}})])
    Schedule.objects.update(next_at=(now := timezone.now()))
    firing.fire_due()
    shop.finish(Run.objects.get())
    assert shop.rows("result") == [(RelativeDate.PREVIOUS_MONTH_START.on(now.date()),)]


def test_the_api_gives_the_values_of_each_next_time_and_refuses_a_stale_put(
    empty_shop, client, monkeypatch
):
    def send(method, url, variables, **headers):
        body = {"cron": "30 0 1 * *", "time_zone": "Europe/Paris", "variables": variables}
        headers["Authorization"] = f"Bearer {secret}"
        return method(url, body, content_type="application/json", headers=headers)

    empty_shop.put(MONTHLY)
    _, secret = services.create_token(empty_shop.user, "test")
    monkeypatch.setattr(timezone, "now", lambda: at("2026-12-15 12:00"))
    url = f"/api/v1/projects/{empty_shop.project.slug}/workflows/close/schedules/"
    for wrong in ({"relative": "soon"}, {"other": 1}, [1]):
        [error] = send(client.post, url, {"month": wrong}).json()["errors"]
        assert error["path"] == "variables.month"
    made = send(client.post, url, LAST_MONTH | {"year": 2026})
    answer = made.json()
    assert (answer["variables"], answer["obstacle"]) == (LAST_MONTH | {"year": 2026}, "")
    months = ["2026-12-01", "2027-01-01", "2027-02-01", "2027-03-01", "2027-04-01"]
    assert answer["next_variables"] == [{"month": month, "year": 2026} for month in months]
    own, read = f"{url}{answer['id']}/", {"If-Match": made["ETag"]}
    assert [send(client.put, own, {"year": n}, **read).status_code for n in (1, 2)] == [200, 409]
    assert Schedule.objects.get().variables == {"year": 1}
