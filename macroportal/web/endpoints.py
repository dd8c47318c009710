"""What API views are built from."""

from datetime import tzinfo
from functools import cached_property
from typing import Any

from django.utils.timezone import get_current_timezone
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import DateTimeField, Serializer


class Endpoint(GenericAPIView[Any]):
    # OPTIONS would describe a view by its queryset, and the schema does that job.
    metadata_class = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A client that asks for text/csv gets its file, or an error in JSON, and never a 406.
        return super().perform_content_negotiation(request, force=True)

    def page_of(self, items: Any, serializer: type[Serializer[Any]]) -> Response:
        page = self.paginate_queryset(items)
        return self.get_paginated_response(serializer(page, many=True).data)


class MomentField(DateTimeField):
    """For long lists: it looks up the time zone once, and not for each value."""

    @cached_property
    def timezone(self) -> tzinfo:  # type: ignore[override]
        return get_current_timezone()


def validated(serializer: type[Serializer[Any]], data: Any) -> dict[str, Any]:
    checked = serializer(data=data)
    checked.is_valid(raise_exception=True)
    return dict(checked.validated_data)
