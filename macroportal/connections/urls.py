from django.urls import include, path

from macroportal.connections import api, views

endpoints = [
    path("connections/", api.ConnectionList.as_view(), name="api_connections"),
    path("connections/<slug:name>/", api.ConnectionDetail.as_view(), name="api_connection"),
    path("connections/<slug:name>/test/", api.ConnectionTest.as_view(), name="api_connection_test"),
    path(
        "projects/<slug:slug>/connections/",
        api.GrantedConnections.as_view(),
        name="api_granted_connections",
    ),
]

urlpatterns = [
    path("projects/<slug:slug>/outside-tables/", views.outside_tables, name="outside_tables"),
    path("api/v1/", include(endpoints)),
]
