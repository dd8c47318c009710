"""What will keep a schedule from starting is known before it is due."""

import pytest
from django.contrib.auth.models import User

from macroportal.projects.models import Member, Role
from runs.models import Run, Schedule
from runs.services.schedule_checks import why_not_start
from tests.fixtures import query
from tests.unattended.test_schedules import due_schedule


def close(text, **variables):
    return {"name": "close", "variables": variables, "steps": [query("q", "out", text)]}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda shop: Member.objects.update(role=Role.VIEWER), "may no longer run"),
        (lambda shop: User.objects.update(is_active=False), "may no longer run"),
        (lambda shop: shop.put({"name": "close", "type": "macro"}), "is a macro"),
        (lambda shop: shop.put(close("select {years}", years=1)), "Did you mean “years”?"),
        (lambda shop: shop.put(close("select {year}, {entity}", year=1)), "entity"),
    ],
)
def test_what_would_stop_a_schedule_is_named(empty_shop, change, said):
    assert why_not_start(due_schedule(empty_shop, variables={"year": 2026})) is None
    change(empty_shop)
    assert said in str(why_not_start(Schedule.objects.get()))
    assert not Run.objects.exists()
