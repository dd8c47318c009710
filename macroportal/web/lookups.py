"""For the small queries of nearly every request, which take Django longer to write than
PostgreSQL to run."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ParamSpec, TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)
P = ParamSpec("P")


def lookup(queryset_for: Callable[P, QuerySet[M]]) -> Callable[P, list[M]]:
    """The queryset's rows, read anew each time. Only its SQL is kept, so it must depend on the
    arguments alone, and not be empty from the start."""

    @lru_cache(maxsize=1024)
    def written(*args: P.args, **kwargs: P.kwargs) -> tuple[type[M], str, Any]:
        # A raw query cannot tell a related model's columns from its own.
        queryset = queryset_for(*args, **kwargs).select_related(None)
        return queryset.model, *queryset.query.sql_with_params()

    def rows(*args: P.args, **kwargs: P.kwargs) -> list[M]:
        model, query, parameters = written(*args, **kwargs)  # type: ignore[arg-type]
        return list(model._default_manager.raw(query, parameters))

    return rows
