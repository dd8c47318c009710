from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from macroportal.messages import Message
from macroportal.projects import audit, services
from macroportal.projects.forms import NameForm
from macroportal.projects.models import ApiToken
from macroportal.web.dialogs import Question, ask
from macroportal.web.responses import finish


@sensitive_post_parameters()
def account(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    form = PasswordChangeForm(request.user, request.POST if request.method == "POST" else None)
    form.fields["old_password"].widget.attrs.pop("autofocus")
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        audit.record(request.user, form.user, audit.CHANGE, Message("Changed their password."))
        return finish(request, reverse("account"), _("Your password was changed."))
    tokens = request.user.api_tokens.filter(revoked_at=None)
    return render(request, "projects/account.html", {"form": form, "tokens": tokens})


@never_cache
def token_create(request: HttpRequest) -> HttpResponse:
    def create(answer: dict[str, Any]) -> HttpResponse:
        _token, secret = services.create_token(request.user, answer["name"])
        return render(request, "projects/token_created.html", {"secret": secret})

    text = _("A program that holds a token can do all that you can. Name it after that program.")
    return ask(request, Question(_("New API token"), _("Create token"), text), create, NameForm)


def token_revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(ApiToken, pk=pk, user=request.user)

    def revoke(answer: dict[str, Any]) -> HttpResponse:
        services.revoke_token(request.user, token)
        return finish(request, reverse("account"), _("The token was revoked."))

    question = Question(
        _("Revoke “%(name)s”?") % {"name": token.name},
        _("Revoke"),
        _("Programs that use this token are refused from now on."),
        danger=True,
    )
    return ask(request, question, revoke)
