"""Accounts and their tokens."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from macroportal.messages import Message, Problem
from macroportal.projects import services
from macroportal.projects.admin.base import (
    ReadOnly,
    ServiceAdmin,
    actor,
    link,
    list_url,
    time_column,
)
from macroportal.projects.models import ApiToken, Member
from macroportal.web.errors import translated

PASSWORD_PAGE = "auth_user_password_change"

# Rights come from roles in projects, never from groups.
admin.site.unregister([Group, User])


class AdministratorFilter(admin.BooleanFieldListFilter):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = _("administrator")


@admin.register(User)
class UserAdmin(ServiceAdmin, auth_admin.UserAdmin):  # type: ignore[type-arg]
    list_display = ["username", "email", "is_active", "administrator", "projects", "signed_in"]
    list_filter = ["is_active", ("is_superuser", AdministratorFilter)]
    fieldsets = [
        (None, {"fields": ["username", "email", "is_active", "is_superuser"]}),
        (None, {"fields": ["new_password", "projects", "signed_in"]}),
    ]
    add_fieldsets = [
        (None, {"fields": ["username", "email", "password1", "password2", "is_superuser"]})
    ]
    add_form_template = None
    readonly_fields = ["new_password", "projects", "signed_in"]
    actions = ["unlock", "delete_selected"]
    delete_service = staticmethod(services.delete_user)
    delete_warning = _("Their memberships and tokens go too. Deactivating an account keeps them.")
    signed_in = staticmethod(time_column("last_login", _("last sign-in")))

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return User.objects.annotate(project_count=Count("memberships")).order_by("username")

    def formfield_for_dbfield(self, db_field: Any, *args: Any, **kwargs: Any) -> Any:
        if db_field.name == "is_superuser":
            kwargs["label"] = _("Administrator")
            kwargs["help_text"] = _("Can do everything here, in every project.")
        return super().formfield_for_dbfield(db_field, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        services.save_user(actor(request), obj)
        if not obj.is_active and (stopped := services.schedules_that_stop(obj)):
            messages.warning(request, translated(stopped))

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        try:
            with transaction.atomic():
                return super().user_change_password(request, id, form_url)
        except Problem as problem:
            messages.error(request, translated(problem.message))
            return redirect(request.path)

    def log_change(self, request: HttpRequest, obj: User, message: Any) -> Any:
        """Django's password page calls it after saving, and has no other hook."""
        if request.resolver_match and request.resolver_match.url_name == PASSWORD_PAGE:
            services.after_new_password(request.user, obj, Message("Set a new password."))

    def offered(self, instance: User) -> list[str]:
        return ["unlock"]

    @admin.display(description=_("administrator"), boolean=True, ordering="is_superuser")
    def administrator(self, user: User) -> bool:
        return user.is_superuser

    @admin.display(description=_("projects"), ordering="project_count")
    def projects(self, user: Any) -> str:
        return link(list_url(Member, user__id__exact=user.pk), user.project_count)

    @admin.display(description=_("password"))
    def new_password(self, user: User) -> str:
        url = reverse(f"admin:{PASSWORD_PAGE}", args=[user.pk])
        return link(url, gettext("Set a new password"))

    @admin.action(description=_("Unlock sign-in"))
    def unlock(self, request: HttpRequest, chosen: QuerySet[User]) -> None:
        self.apply(request, chosen, services.unlock_user, gettext("Unlocked: %(names)s."))


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "revoked"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [
            ("no", gettext("Valid")),
            ("expired", gettext("Expired")),
            ("yes", gettext("Revoked")),
        ]

    def queryset(self, request: HttpRequest, tokens: QuerySet[ApiToken]) -> QuerySet[ApiToken]:
        is_expired, is_kept = Q(expires_at__lte=timezone.now()), Q(revoked_at=None)
        tests = {"no": is_kept & ~is_expired, "expired": is_kept & is_expired, "yes": ~is_kept}
        return tokens.filter(tests.get(self.value() or "", Q()))


@admin.register(ApiToken)
class TokenAdmin(ReadOnly, ServiceAdmin):
    list_display = ("name", "prefix", "user", "project", "read_only", "expires", "used", "revoked")
    fields = (*list_display, "created")
    list_select_related = ["user", "project"]
    list_filter = [StateFilter, "read_only"]
    search_fields = ["name", "prefix", "user__username", "project__slug"]
    actions = ["revoke"]
    created = staticmethod(time_column("created_at", _("created")))
    expires = staticmethod(time_column("expires_at", _("expires")))
    used = staticmethod(time_column("last_used_at", _("last used")))
    revoked = staticmethod(time_column("revoked_at", _("revoked")))

    def offered(self, instance: ApiToken) -> list[str]:
        return [] if instance.revoked_at else ["revoke"]

    @admin.action(description=_("Revoke"))
    def revoke(self, request: HttpRequest, chosen: QuerySet[ApiToken]) -> None:
        self.apply(request, chosen, services.revoke_token, gettext("Revoked: %(names)s."))
