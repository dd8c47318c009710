"""Two people who edit one schedule."""

import pytest

from runs.models import Schedule
from runs.services import schedules
from runs.services.schedules import Settings
from tests.open_form import OpenForm
from tests.schedules.parts import LAST_MONTH, MONTHLY


def opened(client, schedule):
    return OpenForm(client, f"{schedule.get_absolute_url()}{schedule.pk}/edit/")


@pytest.fixture
def schedule(empty_shop, client):
    client.force_login(empty_shop.user)
    wanted = Settings("00 06 * * *", "UTC", {"year": 2026, "a": 1}, ["a@x.org", "b@x.org"])
    return schedules.create(empty_shop.user, empty_shop.put(MONTHLY), wanted)


def test_each_save_applies_only_what_its_author_changed(client, schedule):
    first, second = opened(client, schedule), opened(client, schedule)
    typed = {"relative-month": "previous_month_start", "variables": "year = 2026"}
    assert first.save(time="07:30", recipients="a@x.org", mail_on_warnings="on", **typed) == {}
    typed = {"variables": "a = 1\nyear = 2027", "recipients": "a@x.org, b@x.org, c@x.org"}
    assert second.save(time_zone="Europe/Paris", **typed) == {}
    saved = Schedule.objects.get()
    assert (saved.cron, saved.time_zone) == ("30 7 * * *", "Europe/Paris")
    assert saved.variables == LAST_MONTH | {"year": 2027}
    assert (saved.recipients, saved.mail_on_warnings) == (["a@x.org", "c@x.org"], True)


def test_a_clash_shows_both_sides_and_saving_again_replaces_no_more(client, schedule):
    first, second = opened(client, schedule), opened(client, schedule)
    first.save(time="07:00", variables="year = 2027", changed_only="on")
    errors = second.save(repeat="hour", variables="a = 2\nyear = 2027")
    assert "“Every day at 07:00”, and you have “Every hour, on the hour”" in errors.pop("repeat")
    assert "They saved nothing, and you have “a = 2”" in errors.pop("variables")
    assert (errors, Schedule.objects.get().cron) == ({}, "0 7 * * *")
    opened(client, schedule).save(time="08:00")
    assert "08:00" in second.save()["repeat"]
    assert second.save() == {}
    saved = Schedule.objects.get()
    assert (saved.cron, saved.changed_only) == ("0 * * * *", True)
    assert saved.variables == {"year": 2027, "a": "2"}


@pytest.mark.parametrize(
    "expression",
    [
        "5 6 * * *",
        "0 18 * * 1-5",
        "0 0 * * 7",
        "0 6 28 * *",
        "0 6 31 * *",
        "0 6 LW * *",
        "0 * * * *",
    ],
)
def test_saving_the_form_untouched_changes_nothing(client, schedule, expression):
    values = {"a": {"type": "date", "value": "2026-01-31"}, "b": "x\ny", "c": None, "d": " "}
    Schedule.objects.update(cron=expression, variables=values | LAST_MONTH)
    assert opened(client, schedule).save() == {}
    assert Schedule.objects.values_list("cron", "variables").get() == (
        expression,
        values | LAST_MONTH,
    )
