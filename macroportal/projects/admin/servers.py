from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, F, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from macroportal.projects import services
from macroportal.projects.admin.base import ServiceAdmin, actor, link, list_url
from macroportal.projects.models import Project, Server


class ServerForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Server
        fields = ["name", "url", "takes_projects"]
        widgets = {"url": forms.TextInput({"autocomplete": "off", "class": "wide-field"})}
        help_texts = {
            "url": _(
                "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, on PostgreSQL 15 or later, with a "
                "role that has CREATEDB and CREATEROLE. The password is not shown again."
            ),
            "takes_projects": _(
                "A new project goes to the server that has the fewest, among those that take "
                "them. If none does, it goes to the main server."
            ),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.initial.pop("url", None) and self.instance.pk:
            self.fields["url"].required = False
            self.fields["url"].widget.attrs["placeholder"] = _("Leave it empty to keep it")

    def clean_url(self) -> str:
        return str(self.cleaned_data["url"] or self.instance.url)


@admin.register(Server)
class ServerAdmin(ServiceAdmin):
    form = ServerForm
    list_display = ["name", "location", "takes_projects", "projects"]
    delete_service = staticmethod(services.delete_server)
    delete_warning = _("Nothing on the server itself is deleted.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Server]:
        servers = Server.objects.annotate(project_count=Count("projects"), stored_url=F("url"))
        return servers.order_by("name")

    def get_readonly_fields(self, request: HttpRequest, obj: Server | None = None) -> list[str]:
        return ["location", "projects"] if obj else []

    def save_model(self, request: HttpRequest, obj: Server, form: Any, change: bool) -> None:
        services.save_server(actor(request), obj)

    @admin.display(description=_("address"))
    def location(self, server: Any) -> str:
        # Use the stored URL: after an invalid form, the instance holds the typed one.
        return Server(url=server.stored_url).address

    @admin.display(description=_("projects"), ordering="project_count")
    def projects(self, server: Any) -> str:
        return link(list_url(Project, server__id__exact=server.pk), server.project_count)
