from django.urls import include, path

from macroportal.web import converters  # noqa: F401
from workflows.views import editor, listing

of_workflow = [
    path("editor/", editor.workflow_editor, name="workflow_editor"),
]

urlpatterns = [
    path("", include("workflows.views.step_forms.urls")),
    path("", include("workflows.views.transfer_urls")),
    path("projects/<slug:slug>/workflows/", listing.workflow_list, name="workflow_list"),
    path("projects/<slug:slug>/workflows/<name:name>/", include(of_workflow)),
]
