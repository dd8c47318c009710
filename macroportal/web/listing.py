"""What `web/search.html` and `web/pager.html` expect of a view."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest

PAGE_SIZE = 50


def search_text(request: HttpRequest) -> str:
    return request.GET.get("q", "").replace("\0", "").strip()


def page_of(request: HttpRequest, items: Any, size: int = PAGE_SIZE) -> "Page[Any]":
    """The page of a queryset or list that `?page=` asks for, or the nearest one."""
    return Paginator(items, size).get_page(request.GET.get("page"))
