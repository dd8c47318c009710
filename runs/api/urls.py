from django.urls import include, path, re_path

from runs.api import runs, starting

in_project = [
    path("tables/", starting.Tables.as_view(), name="api_tables"),
    path("runs/", runs.RunList.as_view(), name="api_runs"),
    path("workflows/<str:name>/runs/", starting.StartRun.as_view(), name="api_start_run"),
    path("workflows/<str:name>/test-runs/", starting.StartTestRun.as_view(), name="api_test_run"),
]

of_run = [
    path("", runs.RunDetail.as_view(), name="api_run"),
    path("steps/", runs.RunSteps.as_view(), name="api_run_steps"),
    path("calls/", runs.RunCalls.as_view(), name="api_calls"),
    re_path(r"^calls/(?P<run_id>[0-9a-f]{32})/$", runs.CallDetail.as_view(), name="api_call"),
    path("stop/", runs.StopRun.as_view(), name="api_stop"),
    path("retry/", runs.RetryRun.as_view(), name="api_retry"),
]

urlpatterns = [
    path("projects/<slug:slug>/", include(in_project)),
    path("runs/<uuid:id>/", include(of_run)),
]
