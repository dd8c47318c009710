from django.urls import path

from runs.views.trials import pages, previews
from workflows.views.step_forms.urls import WORKFLOW

urlpatterns = [
    path(f"{WORKFLOW}preview/", previews.step_preview, name="step_preview"),
    path(f"{WORKFLOW}test-run/", pages.test_run, name="test_run"),
    path(f"{WORKFLOW}test-run/columns/", pages.test_run_columns, name="test_run_columns"),
]
