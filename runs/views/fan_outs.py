"""A fan-out's progress and calls. There may be 100,000, so the database counts them."""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil

from django.db.models import (
    Count,
    Exists,
    F,
    Func,
    Max,
    Min,
    OuterRef,
    Q,
    QuerySet,
    TextField,
)
from django.db.models.functions import Coalesce, Now
from django.utils.translation import gettext as _

from macroportal.web.notation import standard
from runs.models import Call, State, StepRun

MAX_BANDS = 60
WARNED = "warned"
HAS_WARNING = Q(detail__contains={"steps": [{"warnings": []}]})


@dataclass(frozen=True)
class Span:
    """The calls of one band of neighbouring driver rows that are in one state."""

    band: int
    state: str
    count: int
    first: int
    last: int
    start: datetime | None
    end: datetime


@dataclass(frozen=True)
class Share:
    # A state, `earlier` or `unstarted`.
    key: str
    label: str
    count: int

    @property
    def has_calls(self) -> bool:
        return self.count > 0 and self.key in State.values


@dataclass(frozen=True)
class Progress:
    step: StepRun
    total: int
    earlier: int
    band_size: int
    spans: list[Span]

    @property
    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for span in self.spans:
            counts[span.state] += span.count
        return counts

    @property
    def left(self) -> int:
        unstarted = max(self.total - self.earlier - self.counts.total(), 0)
        return unstarted + self.counts[State.RUNNING]

    @property
    def ended(self) -> int:
        return self.total - self.left

    @property
    def shares(self) -> list[Share]:
        counts = self.counts
        states = (State.SUCCEEDED, State.FAILED, State.STOPPED, State.RUNNING)
        unstarted = _("Waiting") if self.step.is_active else _("Never started")
        kept = _("Kept from an earlier run")
        return [
            *([Share("earlier", kept, self.earlier)] * bool(self.earlier)),
            *(Share(state.value, str(state.label), counts[state]) for state in states),
            Share("unstarted", unstarted, self.left - counts[State.RUNNING]),
        ]

    @property
    def time_left(self) -> timedelta | None:
        starts, made = [s.start for s in self.spans if s.start], self.ended - self.earlier
        if not (self.step.is_active and starts and made > 0 and self.left):
            return None
        elapsed = max(span.end for span in self.spans) - min(starts)
        return timedelta(seconds=ceil(elapsed.total_seconds() / made * self.left))


def progress(step: StepRun) -> Progress:
    total = step.detail["calls_total"]
    band_size = max(ceil(total / MAX_BANDS), 1)
    spans = (
        calls_of(step)
        .annotate(band=F("index") / band_size)
        .values_list("band", "state")
        .annotate(Count("index"), Min("index"), Max("index"), Min("started_at"))
        .annotate(end=Max(Coalesce("ended_at", Now())))
        .order_by("band")
    )
    earlier = step.detail.get("calls_before", 0)
    return Progress(step, total, earlier, band_size, [Span(*span) for span in spans])


def calls_of(step: StepRun) -> QuerySet[Call]:
    """The latest call for each driver row that was started."""
    calls = Call.objects.filter(run=step.run_id, path=step.path, parent=None)
    if "tries" in step.detail:
        later = calls.filter(index=OuterRef("index"), started_at__gt=OuterRef("started_at"))
        return calls.filter(~Exists(later))
    return calls


def chosen_calls(step: StepRun, state: str, text: str) -> QuerySet[Call]:
    calls = calls_of(step)
    if state in State.values:
        calls = calls.filter(state=state)
    elif state == WARNED:
        calls = calls.filter(HAS_WARNING)
    if text:
        values = Func(
            "driver",
            template="jsonb_path_query_array(%(expressions)s, '$[*][1]')::text",
            output_field=TextField(),
        )
        # A date or a number may be typed as the list shows it.
        typed, stored = (json.dumps(t, ensure_ascii=False)[1:-1] for t in (text, standard(text)))
        found = Q(driver_values__icontains=typed) | Q(driver_values__icontains=stored)
        calls = calls.alias(driver_values=values).filter(found)
    calls = calls.annotate(warned=HAS_WARNING, driver_types=F("detail__driver_types"))
    return calls.defer("detail", "inputs", "outputs").order_by("index")
