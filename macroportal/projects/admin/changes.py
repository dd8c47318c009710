"""Who changed what."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from macroportal.projects import audit
from macroportal.projects.admin.base import ReadOnly, ServiceAdmin, link, time_column
from macroportal.web.errors import translated


class KindFilter(admin.RelatedOnlyFieldListFilter):
    """Labels each kind as the list's column does, without Django's app names."""

    include_empty_choice = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = _("kind")

    def field_choices(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
        keys = [key for key, _label in super().field_choices(*args, **kwargs)]
        return [(kind.pk, capfirst(kind.name)) for kind in ContentType.objects.filter(pk__in=keys)]

    def has_output(self) -> bool:
        # Django ignores a filter that it hides, and an object's History relies on this one.
        return True


class UserFilter(admin.RelatedOnlyFieldListFilter):
    def queryset(self, request: Any, entries: Any) -> Any:
        own = entries.exclude(context__by_command=True) if self.lookup_val else entries
        return super().queryset(request, own)


@admin.register(LogEntry)
class ChangeAdmin(ReadOnly, ServiceAdmin):
    title = _("Who changed what")
    list_display = fields = ("when", "who", "project", "action", "kind", "subject", "detail")
    list_display_links = None
    list_select_related = ["user", "content_type", "context__project"]
    list_filter = [
        "action_time",
        "action_flag",
        ("content_type", KindFilter),
        "context__project",
        ("user", UserFilter),
    ]
    search_fields = ["object_repr", "change_message", "user__username", "context__project_name"]
    # Entries are only added, so ordering by key is ordering by time.
    ordering = ["-pk"]
    when = staticmethod(time_column("action_time", _("when")))

    @admin.display(description=_("user"))
    def who(self, entry: LogEntry) -> str:
        by_command = hasattr(entry, "context") and entry.context.by_command
        return gettext("Command line") if by_command else entry.user.username

    @admin.display(description=_("project"))
    def project(self, entry: LogEntry) -> str | None:
        if not hasattr(entry, "context") or not entry.context.project_name:
            return None
        if entry.context.project:
            return str(entry.context.project)
        return gettext("%(name)s (deleted)") % {"name": entry.context.project_name}

    @admin.display(description=_("action"))
    def action(self, entry: LogEntry) -> str:
        return entry.get_action_flag_display()

    @admin.display(description=_("kind"))
    def kind(self, entry: LogEntry) -> str | None:
        return capfirst(entry.content_type.name) if entry.content_type else None

    @admin.display(description=_("name"))
    def subject(self, entry: LogEntry) -> str:
        url = None if entry.is_deletion() else entry.get_admin_url()
        return link(url, entry.object_repr) if url else entry.object_repr

    @admin.display(description=_("detail"))
    def detail(self, entry: LogEntry) -> str:
        return translated(audit.detail_of(entry))
