"""Whether runs can be started, for load balancers and for the admin."""

from dataclasses import dataclass

from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from runs.broker import NotifyBroker
from runs.presence import ClusterStatus, clusters


@dataclass(frozen=True)
class Health:
    clusters: tuple[ClusterStatus, ...]
    queue_length: int

    @property
    def workers(self) -> int:
        return sum(cluster.workers for cluster in self.clusters)

    @property
    def idle_workers(self) -> int:
        return sum(cluster.idle for cluster in self.clusters)

    @property
    def takes_work(self) -> bool:
        return any(cluster.takes_work for cluster in self.clusters)


def summary() -> Health:
    return Health(tuple(clusters()), NotifyBroker().queue_size())


@login_not_required
@never_cache
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        status = "ok" if summary().takes_work else "no workers"
    except Error:
        status = "no database"
    return JsonResponse({"status": status}, status=200 if status == "ok" else 503)
