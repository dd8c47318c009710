"""The common dialog: a question, perhaps some fields, and one action."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from macroportal.web.errors import problems_on


@dataclass(frozen=True)
class Question:
    heading: str
    submit: str
    text: str = ""
    danger: bool = False


def deletion(name: str, warning: str, submit: str = "") -> Question:
    heading = _("Delete “%(name)s”?") % {"name": name}
    return Question(heading, submit or _("Delete"), warning, danger=True)


def ask(
    request: HttpRequest,
    question: Question,
    act: Callable[[dict[str, Any]], HttpResponse],
    form_class: Callable[..., forms.Form] = forms.Form,
    initial: dict[str, Any] | None = None,
    template: str = "web/question.html",
    **context: Any,
) -> HttpResponse:
    """Show the dialog, and on a valid answer return `act(cleaned_data)`.

    After an invalid answer or a `Problem`, the dialog comes back with what was typed.
    """
    data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
    form = form_class(data, files, initial=initial, auto_id="dialog_%s")
    if form.is_valid():
        with problems_on(form):
            return act(form.cleaned_data)
    return render(request, template, {"form": form, **vars(question), **context})
