from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache

from macroportal.projects import services
from macroportal.projects.access import Actor, projects_of
from macroportal.projects.forms import NameForm
from macroportal.projects.models import ApiToken
from macroportal.projects.services.tokens import MAX_DAYS
from macroportal.web.dialogs import Question, ask
from macroportal.web.responses import finish


class TokenForm(NameForm):
    read_only = forms.BooleanField(
        label=gettext_lazy("Read only"),
        required=False,
        help_text=gettext_lazy("It can do what a viewer can, and change nothing."),
    )
    days = forms.IntegerField(
        label=gettext_lazy("Days until it expires"),
        required=False,
        min_value=1,
        max_value=MAX_DAYS,
        help_text=gettext_lazy("Left empty, it lasts until you revoke it."),
    )


def _form_for(user: Actor) -> type[forms.Form]:
    own = [(project.slug, f"{project.name} ({project.slug})") for project in projects_of(user)]

    class Form(TokenForm):
        project = forms.TypedChoiceField(
            label=_("Project"),
            choices=[("", _("All my projects")), *own],
            required=False,
            empty_value=None,
        )
        field_order = ["name", "project"]

    return Form


@never_cache
def token_create(request: HttpRequest) -> HttpResponse:
    """The address may fill the fields in, as a table's Connect page does."""

    def create(answer: dict[str, Any]) -> HttpResponse:
        _token, secret = services.create_token(request.user, **answer)
        return render(request, "projects/token_created.html", {"secret": secret})

    text = _("A program that holds a token acts in your name, within the limits that you set here.")
    question = Question(_("New API token"), _("Create token"), text)
    return ask(request, question, create, _form_for(request.user), request.GET.dict())


def token_revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(ApiToken, pk=pk, user=request.user)

    def revoke(answer: dict[str, Any]) -> HttpResponse:
        services.revoke_token(request.user, token)
        return finish(request, reverse("account"), _("The token was revoked."))

    text = _("Programs that use this token are refused from now on.")
    if made := token.made.filter(revoked_at=None).values_list("name", flat=True):
        also = _("The tokens that were made with it are revoked too: %(names)s.")
        text += " " + also % {"names": ", ".join(made)}
    heading = _("Revoke “%(name)s”?") % {"name": token.name}
    return ask(request, Question(heading, _("Revoke"), text, danger=True), revoke)
