"""How a `Problem` reaches the user: on a form, or in the body of an API response."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.forms import BaseForm
from django.utils.translation import gettext
from rest_framework.exceptions import ParseError, ValidationError
from rest_framework.response import Response
from rest_framework.settings import api_settings

from macroportal.messages import Conflict, FieldPath, Invalid, Message, Problem


def translated(message: Message) -> str:
    # A message may quote bad input, and half a surrogate pair cannot be sent.
    return message.render(gettext).encode(errors="replace").decode()


def status_of(problem: Problem) -> int:
    return 409 if isinstance(problem, Conflict) else 400


def add_problem(form: BaseForm, problem: Problem) -> None:
    """Put each error beside the field that its path names, or else at the top of the form."""
    for path, text in _errors_of(problem):
        form.add_error(next((str(part) for part in path if part in form.fields), None), text)


@contextmanager
def problems_on(form: BaseForm) -> Iterator[None]:
    """Turn a `Problem` raised in the block into errors of the form."""
    try:
        yield
    except Problem as problem:
        add_problem(form, problem)


@contextmanager
def at_field(*path: str | int) -> Iterator[None]:
    """Say which field a `Problem` raised in the block belongs to."""
    try:
        yield
    except Problem as problem:
        raise Invalid([(path, problem.message)]) from None


def api_exception_handler(error: Exception, context: dict[str, Any]) -> Response | None:
    # DRF's views import the classes that the settings name, and some of those import this module.
    from rest_framework.views import exception_handler, set_rollback

    if isinstance(error, Problem):
        set_rollback()
        if isinstance(error, Conflict):
            return Response({"detail": translated(error.message)}, status=409)
        return _bad_request(_errors_of(error))
    if isinstance(error, ValidationError | ParseError):
        return _bad_request(list(_flattened(error.detail)))
    if isinstance(error, SuspiciousOperation):
        return _bad_request([((), gettext("The request is too large or malformed."))])
    return exception_handler(error, context)


def _errors_of(problem: Problem) -> list[tuple[FieldPath, str]]:
    errors = problem.errors if isinstance(problem, Invalid) else [((), problem.message)]
    return [(path, translated(message)) for path, message in errors]


def _flattened(detail: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(detail, dict):
        for key, item in detail.items():
            general = key == api_settings.NON_FIELD_ERRORS_KEY
            yield from _flattened(item, path if general else (*path, key))
    elif isinstance(detail, list):
        for index, item in enumerate(detail):
            yield from _flattened(item, path if isinstance(item, str) else (*path, index))
    else:
        yield path, str(detail)


def _bad_request(errors: list[tuple[FieldPath, str]]) -> Response:
    items = [{"path": ".".join(map(str, path)), "message": text} for path, text in errors]
    detail = " ".join(f"{i['path']}: {i['message']}" if i["path"] else i["message"] for i in items)
    return Response({"detail": detail, "errors": items}, status=400)
