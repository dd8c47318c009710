"""The geometry of a timeline: time runs across in per cent, and driver rows down in pixels."""

from dataclasses import dataclass
from datetime import timedelta

from runs.models import State
from runs.views.fan_outs import Span

HEIGHT = 180
MAX_ROW_HEIGHT = 14
MIN_WIDTH = 0.4
TICKS = (0, 25, 50, 75, 100)


@dataclass(frozen=True)
class Bar:
    span: Span
    x: float
    width: float
    y: int
    duration: timedelta


@dataclass(frozen=True)
class Timeline:
    bars: list[Bar]
    bar_height: int
    height: int
    ticks: list[tuple[int, timedelta]]


def timeline(spans: list[Span]) -> Timeline | None:
    # A call that was recovered after a crash has no times.
    timed = [(span, span.start) for span in spans if span.start]
    if not timed:
        return None
    origin = min(start for _, start in timed)
    length = max(max(span.end for span, _ in timed) - origin, timedelta(milliseconds=1))
    rows = {band: row for row, band in enumerate(sorted({span.band for span, _ in timed}))}
    row_height = min(HEIGHT // len(rows), MAX_ROW_HEIGHT)
    bars = []
    # What did not succeed is drawn last, so that one failure among thousands still shows.
    for span, start in sorted(timed, key=lambda pair: pair[0].state != State.SUCCEEDED):
        width = max((span.end - start) / length * 100, MIN_WIDTH)
        x = min((start - origin) / length * 100, 100 - width)
        y = rows[span.band] * row_height
        bars.append(Bar(span, round(x, 2), round(width, 2), y, span.end - start))
    ticks = [(share, length * share / 100) for share in TICKS]
    return Timeline(bars, row_height - (row_height > 4), row_height * len(rows), ticks)
