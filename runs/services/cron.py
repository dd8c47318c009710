"""The times that a cron expression stands for in a time zone."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from macroportal.messages import Invalid, Message

MAX_LENGTH = 200
FIELDS = {
    "minute": Message("The minute, the first of the five parts, goes from 0 to 59."),
    "hour": Message("The hour, the second of the five parts, goes from 0 to 23."),
    "day-of-month": Message(
        "The day, the third of the five parts, is one that the month has, or L for its last."
    ),
    "month": Message("The month, the fourth of the five parts, goes from 1 to 12."),
    "day-of-week": Message("The weekday, the last of the five parts, goes from 0 (Sunday) to 7."),
}
FIVE_PARTS = Message(
    "A cron expression has five parts: minute, hour, day, month and weekday, as in 30 6 * * 1-5."
)


@cache
def time_zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def times_after(moment: datetime, cron: str, time_zone: str) -> Iterator[datetime]:
    """Rising times in UTC, since two local times compare equal in the hour that comes twice."""
    for local in CronSim(cron, moment.astimezone(ZoneInfo(time_zone))):
        if (time := local.astimezone(UTC)) > moment:
            moment = time
            yield time


def times_before(moment: datetime, cron: str, time_zone: str) -> Iterator[datetime]:
    """Falling times in UTC."""
    for local in CronSim(cron, moment.astimezone(ZoneInfo(time_zone)), reverse=True):
        if (time := local.astimezone(UTC)) < moment:
            moment = time
            yield time


def first_after(moment: datetime, cron: str, time_zone: str) -> datetime:
    """Raises `Invalid` for an expression or a zone that gives no time."""
    if time_zone not in time_zones():
        said = Message(
            "There is no time zone “%(name)s”. Give one like Europe/Paris.", name=time_zone
        )
        raise Invalid([(("time_zone",), said)])
    said = FIVE_PARTS
    if len(cron.split()) == 5 and cron.isascii() and len(cron) <= MAX_LENGTH:
        try:
            return next(times_after(moment, cron, time_zone))
        except CronSimError as error:
            said = FIELDS.get(str(error).removeprefix("Bad "), FIVE_PARTS)
        except StopIteration:
            said = Message("No date fits this expression.")
        # cronsim lets these out for a step on a step, as in 1#2/2.
        except (AssertionError, TypeError):
            pass
    raise Invalid([(("cron",), said)])
