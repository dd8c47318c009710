from django.urls import include, path

from macroportal.web import converters  # noqa: F401
from runs.health import healthz
from runs.views import detail, history, starting

in_project = [
    path("runs/", history.run_list, name="run_list"),
    path("runs/<uuid:id>/", detail.run_detail, name="run_detail"),
    path("workflows/<name:name>/run/", starting.run_start, name="run_start"),
]

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("", include("runs.views.trials.urls")),
    path("", include("runs.views.schedules.urls")),
    path("projects/<slug:slug>/", include(in_project)),
]
