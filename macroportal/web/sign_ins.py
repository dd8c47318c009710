"""Django's sessions in the database, read more quickly, since every page starts with that."""

from typing import Any

from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.db.models.functions import Now

from macroportal.web.lookups import lookup

KEY_LENGTH = 32


@lookup
def _unexpired(key: str) -> QuerySet[Session]:
    return Session.objects.filter(session_key=key, expire_date__gt=Now())


# Sessions are signed with the name of this class.
class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        key = self.session_key or ""
        found = _unexpired(key) if len(key) == KEY_LENGTH else []
        return self.decode(found[0].session_data) if found else super().load()
