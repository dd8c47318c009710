"""What will keep a schedule from starting is known before it is due."""

import pytest
from django.contrib.auth.models import User

from macroportal.projects.models import Member, Role
from runs.models import Run, Schedule
from runs.services import firing, notices, schedules
from runs.services.schedule_checks import why_not_start
from tests.fixtures import call, port, query, total_macro
from tests.schedules.parts import due_schedule


def close(text, **variables):
    return {"name": "close", "variables": variables, "steps": [query("q", "out", text)]}


def call_with_an_unbound_input(shop):
    shop.put(total_macro())
    shop.put(close("", year=1) | {"steps": [call()]})
    ports = [*total_macro()["ports"], port("rate", "input", "scalar")]
    shop.put(total_macro() | {"ports": ports})


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda shop: Member.objects.update(role=Role.VIEWER), "may no longer run"),
        (lambda shop: User.objects.update(is_active=False), "may no longer run"),
        (lambda shop: shop.put({"name": "close", "type": "macro"}), "is a macro"),
        (lambda shop: shop.put(close("select {years}", years=1)), "Did you mean “years”?"),
        (lambda shop: shop.put(close("select {year}, {entity}", year=1)), "entity"),
        (call_with_an_unbound_input, "“rate” is not bound"),
    ],
)
def test_what_would_stop_a_schedule_is_named(empty_shop, change, said):
    assert why_not_start(due_schedule(empty_shop, variables={"year": 2026})) is None
    change(empty_shop)
    assert said in str(why_not_start(Schedule.objects.get()))
    assert not Run.objects.exists()


def test_the_owners_hear_once_before_it_is_due_and_again_when_it_is(empty_shop, mailoutbox, client):
    def told():
        firing.flag_obstacles()
        notices.send_due()
        found = [(*mail.to, mail.subject.rpartition("” ")[2]) for mail in mailoutbox]
        mailoutbox.clear()
        return sorted(found)

    people = {}
    for role in Role.values:
        people[role] = User.objects.create_user(f"an-{role}", f"{role}@example.com")
        Member.objects.create(project=empty_shop.project, user=people[role], role=role)
    schedule = due_schedule(empty_shop, recipients=["left@example.com"])
    assert told() == []
    Member.objects.filter(user=empty_shop.user).delete()
    assert told() == [("left@example.com", "cannot start"), ("owner@example.com", "cannot start")]
    assert told() == []
    client.force_login(people["viewer"])
    assert "Its next run cannot start" in client.get(schedule.get_absolute_url()).text
    workflows = f"{empty_shop.project.get_absolute_url()}workflows/"
    assert "Schedule cannot start" in client.get(workflows).text
    User.objects.filter(email="owner@example.com").update(email="")
    firing.fire_due()
    assert told() == [(f"{who}@example.com", "could not start") for who in ("editor", "left")]
    schedules.update(people["editor"], schedule, schedules.Settings(schedule.cron, "UTC"))
    assert (told(), Schedule.objects.get().obstacle) == ([], None)
    assert "Schedule cannot start" not in client.get(workflows).text
