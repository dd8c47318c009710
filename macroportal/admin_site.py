"""The admin's frame: its tabs, its first page and its door."""

from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.decorators import method_decorator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from runs import health, presence
from runs.models import Run, State
from runs.models.run import ACTIVE

TABS = {
    "auth_user": ("user", _("Users")),
    "projects_member": ("users", _("Members")),
    "projects_apitoken": ("key", _("Tokens")),
    "projects_project": ("box", _("Projects")),
    "projects_server": ("database", _("Servers")),
    "connections_connection": ("plug", _("Connections")),
    "workflows_workflow": ("route", _("Workflows")),
    "runs_run": ("player-play", _("Runs")),
    "runs_schedule": ("calendar-time", _("Schedules")),
    "admin_logentry": ("history", _("Changes")),
}


class BackOffice(admin.AdminSite):
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and getattr(request.user, "is_superuser", False)

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """There is one sign-in page, so one throttle."""
        if self.has_permission(request):
            return redirect("admin:index")
        if request.user.is_authenticated:
            raise PermissionDenied(gettext("These pages are for administrators."))
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("account")

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        tabs = [(reverse(f"admin:{name}_changelist"), *tab) for name, tab in TABS.items()]
        return super().each_context(request) | {"tabs": tabs}

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        since = timezone.now() - timedelta(days=1)
        recent = Run.objects.filter(Q(state__in=ACTIVE) | Q(ended_at__gte=since))
        context = {
            "title": gettext("Health"),
            "health": health.summary(),
            "key_fingerprint": presence.fingerprint(),
            "since": since.isoformat(),
            "runs": recent.aggregate(
                waiting_since=Min("created_at", filter=Q(state=State.QUEUED)),
                **{state: Count("pk", filter=Q(state=state)) for state in State.values},
            ),
        }
        return render(request, "admin/health.html", self.each_context(request) | context)
