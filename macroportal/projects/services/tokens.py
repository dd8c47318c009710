import secrets

from django.utils import timezone

from macroportal.messages import Message
from macroportal.projects import audit
from macroportal.projects.access import Actor, require_administrator
from macroportal.projects.models import ApiToken


def create_token(user: Actor, name: str) -> tuple[ApiToken, str]:
    """The token and its secret, which is stored nowhere and cannot be shown again."""
    assert user.pk is not None
    secret = f"mp_{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(
        user_id=user.pk, name=name, prefix=secret[:9], digest=ApiToken.digest_of(secret)
    )
    audit.record(user, token, audit.ADDITION, Message("For %(name)s.", name=user.get_username()))
    return token, secret


def revoke_token(user: Actor, token: ApiToken) -> None:
    if token.user_id != user.pk:
        require_administrator(user)
    if token.revoked_at is None:
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        audit.record(user, token, audit.CHANGE, Message("Revoked."))
