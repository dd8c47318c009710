"""The times that a cron expression stands for in a time zone."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from operator import gt, lt
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from macroportal.messages import Invalid, Message

MAX_LENGTH = 200
_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)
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
    return _in_order(moment, cron, ZoneInfo(time_zone), backwards=False)


def times_before(moment: datetime, cron: str, time_zone: str) -> Iterator[datetime]:
    """Falling times in UTC."""
    return _in_order(moment, cron, ZoneInfo(time_zone), backwards=True)


def day_due(time: datetime, cron: str, time_zone: str) -> date:
    """The day that a time is for. That is the day before, if the clocks skipped up to midnight."""
    zone, time = ZoneInfo(time_zone), time.astimezone(UTC)
    now, just_before = (_on_clock(one, zone) for one in (time, time - timedelta(seconds=1)))
    if now - just_before > _MINUTE and not _keeps_interval(cron):
        now = min(now, next(CronSim(cron, just_before), now))
    return now.date()


def _in_order(
    moment: datetime, cron: str, zone: ZoneInfo, *, backwards: bool
) -> Iterator[datetime]:
    """cronsim is given no zone: it goes round for ever in an hour skipped before midnight."""
    first, is_later = (max, lt) if backwards else (min, gt)
    # Around a change of the clocks, one of the two offsets may be the one that matters.
    offsets = ((moment + days * _DAY).astimezone(zone).utcoffset() for days in (-1, 1))
    start = first(_on_clock(moment, UTC) + (offset or timedelta()) for offset in offsets)
    waiting: set[datetime] = set()
    for on_clock in CronSim(cron, start, reverse=backwards):
        if found := _times_at(on_clock, zone, keeps_interval=_keeps_interval(cron)):
            waiting.update(found)
            while waiting and not is_later(time := first(waiting), first(found)):
                waiting.remove(time)
                if is_later(time, moment):
                    moment = time
                    yield time


def _times_at(on_clock: datetime, zone: ZoneInfo, *, keeps_interval: bool) -> list[datetime]:
    """When to run for a time on the clock, which may show it twice or never."""
    both = (on_clock.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    found = [time for time in both if _on_clock(time, zone) == on_clock]
    if keeps_interval:
        return found
    while not found:
        on_clock += _MINUTE
        found = _times_at(on_clock, zone, keeps_interval=True)
    return found[:1]


def _keeps_interval(cron: str) -> bool:
    return any(part.startswith("*") for part in cron.split()[:2])


def _on_clock(time: datetime, zone: tzinfo) -> datetime:
    return time.astimezone(zone).replace(tzinfo=None)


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
