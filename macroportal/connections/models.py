import base64
from contextlib import suppress
from dataclasses import replace

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from macroportal.messages import Problem
from macroportal.outside.address import Address
from macroportal.outside.database import OutsideDatabase
from macroportal.projects.models import Project


class Connection(models.Model):
    name = models.SlugField(_("name"), max_length=60, unique=True)
    # Never with the password.
    url = models.TextField(_("URL"))
    # The password, encrypted under the secret key. Empty where there is none.
    secret = models.TextField(default="", editable=False)
    projects = models.ManyToManyField(
        Project, "connections", blank=True, verbose_name=_("projects")
    )

    class Meta:
        ordering = ["name"]
        verbose_name = _("connection")
        verbose_name_plural = _("connections")

    def __str__(self) -> str:
        return self.name

    @property
    def product(self) -> str:
        return Address.parse(self.url).product.value

    def set_password(self, password: str) -> None:
        self.secret = _cipher().encrypt(password.encode()).decode() if password else ""

    @property
    def needs_password(self) -> bool:
        """Whether its password was stored under another secret key."""
        return self._password() is None

    @property
    def database(self) -> OutsideDatabase:
        if (password := self._password()) is None:
            raise Problem(
                "The password of the connection “%(name)s” was stored under another secret key. "
                "An administrator must enter it again.",
                name=self.name,
            )
        address = replace(Address.parse(self.url), password=password)
        return OutsideDatabase(self.name, address, settings.TIME_ZONE)

    def _password(self) -> str | None:
        with suppress(InvalidToken):
            return _cipher().decrypt(self.secret).decode() if self.secret else ""
        return None


def _cipher() -> Fernet:
    key = salted_hmac("macroportal.connections", "password", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
