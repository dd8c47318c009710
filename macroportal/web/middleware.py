from collections.abc import Callable
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import resolve_url
from django.utils import translation
from django.utils.deprecation import MiddlewareMixin

from macroportal.warehouse.connection import clients
from macroportal.web import places
from macroportal.web.error_pages import show_problem
from macroportal.web.notation import NOTATION
from macroportal.web.request_stop import RequestStop

View: TypeAlias = Callable[[HttpRequest], HttpResponse]

# Styles may be inline because the canvas and the SQL editor place their parts that way.
POLICY = (
    "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)


def content_security_policy(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware


def bounded_queries(get_response: View) -> View:
    """SQL in a project's database has a time limit, and ends when the client hangs up."""

    def middleware(request: HttpRequest) -> HttpResponse:
        client = clients.Client(
            reading_seconds=settings.QUERY_SECONDS,
            writing_seconds=settings.LONG_QUERY_SECONDS,
            stop=RequestStop(request.META.get("gunicorn.socket")),
            turn=lambda database, stop: places.turn(database.key, request.path, stop),
        )
        with clients.serving(client):
            return get_response(request)

    return middleware


def htmx_sign_in(get_response: View) -> View:
    """Answer 401 when the sign-in has expired, or HTMX would put the sign-in page in a form."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if "HX-Request" in request.headers and response.status_code == 302:
            target = urlsplit(response["Location"]).path
            if target == resolve_url(settings.LOGIN_URL):
                return HttpResponse(status=401)
        return response

    return middleware


class KeepNotation(MiddlewareMixin):
    """A form is read in the language that it was shown in, even if another tab has changed it
    since: 1,500 is a thousand times more in English."""

    def process_view(self, request: HttpRequest, view: View, *arguments: Any) -> None:
        # The check against CSRF has read a page's form already. The API reads its own body.
        if request.method == "POST" and not getattr(view, "csrf_exempt", False):
            language = request.POST.get(NOTATION, "")
            if language in dict(settings.LANGUAGES):
                translation.activate(language)


class ShowProblems(MiddlewareMixin):
    """An uncaught `Problem` becomes an error page or a toast, not a server error."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return show_problem(request, error)
