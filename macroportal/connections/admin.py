from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseRedirect
from django.utils.decorators import method_decorator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters

from macroportal.connections import services
from macroportal.connections.models import Connection
from macroportal.messages import Invalid, Message, Problem
from macroportal.outside.address import Address
from macroportal.projects.admin.base import ServiceAdmin, actor, list_url
from macroportal.projects.models import Project
from macroportal.web.errors import translated


class UrlInput(forms.TextInput):
    def format_value(self, value: Any) -> str | None:
        """A form that was refused does not send back a password that was typed in the URL."""
        try:
            return Address.parse(value or "").url
        except Problem:
            return None


class ConnectionForm(forms.ModelForm):  # type: ignore[type-arg]
    url = forms.CharField(
        label=_("URL"),
        max_length=1000,
        widget=UrlInput({"autocomplete": "off", "class": "wide-field"}),
        help_text=_(
            "postgresql://USER@HOST:PORT/DATABASE, or the same with mariadb://, mysql:// or "
            "mssql://. Take an account that can only read."
        ),
    )
    password = forms.CharField(
        label=_("Password"),
        required=False,
        strip=False,
        max_length=1000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("It is never shown again. Leave it empty to keep it, unless the URL changes."),
    )

    # By slug, since two projects may have one name.
    projects = forms.MultipleChoiceField(
        label=_("Projects"),
        required=False,
        choices=lambda: [(p.slug, f"{p.name} ({p.slug})") for p in Project.objects.all()],
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Their editors can import all that the account can read."),
    )

    class Meta:
        model = Connection
        fields = ["name", "url", "password", "projects"]
        help_texts = {"name": _("Such as erp. Steps name it, so it cannot be changed.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["projects"] = [project.slug for project in self.initial.get("projects", ())]

    def clean_url(self) -> str:
        """Without its password, since a clash with someone else's change quotes it."""
        try:
            self.typed_address = Address.parse(self.cleaned_data["url"])
        except Problem as problem:
            raise forms.ValidationError(translated(problem.message)) from None
        return self.typed_address.url


@admin.register(Connection)
@method_decorator(sensitive_post_parameters("url", "password"), "changeform_view")
class ConnectionAdmin(ServiceAdmin):
    form = ConnectionForm
    fields = ["name", "url", "password", "projects"]
    list_display = ["name", "url", "granted_to", "password_state"]
    actions = ["test", "delete_selected"]
    delete_service = staticmethod(services.delete_connection)
    delete_warning = _("The steps that use it will fail. The tables that they made stay.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Connection]:
        return Connection.objects.prefetch_related("projects")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["name"] if obj else []

    def stored_values(self, instance: Any, fields: list[str]) -> dict[str, Any]:
        return {"url": instance.url, "projects": [p.slug for p in instance.projects.all()]}

    def offered(self, instance: Any) -> list[str]:
        return ["test"]

    def save_model(self, request: HttpRequest, obj: Connection, form: Any, change: bool) -> None:
        typed = form.cleaned_data
        password = typed["password"] or form.typed_address.password
        address = replace(Address.parse(typed["url"]), password=password)
        if password and address.url != form.typed_address.url:
            said = Message(
                "Someone else has changed the URL since you opened the form. Open it again, and "
                "type the password for the new one."
            )
            raise Invalid([(("password",), said)])
        if obj.secret and address.password is None and address.url != form.initial["url"]:
            said = Message("Type the password again, since the URL has changed.")
            raise Invalid([(("password",), said)])
        projects = list(Project.objects.filter(slug__in=typed["projects"]))
        saved, _is_new = services.save_connection(actor(request), obj.name, address, projects)
        obj.pk = saved.pk

    def save_related(self, *args: Any, **kwargs: Any) -> None:
        """The service has saved the projects."""

    def response_post_save_add(self, request: HttpRequest, obj: Connection) -> HttpResponseRedirect:
        """To the page that has the Test button."""
        return HttpResponseRedirect(f"{list_url(Connection)}{obj.pk}/change/")

    @admin.action(description=_("Test the connection"))
    def test(self, request: HttpRequest, chosen: QuerySet[Connection]) -> None:
        for connection in chosen:
            try:
                version = services.test_connection(actor(request), connection)
            except Problem as problem:
                messages.error(request, translated(problem.message))
            else:
                said = gettext("The connection “%(name)s” works: %(version)s")
                messages.success(request, said % {"name": connection.name, "version": version})

    @admin.display(description=_("projects"))
    def granted_to(self, connection: Connection) -> str:
        return ", ".join(project.name for project in connection.projects.all()) or "-"

    @admin.display(description=_("Password"))
    def password_state(self, connection: Connection) -> str:
        if connection.needs_password:
            return gettext("To be entered again")
        return gettext("Stored") if connection.secret else "-"
