from django.urls import URLPattern, URLResolver, include, path, re_path

from runs.api import macro_tests, runs, schedules, snapshots, starting

scheduling = [
    path("", schedules.ScheduleList.as_view(), name="api_schedules"),
    path("<int:id>/", schedules.ScheduleDetail.as_view(), name="api_schedule"),
    path("<int:id>/pause/", schedules.PauseSchedule.as_view(), name="api_pause_schedule"),
    path("<int:id>/resume/", schedules.ResumeSchedule.as_view(), name="api_resume_schedule"),
]

in_project: list[URLPattern | URLResolver] = [
    path("tables/", starting.Tables.as_view(), name="api_tables"),
    path("runs/", runs.RunList.as_view(), name="api_runs"),
    path("workflows/<str:name>/runs/", starting.StartRun.as_view(), name="api_start_run"),
    path("workflows/<str:name>/test-runs/", starting.StartTestRun.as_view(), name="api_test_run"),
    path("workflows/<str:name>/tests/", macro_tests.Tests.as_view(), name="api_macro_tests"),
    path("workflows/<str:name>/schedules/", include(scheduling)),
]

of_run = [
    path("", runs.RunDetail.as_view(), name="api_run"),
    path("steps/", runs.RunSteps.as_view(), name="api_run_steps"),
    path("calls/", runs.RunCalls.as_view(), name="api_calls"),
    re_path(r"^calls/(?P<run_id>[0-9a-f]{32})/$", runs.CallDetail.as_view(), name="api_call"),
    path("snapshots/", snapshots.RunSnapshots.as_view(), name="api_run_snapshots"),
    path("test/", macro_tests.SaveAsTest.as_view(), name="api_save_as_test"),
    path("stop/", runs.StopRun.as_view(), name="api_stop"),
    path("retry/", runs.RetryRun.as_view(), name="api_retry"),
]

urlpatterns = [
    path("projects/<slug:slug>/", include(in_project)),
    path("runs/<uuid:id>/", include(of_run)),
]
