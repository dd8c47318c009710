import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from macroportal.messages import Invalid, Message
from macroportal.projects import audit
from macroportal.projects.access import (
    Actor,
    projects_of,
    require_administrator,
    require_unlimited,
    token_of,
)
from macroportal.projects.models import ApiToken

MAX_DAYS = 3650


def tokens_of(user: Actor) -> QuerySet[ApiToken]:
    """Those that are not revoked."""
    require_unlimited(user)
    return ApiToken.objects.filter(user=user.pk, revoked_at=None).select_related("project")


def create_token(
    user: Actor,
    name: str,
    *,
    project: str | None = None,
    read_only: bool = False,
    days: int | None = None,
) -> tuple[ApiToken, str]:
    """The token and its secret, which is stored nowhere and cannot be shown again.

    `project` is a slug.
    """
    require_unlimited(user)
    assert user.pk is not None
    chosen = None if project is None else projects_of(user).filter(slug=project).first()
    if project is not None and chosen is None:
        said = Message(
            "“%(user)s” is not a member of a project “%(name)s”.",
            user=user.get_username(),
            name=project,
        )
        raise Invalid([(("project",), said)])
    if days is not None and not 1 <= days <= MAX_DAYS:
        said = Message("A token lasts from 1 to %(limit)s days.", limit=MAX_DAYS)
        raise Invalid([(("days",), said)])
    secret = f"mp_{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(
        user_id=user.pk,
        name=name,
        prefix=secret[:9],
        digest=ApiToken.digest_of(secret),
        project=chosen,
        read_only=read_only,
        expires_at=timezone.now() + timedelta(days) if days else None,
        made_with=token_of(user),
    )
    audit.record(user, token, audit.ADDITION, Message("For %(name)s.", name=user.get_username()))
    return token, secret


@transaction.atomic
def revoke_token(user: Actor, token: ApiToken) -> None:
    """With the tokens that were made with it, or a stolen one would live on in those."""
    require_unlimited(user)
    if token.user_id != user.pk:
        require_administrator(user)
    going = [token]
    for one in going:
        going += one.made.all()
        if one.revoked_at is None:
            one.revoked_at = timezone.now()
            one.save(update_fields=["revoked_at"])
            audit.record(user, one, audit.CHANGE, Message("Revoked."))
