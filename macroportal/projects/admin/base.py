"""The base of the admin's pages, which make every change through the services."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin, messages
from django.contrib.admin.actions import delete_selected
from django.contrib.admin.models import LogEntry
from django.contrib.admin.options import get_content_type_for_model
from django.db import connection
from django.db.models import Model, QuerySet
from django.forms.models import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_lazy

from macroportal.messages import Problem
from macroportal.projects.access import Actor, as_administrator
from macroportal.web.edits import merging
from macroportal.web.errors import add_problem, translated
from macroportal.web.templatetags.web import moment


def actor(request: HttpRequest) -> Actor:
    return as_administrator(request.user)


def list_url(model: type[Model], **filters: object) -> str:
    url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
    return f"{url}?{urlencode(filters)}" if filters else url


def link(url: str, text: object) -> str:
    return format_html('<a href="{}">{}</a>', url, text)


def time_column(field: str, label: Any) -> Any:
    """A sortable column that shows a time as the other pages do."""

    @admin.display(description=label, ordering=field)
    def column(instance: Model) -> str:
        return moment(getattr(instance, field)) or "-"

    column.__name__ = field
    return column


class ReadOnly:
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReadOnlyInline(ReadOnly, admin.TabularInline):  # type: ignore[type-arg]
    can_delete = False

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.fields


class ServiceAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """`save_model` and `delete_service` call services, whose problems are shown."""

    delete_service: Callable[[Actor, Any], None] | None = None
    title: Any = ""
    # Shown on the confirmation page: what else the deletion removes.
    delete_warning: Any = ""
    actions: Sequence[Any] = ["delete_selected"]
    change_form_template = "admin/object.html"
    change_list_template = "admin/list.html"
    delete_confirmation_template = "admin/delete.html"
    delete_selected_confirmation_template = "admin/delete.html"
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    # An administrator who is no member could not open the project's own pages.
    view_on_site = False

    def offered(self, instance: Any) -> list[str]:
        """The actions that get a button on the instance's own page."""
        return []

    def apply(
        self,
        request: HttpRequest,
        instances: Iterable[Model],
        service: Callable[[Actor, Any], object],
        done: str,
    ) -> None:
        """Call a service on each instance. `done` is a sentence about `%(names)s`."""
        names = []
        for instance in instances:
            name = str(instance)
            try:
                service(actor(request), instance)
                names.append(name)
            except Problem as problem:
                text = gettext("“%(name)s”: %(reason)s")
                reason = translated(problem.message)
                messages.error(request, text % {"name": name, "reason": reason})
        if names:
            more = ["…"] if len(names) > 20 else []
            messages.success(request, done % {"names": ", ".join(names[:20] + more)})

    # Saving

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Problem as problem:
            # The save was rolled back. Validate again, so that the form shows the problem.
            vars(request)["problem"] = problem
            return super().changeform_view(request, *args, **kwargs)

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """For a save, it is locked first, so that no other save comes between."""
        found = super().get_object(request, *args, **kwargs)
        if not (found and request.method == "POST" and connection.in_atomic_block):
            return found
        self.model.objects.select_for_update(no_key=True).filter(pk=found.pk).first()
        return super().get_object(request, *args, **kwargs)

    def stored_values(self, instance: Any, fields: list[str]) -> dict[str, Any]:
        """As the form's fields would give them."""
        return model_to_dict(instance, fields)

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form: Any = super().get_form(request, obj, change=change, **kwargs)
        if obj:
            editable = [name for name, field in form.base_fields.items() if not field.disabled]
            form = merging(form, self.stored_values(obj, editable))
        if "problem" not in vars(request):
            return form

        class Refused(form):  # type: ignore[misc]
            def full_clean(self) -> None:
                super().full_clean()
                add_problem(self, vars(request)["problem"])

        return Refused

    def formfield_for_dbfield(self, *args: Any, **kwargs: Any) -> Any:
        """Without the buttons that add and edit a related object in a pop-up."""
        field: Any = super().formfield_for_dbfield(*args, **kwargs)
        if field:
            field.widget = getattr(field.widget, "widget", field.widget)
        return field

    def render_change_form(  # type: ignore[override]
        self, request: HttpRequest, context: dict[str, Any], **kwargs: Any
    ) -> HttpResponse:
        if instance := kwargs.get("obj"):
            offered = self.offered(instance)
            context["buttons"] = [(n, getattr(self, n).short_description) for n in offered]
            context |= {"title": str(instance), "subtitle": None}
        context |= {"show_save_and_add_another": False, "show_save_and_continue": False}
        return super().render_change_form(request, context, **kwargs)

    def get_action_choices(self, request: HttpRequest, default_choices: Any = None) -> Any:
        return super().get_action_choices(request, [("", gettext("Choose…"))])

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = self.title or capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title})

    # Deleting

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.delete_service is not None

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """List only the selected objects, since their related rows may be very many."""
        return [str(instance) for instance in objs], {}, set(), []

    def delete_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        try:
            return super().delete_view(request, object_id, {"warning": self.delete_warning})
        except Problem as problem:
            messages.error(request, translated(problem.message))
            return redirect(f"{list_url(self.model)}{object_id}/change/")

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        assert self.delete_service
        self.delete_service(actor(request), obj)

    @admin.action(description=gettext_lazy("Delete…"), permissions=["delete"])
    def delete_selected(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
        assert self.delete_service
        if request.POST.get("post"):
            self.apply(request, chosen, self.delete_service, gettext("Deleted: %(names)s."))
            return None
        question: Any = delete_selected(self, request, chosen)
        question.context_data["warning"] = self.delete_warning
        return question  # type: ignore[no-any-return]

    # The services write the change log, so Django must not write it a second time.

    def log_addition(self, *args: Any, **kwargs: Any) -> Any:
        pass

    log_change = log_deletions = log_addition

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        kind = get_content_type_for_model(self.model).pk
        return redirect(list_url(LogEntry, content_type__id__exact=kind, object_id=object_id))
