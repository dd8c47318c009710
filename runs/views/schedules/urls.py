from django.urls import include, path

from macroportal.web import converters  # noqa: F401
from runs.views.schedules import pages

of_workflow = [
    path("", pages.workflow_schedules, name="workflow_schedules"),
    path("new/", pages.schedule_add, name="schedule_add"),
    path("preview/", pages.schedule_preview, name="schedule_preview"),
    path("<int:pk>/edit/", pages.schedule_edit, name="schedule_edit"),
    path("<int:pk>/pause/", pages.schedule_pause, name="schedule_pause"),
    path("<int:pk>/delete/", pages.schedule_delete, name="schedule_delete"),
]

urlpatterns = [path("projects/<slug:slug>/workflows/<name:name>/schedules/", include(of_workflow))]
