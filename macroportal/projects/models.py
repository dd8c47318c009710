import hashlib
import secrets
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from psycopg.conninfo import conninfo_to_dict

from macroportal.warehouse.database import ProjectDatabase, new_key
from macroportal.warehouse.sql.values import Value


class Role(models.TextChoices):
    """In rising order: each role may do all that those before it may."""

    VIEWER = "viewer", _("Viewer")
    EDITOR = "editor", _("Editor")
    OWNER = "owner", _("Owner")

    def includes(self, other: "Role") -> bool:
        return Role.values.index(self) >= Role.values.index(other)


class Server(models.Model):
    """A PostgreSQL server for project databases, besides the main one."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    url = models.CharField(
        _("URL"), max_length=1000, help_text=_("Its role needs CREATEDB and CREATEROLE.")
    )
    takes_projects = models.BooleanField(_("takes new projects"), default=True)

    class Meta:
        ordering = ["name"]
        verbose_name = _("server")
        verbose_name_plural = _("servers")

    def __str__(self) -> str:
        return self.name

    @property
    def address(self) -> str:
        """Where it is, without the password."""
        parts = conninfo_to_dict(self.url)
        user, host, port, name = (parts.get(key) for key in ("user", "host", "port", "dbname"))
        return f"{f'{user}@' if user else ''}{host}:{port or 5432}/{name}"


def new_password() -> str:
    return secrets.token_hex(24)


class Project(models.Model):
    slug = models.SlugField(_("slug"), max_length=60, unique=True)
    name = models.CharField(_("name"), max_length=100)
    # Names the database, its roles and the storage folder, so that none depends on what users type.
    key = models.CharField(_("key"), max_length=40, unique=True, default=new_key, editable=False)
    password = models.CharField(max_length=100, default=new_password, editable=False)
    server = models.ForeignKey(
        Server, models.PROTECT, "projects", null=True, blank=True, verbose_name=_("server")
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    # As last seen in the database itself, so that a start need not connect to every project.
    database_version = models.PositiveIntegerField(default=1, editable=False)

    # The role of the user for whom `access` fetched this project.
    role: str = Role.VIEWER

    class Meta:
        ordering = ["name", "slug"]
        verbose_name = _("project")
        verbose_name_plural = _("projects")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("project_home", args=[self.slug])

    @property
    def database(self) -> ProjectDatabase:
        url = self.server.url if self.server else settings.MACROPORTAL_DATABASE_URL
        return ProjectDatabase(url, self.key, self.password, settings.TIME_ZONE)

    def typed_variables(self) -> dict[str, Value]:
        return {variable.name: variable.typed for variable in self.variables.all()}

    @property
    def role_label(self) -> str:
        return str(Role(self.role).label)

    @property
    def can_edit(self) -> bool:
        return Role(self.role).includes(Role.EDITOR)

    @property
    def can_manage(self) -> bool:
        return Role(self.role).includes(Role.OWNER)


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, "members", verbose_name=_("project"))
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, "memberships", verbose_name=_("user")
    )
    role = models.CharField(_("role"), max_length=10, choices=Role.choices)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "user"], name="one_role_per_member"),
            models.CheckConstraint(condition=models.Q(role__in=Role.values), name="known_role"),
        ]
        verbose_name = _("member")
        verbose_name_plural = _("members")

    def __str__(self) -> str:
        return f"{self.project.slug}: {self.user}"


class Variable(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, "variables", verbose_name=_("project"))
    name = models.CharField(_("name"), max_length=63)
    # In the form of `Value.to_json()`.
    value = models.JSONField(_("value"), null=True, blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_variable_per_name")
        ]
        verbose_name = _("variable")
        verbose_name_plural = _("variables")

    def __str__(self) -> str:
        return f"{self.project.slug}: {self.name}"

    @property
    def typed(self) -> Value:
        return Value.from_json(self.value)


class Workbook(models.Model):
    """A table's download that a worker builds."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    project = models.ForeignKey(Project, models.CASCADE, "workbooks")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, "+", null=True)
    table = models.TextField()
    # The fields of a `GridQuery`.
    selection = models.JSONField()
    # When its user last looked at it.
    wanted_at = models.DateTimeField(auto_now_add=True)
    # NULL until a worker has begun.
    heartbeat_at = models.DateTimeField(null=True)
    rows = models.BigIntegerField(null=True)
    rows_written = models.BigIntegerField(default=0)
    # That of the held file, once it is whole.
    token = models.TextField(default="")
    # A `Message`, as JSON, and whether it was a `Conflict`.
    error = models.JSONField(null=True)
    is_conflict = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.table}.xlsx"


class ApiToken(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, "api_tokens", verbose_name=_("user")
    )
    name = models.CharField(_("name"), max_length=100)
    # Enough of the secret to recognise it in a list.
    prefix = models.CharField(_("prefix"), max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    last_used_at = models.DateTimeField(_("last used"), null=True, editable=False)
    revoked_at = models.DateTimeField(_("revoked"), null=True, editable=False)
    # Its limits. It goes with its project, since without one it would open them all.
    project = models.ForeignKey(
        Project, models.CASCADE, "+", null=True, blank=True, verbose_name=_("project")
    )
    read_only = models.BooleanField(_("read only"), default=False)
    expires_at = models.DateTimeField(_("expires"), null=True, editable=False)
    made_with = models.ForeignKey("self", models.SET_NULL, "made", null=True, editable=False)

    class Meta:
        ordering = ["-created_at"]
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"

    @property
    def has_fewer_rights(self) -> bool:
        """Than its user."""
        return self.read_only or self.project_id is not None

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @staticmethod
    def digest_of(secret: str) -> str:
        # A secret is 256 random bits, so a slow hash would add nothing but time.
        return hashlib.sha256(secret.encode()).hexdigest()


class ChangeContext(models.Model):
    """What Django's log entry has no column for."""

    entry = models.OneToOneField(
        "admin.LogEntry", models.CASCADE, related_name="context", primary_key=True
    )
    project = models.ForeignKey(Project, models.SET_NULL, "+", null=True, verbose_name=_("project"))
    # Shown once the project is deleted.
    project_name = models.CharField(max_length=100, blank=True)
    # The entry must have a user. For a command, that is only the account that it concerned.
    by_command = models.BooleanField(default=False)

    def __str__(self) -> str:
        return str(self.entry)


class ResetMail(models.Model):
    """A link to reset a password went out lately."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, "+")
    sent_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.user} {self.sent_at:%Y-%m-%d %H:%M}"
