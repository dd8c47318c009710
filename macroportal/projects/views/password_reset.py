"""“Forgot your password?”: Django's views, with our mail, our address and a limit."""

import logging
import threading
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import forms, views
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse_lazy
from django.utils.translation import gettext as _

from macroportal import mail
from macroportal.messages import Message
from macroportal.projects.services import users

logger = logging.getLogger(__name__)


def link_origin(request: HttpRequest) -> str:
    """Where a mailed link may lead, or "" if none can be sent.

    Anyone can ask for the mail with a Host of their own, so that header never names a server.
    And with no mail server, the link would be printed to the log.
    """
    this_machine = [f"{name}:{request.get_port()}" for name in settings.LOCAL_HOSTS]
    local = f"http://{request.get_host()}" if request.get_host() in this_machine else ""
    return (settings.PUBLIC_URL or local) if settings.EMAIL_HOST else ""


class AddressForm(forms.PasswordResetForm):
    def get_users(self, email: str) -> Iterator[Any]:
        return filter(users.take_reset_mail, super().get_users(email))

    def send_mail(  # type: ignore[override]
        self, _subject: str, template: str, context: dict[str, Any], *others: Any, **more: Any
    ) -> None:
        """In a thread, or the wait for the mail server would tell who has an account."""
        subject = f"[macroportal] {_('Choose a new password')}"
        letter = context["email"], subject, render_to_string(template, context)
        threading.Thread(target=_send, args=letter).start()


def _send(address: str, subject: str, body: str) -> None:
    for reason in mail.send([address], subject, body).values():
        logger.warning("The link to reset a password was not sent to %s: %s", address, reason)


class AskForLink(views.PasswordResetView):
    form_class = AddressForm
    template_name = "registration/reset_request.html"
    email_template_name = "registration/reset_mail.txt"

    def get_context_data(self, **more: Any) -> dict[str, Any]:
        return super().get_context_data(**more, is_offered=bool(link_origin(self.request)))

    def form_valid(self, form: Any) -> HttpResponse:
        if origin := link_origin(self.request):
            self.extra_email_context = {"origin": origin}
            return super().form_valid(form)
        return self.form_invalid(form)

    def get_success_url(self) -> str:
        return f"{self.request.path}?sent"


class ChoosePassword(views.PasswordResetConfirmView):
    template_name = "registration/reset_choice.html"
    success_url = reverse_lazy("sign_in")

    def get_user(self, uidb64: str) -> User | None:
        user = super().get_user(uidb64)
        return user if user and user.is_active else None

    @transaction.atomic
    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        users.after_new_password(form.user, form.user, Message("Reset their password by e-mail."))
        messages.success(self.request, _("Your password was changed."))
        return response
