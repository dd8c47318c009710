from django.urls import URLPattern, URLResolver, include, path

from macroportal.web import converters  # noqa: F401
from runs.health import healthz
from runs.views import (
    allocations,
    control,
    detail,
    history,
    lineage,
    macro_tests,
    parts,
    previews,
    snapshots,
    starting,
    step_columns,
    step_rows,
    test_run,
    upload,
)
from runs.views.schedules import pages as schedules

scheduling = [
    path("", schedules.workflow_schedules, name="workflow_schedules"),
    path("new/", schedules.schedule_add, name="schedule_add"),
    path("preview/", schedules.schedule_preview, name="schedule_preview"),
    path("<int:pk>/edit/", schedules.schedule_edit, name="schedule_edit"),
    path("<int:pk>/pause/", schedules.schedule_pause, name="schedule_pause"),
    path("<int:pk>/delete/", schedules.schedule_delete, name="schedule_delete"),
]

of_macro = [
    path("", macro_tests.test_list, name="macro_tests"),
    path("new/", macro_tests.test_add, name="macro_test_add"),
    path("run/", macro_tests.tests_start, name="macro_tests_start"),
    path("<name:test>/edit/", macro_tests.test_view, name="macro_test"),
    path("<name:test>/delete/", macro_tests.test_delete, name="macro_test_delete"),
]

in_project: list[URLPattern | URLResolver] = [
    path("runs/", history.run_list, name="run_list"),
    path("runs/<uuid:id>/", detail.run_detail, name="run_detail"),
    path("runs/<uuid:id>/stop/", control.run_stop, name="run_stop"),
    path("runs/<uuid:id>/retry/", control.run_retry, name="run_retry"),
    path("runs/<uuid:id>/snapshot/", snapshots.run_snapshot, name="run_snapshot"),
    path("runs/<uuid:id>/calls/<uuid:call_id>/", parts.run_call, name="run_call"),
    path("runs/<uuid:id>/steps/<uuid:step_id>/", parts.run_step, name="run_step"),
    path("workflows/<name:name>/run/", starting.run_start, name="run_start"),
    path("workflows/<name:name>/preview/", previews.step_preview, name="step_preview"),
    path("workflows/<name:name>/test-run/", test_run.test_run, name="test_run"),
    path("workflows/<name:name>/tests/", include(of_macro)),
    path("workflows/<name:name>/schedules/", include(scheduling)),
    path("workflows/<name:name>/columns/", step_columns.step_columns, name="step_columns"),
    path("workflows/<name:name>/steps/<name:step>/rows/", step_rows.step_rows, name="step_rows"),
    path("tables/upload/", upload.table_upload, name="table_upload"),
    path("tables/<name:name>/lineage/", lineage.table_lineage, name="table_lineage"),
    path("tables/<name:name>/allocation/", allocations.table_allocation, name="table_allocation"),
]

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("projects/<slug:slug>/", include(in_project)),
]
