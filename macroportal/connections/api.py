from typing import Any

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from macroportal.connections import services
from macroportal.connections.models import Connection
from macroportal.outside.address import Address
from macroportal.projects.access import Actor, as_administrator, get_project
from macroportal.projects.models import Project
from macroportal.web.endpoints import Endpoint, validated
from macroportal.web.errors import at_field
from macroportal.web.schema import errors

TAGS = ["connections"]


class GrantedConnectionSerializer(serializers.Serializer[Any]):
    name = serializers.SlugField(max_length=60)
    product = serializers.CharField(read_only=True)


class ConnectionSerializer(GrantedConnectionSerializer):
    name = serializers.SlugField(read_only=True)
    url = serializers.CharField(max_length=1000, help_text="An answer leaves out the password.")
    projects = serializers.SlugRelatedField(
        "slug", many=True, required=False, queryset=Project.objects.all()
    )
    needs_password = serializers.BooleanField(
        read_only=True, help_text="True where the secret key has changed since it was stored."
    )


class ConnectionTestSerializer(serializers.Serializer[Any]):
    version = serializers.CharField(help_text="As the outside server gives it.")


def _administrator(request: Request) -> Actor:
    if not getattr(request.user, "is_superuser", False):
        raise PermissionDenied(_("Connections are managed by administrators."))
    return as_administrator(request.user)


class ConnectionList(Endpoint):
    @extend_schema(
        operation_id="list_connections",
        tags=TAGS,
        responses={200: ConnectionSerializer(many=True), **errors(403)},
    )
    def get(self, request: Request) -> Response:
        """For administrators."""
        _administrator(request)
        return self.page_of(Connection.objects.prefetch_related("projects"), ConnectionSerializer)


@extend_schema(tags=TAGS)
class ConnectionDetail(Endpoint):
    @extend_schema(
        operation_id="get_connection", responses={200: ConnectionSerializer, **errors(403, 404)}
    )
    def get(self, request: Request, name: str) -> Response:
        _administrator(request)
        return Response(ConnectionSerializer(get_object_or_404(Connection, name=name)).data)

    @extend_schema(
        operation_id="set_connection",
        request=ConnectionSerializer,
        responses={200: ConnectionSerializer, 201: ConnectionSerializer, **errors(403, 404, 415)},
    )
    def put(self, request: Request, name: str) -> Response:
        """Register a connection, and grant it to these projects alone. It is not tested. An
        unchanged URL with no password keeps the stored one."""
        user = _administrator(request)
        validated(GrantedConnectionSerializer, {"name": name})
        given = validated(ConnectionSerializer, request.data)
        with at_field("url"):
            address = Address.parse(given["url"])
        saved, is_new = services.save_connection(user, name, address, given.get("projects", []))
        return Response(ConnectionSerializer(saved).data, 201 if is_new else 200)

    @extend_schema(operation_id="delete_connection", responses={204: None, **errors(403, 404)})
    def delete(self, request: Request, name: str) -> Response:
        user = _administrator(request)
        services.delete_connection(user, get_object_or_404(Connection, name=name))
        return Response(status=204)


class ConnectionTest(Endpoint):
    @extend_schema(
        operation_id="test_connection",
        tags=TAGS,
        request=None,
        responses={200: ConnectionTestSerializer, **errors(403, 404, 409)},
    )
    def post(self, request: Request, name: str) -> Response:
        """Connect and ask for the version. A 409 says whether the host or the password failed."""
        user = _administrator(request)
        version = services.test_connection(user, get_object_or_404(Connection, name=name))
        return Response({"version": version})


class GrantedConnections(Endpoint):
    @extend_schema(
        operation_id="list_granted_connections",
        tags=TAGS,
        responses={200: GrantedConnectionSerializer(many=True), **errors(404)},
    )
    def get(self, request: Request, slug: str) -> Response:
        """Those that the project's `import_query` steps may name."""
        granted = get_project(request.user, slug).connections.all()
        return self.page_of(granted, GrantedConnectionSerializer)
