from django import forms
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.debug import sensitive_post_parameters

from macroportal.messages import Message
from macroportal.projects import services
from macroportal.web.responses import finish


class PasswordForm(PasswordChangeForm):
    revoke_tokens = forms.BooleanField(
        label=gettext_lazy("Also revoke my API tokens"), required=False, initial=True
    )


class AddressForm(forms.Form):
    email = forms.EmailField(
        label=gettext_lazy("E-mail address"),
        max_length=254,
        required=False,
        help_text=gettext_lazy("For a forgotten password, and for schedules that cannot start."),
    )
    # Whoever sets the address can reset the password.
    password = forms.CharField(
        label=gettext_lazy("Password"),
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )


@sensitive_post_parameters()
@transaction.atomic
def account(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    data = request.POST if request.method == "POST" else None
    if data:
        # Django saves the whole account, which an administrator may be changing too.
        user.refresh_from_db(from_queryset=User.objects.select_for_update(no_key=True))
    is_address = "email" in request.POST
    form = PasswordForm(user, None if is_address else data)
    form.fields["old_password"].widget.attrs.pop("autofocus")
    address = AddressForm(data if is_address else None, initial={"email": user.email})
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        said, keep = Message("Changed their password."), not form.cleaned_data["revoke_tokens"]
        services.after_new_password(user, user, said, keep_tokens=keep)
        return finish(request, reverse("account"), _("Your password was changed."))
    if address.is_valid():
        if user.check_password(address.cleaned_data["password"]):
            services.set_own_address(user, address.cleaned_data["email"])
            return finish(request, reverse("account"), _("Your e-mail address was saved."))
        address.add_error("password", _("This is not your password."))
    tokens = services.tokens_of(user)
    if not tokens:
        del form.fields["revoke_tokens"]
    context = {"form": form, "address": address, "tokens": tokens}
    return render(request, "projects/account.html", context)
