from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, BasicAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from macroportal.projects.access import refuse_read_only, through
from macroportal.projects.models import ApiToken

# A token's last use is updated at most this often, to avoid a write for each request.
LAST_USE_PRECISION = timedelta(minutes=5)


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        scheme, _space, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        return _authenticated(request, secret)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer"}


class TokenAsPassword(BasicAuthentication):
    """For Excel and Power BI, which store a Basic password safely. The user name is ignored."""

    www_authenticate_realm = "macroportal"

    def authenticate_credentials(  # type: ignore[override]
        self, userid: str, password: str, request: Request | None = None
    ) -> tuple[User, ApiToken]:
        assert request
        return _authenticated(request, password)


class TokenAsPasswordScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAsPassword
    name = "tokenAsPassword"

    def get_security_definition(self, auto_schema: Any) -> dict[str, Any]:
        return {"type": "http", "scheme": "basic", "description": "Any name, and a token."}


def _authenticated(request: Request, secret: str) -> tuple[User, ApiToken]:
    tokens = ApiToken.objects.filter(digest=ApiToken.digest_of(secret.strip()))
    token = next(iter(tokens.select_related("user").order_by()), None)
    if token is None or token.revoked_at or not token.user.is_active:
        raise AuthenticationFailed(
            _("This token is unknown or revoked. Create a new one on your account page.")
        )
    if token.is_expired:
        raise AuthenticationFailed(
            _("This token has expired. Create a new one on your account page.")
        )
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
        tokens.update(last_used_at=now)
    user = through(token)
    if request.method not in SAFE_METHODS:
        refuse_read_only(user)
    return user, token
