from django.urls import include, path

from workflows.api import workflows

of_workflow = [
    path("", workflows.WorkflowDetail.as_view(), name="api_workflow"),
    path("convert-to-advanced/", workflows.ConvertToAdvanced.as_view(), name="api_to_advanced"),
    path("convert-to-macro/", workflows.ConvertToMacro.as_view(), name="api_to_macro"),
    path("demote/", workflows.Demote.as_view(), name="api_demote"),
]

urlpatterns = [
    path("projects/<slug:slug>/workflows/", workflows.WorkflowList.as_view(), name="api_workflows"),
    path("projects/<slug:slug>/workflows/<str:name>/", include(of_workflow)),
]
