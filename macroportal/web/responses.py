"""The answers of a page view: a page or its fragment, a redirect, a toast, a download."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers, patch_vary_headers
from django.utils.http import content_disposition_header
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

AnyResponse = TypeVar("AnyResponse", bound=HttpResponseBase)


def is_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers and "HX-History-Restore-Request" not in request.headers


def render_page(
    request: HttpRequest, template: str, context: Mapping[str, Any], *fragments: str
) -> HttpResponse:
    """The page, or only the partial among `fragments` that has the name of HTMX's target."""
    target = request.headers.get("HX-Target")
    if is_htmx(request) and target in fragments:
        template = f"{template}#{target}"
    response = render(request, template, context)
    # Without this, Back would show the cached fragment in place of the page.
    patch_vary_headers(response, ["HX-Request", "HX-Target"])
    return response


def finish(request: HttpRequest, url: str, success: str = "") -> HttpResponse:
    """Go to `url` after a change, from a dialog or a plain form, and say there what was done."""
    if success:
        messages.success(request, success)
    if not is_htmx(request):
        return HttpResponseRedirect(url)
    response = HttpResponseClientRedirect(url)
    # It has no content, and after a poll Back would show it from the cache as a blank page.
    add_never_cache_headers(response)
    return response


def with_toast(
    response: HttpResponse, text: str, level: Literal["success", "error"] = "success"
) -> HttpResponse:
    return trigger_client_event(response, "toast", {"text": text, "level": level})


def as_attachment(response: AnyResponse, filename: str) -> AnyResponse:
    """Make the browser save the content, and never run it as a page of this site."""
    filename = "".join(c if c.isprintable() and c not in "/\\" else "_" for c in filename)
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    response["Content-Security-Policy"] = "default-src 'none'; sandbox"
    response["X-Content-Type-Options"] = "nosniff"
    response["Cache-Control"] = "private, no-store"
    return response
