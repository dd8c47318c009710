"""Error responses: a page, a toast or JSON, depending on the request."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from macroportal.messages import Problem
from macroportal.web.errors import status_of, translated
from macroportal.web.responses import is_htmx, with_toast


def show_problem(request: HttpRequest, exception: Exception) -> HttpResponse | None:
    if not isinstance(exception, Problem):
        return None
    title = _("That could not be done")
    return _error(request, status_of(exception), title, translated(exception.message))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    text = _("The request is too large or malformed, or names a host that this server does not.")
    return _bare_error(request, 400, _("Bad request"), text)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    text = str(exception) or _("Your role does not allow this.")
    return _error(request, 403, _("Not allowed"), text)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    text = _("There is nothing at this address. It may have been deleted, or not shared with you.")
    return _error(request, 404, _("Not found"), text)


def server_error(request: HttpRequest) -> HttpResponse:
    text = _("The server failed. Try again; if it goes on, its log has the cause.")
    return _bare_error(request, 500, _("Something went wrong"), text)


@csrf_exempt
@login_not_required
def unknown_endpoint(request: HttpRequest) -> HttpResponse:
    text = _("There is no such endpoint. Paths end with a slash; /api/v1/schema/ lists them.")
    return JsonResponse({"detail": text}, status=404)


def _error(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    if request.path.startswith("/api/") or is_htmx(request):
        return _bare_error(request, status, title, text)
    context = {"status": status, "title": title, "text": text}
    return render(request, "error.html", context, status=status)


def _bare_error(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    """An error page that uses neither the session nor the database, since they may have failed."""
    if request.path.startswith("/api/"):
        fields = {"errors": [{"path": "", "message": text}]} if status == 400 else {}
        return JsonResponse({"detail": text, **fields}, status=status)
    if is_htmx(request):
        return with_toast(HttpResponse(status=status), text, "error")
    page = render_to_string("error.html", {"status": status, "title": title, "text": text})
    return HttpResponse(page, status=status)
