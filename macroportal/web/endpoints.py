"""What API views are built from."""

from typing import Any

from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer


class Endpoint(GenericAPIView[Any]):
    # OPTIONS would describe a view by its queryset, and the schema does that job.
    metadata_class = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A client that asks for text/csv gets its file, or an error in JSON, and never a 406.
        return super().perform_content_negotiation(request, force=True)

    def page_of(self, items: Any, serializer: type[Serializer[Any]]) -> Response:
        page = self.paginate_queryset(items)
        return self.get_paginated_response(serializer(page, many=True).data)


def validated(serializer: type[Serializer[Any]], data: Any) -> dict[str, Any]:
    checked = serializer(data=data)
    checked.is_valid(raise_exception=True)
    return dict(checked.validated_data)
