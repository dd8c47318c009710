from django.urls import path

from runs.health import healthz

urlpatterns = [path("healthz", healthz, name="healthz")]
