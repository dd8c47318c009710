"""Workflows to schedule, and schedules that are due."""

from datetime import UTC, datetime, timedelta

import psycopg
from django.utils import timezone

from runs.models import Schedule
from runs.services import schedules
from runs.services.schedules import Settings
from tests.fixtures import query

LAST_MONTH = {"month": {"relative": "previous_month_start"}}
USUAL = {"month": {"type": "date", "value": "2020-01-01"}, "year": 2020}
MONTHLY = {"name": "close", "variables": USUAL, "steps": [query("q", "out", "select {month} as m")]}
YEARLY = {"name": "close", "variables": {"year": 2025}, "steps": [query("q", "t", "select {year}")]}


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def due_schedule(shop, text="select {year} as year", ago=timedelta(minutes=1), **more):
    steps = [query("q", "out", text)]
    workflow = shop.put({"name": "close", "variables": {"year": 2025}, "steps": steps})
    wanted = {"recipients": ["team@example.com"], "origin": "http://portal.test", **more}
    schedule = schedules.create(shop.user, workflow, Settings("0 6 1 1 *", "UTC", **wanted))
    Schedule.objects.update(next_at=timezone.now() - ago)
    return schedule


def make_due(server, schedule):
    with psycopg.connect(server.database_url) as application:
        application.execute("update runs_schedule set next_at = now() where id = %s", [schedule])
