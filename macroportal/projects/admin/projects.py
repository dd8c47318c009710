"""Projects and their members."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from macroportal.projects import services
from macroportal.projects.admin.base import ServiceAdmin, actor, link, list_url, time_column
from macroportal.projects.documents import Documents
from macroportal.projects.models import Member, Project, Server
from macroportal.projects.sizes import database_sizes


class NewProjectForm(forms.ModelForm):  # type: ignore[type-arg]
    owner = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"), label=_("Owner")
    )
    server = forms.ModelChoiceField(
        Server.objects.all(),
        label=_("Server"),
        required=False,
        empty_label=_("Automatic"),
        help_text=_("Where its tables are kept. It cannot be changed later."),
    )

    class Meta:
        model = Project
        fields = ["name", "owner", "server"]


@admin.register(Project)
class ProjectAdmin(ServiceAdmin):
    list_display = ["name", "slug", "place", "members", "size", "documents_size", "created"]
    list_filter = ["server"]
    search_fields = ["name", "slug"]
    delete_service = staticmethod(services.delete_project)
    delete_warning = _(
        "Their databases, roles, documents, workflows and runs are deleted for every member, "
        "for good."
    )
    created = staticmethod(time_column("created_at", _("created")))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Project]:
        projects = Project.objects.select_related("server").order_by("name", "slug")
        return projects.annotate(member_count=Count("members"))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        sizes = database_sizes(listing.result_list)
        for project in listing.result_list:
            project.size = sizes.get(project)
        return listing

    def get_form(self, request: HttpRequest, obj: Project | None = None, **kwargs: Any) -> Any:  # type: ignore[override]
        kwargs |= {} if obj else {"form": NewProjectForm}
        return super().get_form(request, obj, **kwargs)

    def get_readonly_fields(self, request: HttpRequest, obj: Project | None = None) -> list[str]:
        facts = ["slug", "place", "database_name", "size", "documents_size", "members", "created"]
        return facts if obj else []

    def get_fields(self, request: HttpRequest, obj: Project | None = None) -> list[Any]:
        return ["name", *(self.get_readonly_fields(request, obj) or ["owner", "server"])]

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Project:
        form.save(commit=False)
        if not change:
            return services.create_project_once(actor(request), **form.cleaned_data)
        project = Project.objects.get(pk=form.instance.pk)
        if form.cleaned_data["name"] != project.name:
            services.rename_project(actor(request), project, form.cleaned_data["name"])
        return project

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        """Nothing to do: `save_form` has already created it through the service."""

    @admin.display(description=_("server"), ordering="server__name")
    def place(self, project: Project) -> str:
        return project.server.name if project.server else gettext("Main server")

    @admin.display(description=_("database"))
    def database_name(self, project: Project) -> str:
        return project.database.name

    @admin.display(description=_("members"), ordering="member_count")
    def members(self, project: Any) -> str:
        return link(list_url(Member, project__id__exact=project.pk), project.member_count)

    @admin.display(description=_("database size"))
    def size(self, project: Any) -> str:
        size = project.size if hasattr(project, "size") else database_sizes([project]).get(project)
        return gettext("Unreachable") if size is None else filesizeformat(size)

    @admin.display(description=_("size of documents"))
    def documents_size(self, project: Project) -> str:
        return filesizeformat(Documents(project).size())


@admin.register(Member)
class MemberAdmin(ServiceAdmin):
    list_display = ["user", "project", "role"]
    fields = ["project", "user", "role"]
    list_filter = ["role", "project"]
    search_fields = ["user__username", "project__name"]
    ordering = ["project__name", "user__username"]
    delete_service = staticmethod(services.remove_member)
    delete_warning = _("They lose their access to the project. Their accounts stay.")

    def get_readonly_fields(self, request: HttpRequest, obj: Member | None = None) -> list[str]:
        return ["project", "user"] if obj else []

    def save_model(self, request: HttpRequest, obj: Member, form: Any, change: bool) -> None:
        obj.pk = services.set_member(actor(request), obj.project, obj.user.username, obj.role)[0].pk
