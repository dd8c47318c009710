from django.urls import path

from macroportal.web import converters  # noqa: F401
from workflows.views.step_forms import pages

WORKFLOW = "projects/<slug:slug>/workflows/<name:name>/"

urlpatterns = [
    path(f"{WORKFLOW}add-step/<str:type>/", pages.step_add, name="step_add"),
    path(f"{WORKFLOW}steps/<name:step>/", pages.step_edit, name="step_edit"),
]
