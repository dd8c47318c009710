from django.urls import include, path

from macroportal.web import converters  # noqa: F401
from workflows.api import documents, query, sharing, transfer, variables, workflows

of_workflow = [
    path("", workflows.WorkflowDetail.as_view(), name="api_workflow"),
    path("convert-to-advanced/", workflows.ConvertToAdvanced.as_view(), name="api_to_advanced"),
    path("convert-to-macro/", workflows.ConvertToMacro.as_view(), name="api_to_macro"),
    path("demote/", workflows.Demote.as_view(), name="api_demote"),
    path("rename/", workflows.Rename.as_view(), name="api_rename"),
    path("rename-port/", workflows.RenamePort.as_view(), name="api_rename_port"),
    path("duplicate/", transfer.Duplicate.as_view(), name="api_duplicate"),
    path("sharing/", sharing.SharingDetail.as_view(), name="api_sharing"),
    path("revisions/", transfer.RevisionList.as_view(), name="api_revisions"),
    path("revisions/<int:number>/", transfer.RevisionDetail.as_view(), name="api_revision"),
    path("revisions/<int:number>/restore/", transfer.RestoreRevision.as_view(), name="api_restore"),
]

urlpatterns = [
    path("projects/<slug:slug>/move-document/", documents.MoveDocument.as_view(), name="api_move"),
    path("projects/<slug:slug>/export-workflows/", transfer.Export.as_view(), name="api_export"),
    path("projects/<slug:slug>/import-workflows/", transfer.Import.as_view(), name="api_import"),
    path("projects/<slug:slug>/library/", sharing.LibraryList.as_view(), name="api_library"),
    path(
        "projects/<slug:slug>/library/<slug:source>/<str:macro>/",
        sharing.LibraryMacro.as_view(),
        name="api_library_macro",
    ),
    path("projects/<slug:slug>/query/", query.RunQuery.as_view(), name="api_query"),
    path(
        "projects/<slug:slug>/query/download/",
        query.DownloadQuery.as_view(),
        name="api_query_download",
    ),
    path(
        "projects/<slug:slug>/variables/<text:name>/",
        variables.VariableDetail.as_view(),
        name="api_variable",
    ),
    path("projects/<slug:slug>/workflows/", workflows.WorkflowList.as_view(), name="api_workflows"),
    path("projects/<slug:slug>/workflows/<str:name>/", include(of_workflow)),
]
