from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path, re_path
from django.views.i18n import set_language
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiJsonRenderer2, OpenApiYamlRenderer
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from macroportal.projects.views.password_reset import AskForLink, ChoosePassword
from macroportal.web import converters, error_pages  # noqa: F401

# JSON comes first, as in the rest of the API; ?format=yaml gives YAML.
schema = SpectacularAPIView.as_view(
    renderer_classes=[OpenApiJsonRenderer2, OpenApiJsonRenderer, OpenApiYamlRenderer]
)

urlpatterns = [
    path("", include("workflows.urls")),
    path("", include("runs.urls")),
    path("", include("macroportal.projects.urls")),
    path("", include("macroportal.connections.urls")),
    path("language/", login_not_required(set_language), name="set_language"),
    path("password/", AskForLink.as_view(), name="password_reset"),
    path("password/<uidb64>/<token>/", ChoosePassword.as_view(), name="password_reset_confirm"),
    path("admin/", admin.site.urls),
    path("api/v1/", include("workflows.api.urls")),
    path("api/v1/", include("runs.api.urls")),
    path("api/v1/", include("macroportal.projects.api.urls")),
    path("api/v1/", include("runs.api.tables")),
    path("api/v1/schema/", schema, name="schema"),
    path("api/v1/docs/", SpectacularSwaggerView.as_view(url_name="schema"), name="api_docs"),
    re_path(r"^api/", error_pages.unknown_endpoint),
]

handler400 = error_pages.bad_request
handler403 = error_pages.forbidden
handler404 = error_pages.not_found
handler500 = error_pages.server_error
