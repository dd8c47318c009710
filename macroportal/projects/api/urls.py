from django.urls import include, path

from macroportal.projects.api import (
    comparisons,
    dimensions,
    documents,
    edits,
    members,
    projects,
    snapshots,
    tables,
    tokens,
    variables,
)
from macroportal.web import converters  # noqa: F401

SNAPSHOT = "tables/<text:name>/snapshots/<text:snapshot>/"

in_project = [
    path("", projects.ProjectDetail.as_view(), name="api_project"),
    path("members/", members.MemberList.as_view(), name="api_members"),
    path("members/<text:username>/", members.MemberDetail.as_view(), name="api_member"),
    path("variables/", variables.VariableList.as_view(), name="api_variables"),
    path("tables/", tables.TableList.as_view(), name="api_tables"),
    path("comparison/", comparisons.CompareTables.as_view(), name="api_comparison"),
    path("snapshots/", snapshots.SnapshotList.as_view(), name="api_snapshots"),
    path(
        "tables/<text:name>/snapshots/",
        snapshots.TableSnapshots.as_view(),
        name="api_table_snapshots",
    ),
    path(f"{SNAPSHOT}restore/", snapshots.RestoreSnapshot.as_view(), name="api_table_restore"),
    path(f"{SNAPSHOT}compare/", comparisons.CompareSnapshot.as_view(), name="api_table_compare"),
    path(SNAPSHOT, snapshots.SnapshotDetail.as_view(), name="api_table_snapshot"),
    path("tables/<text:name>/rows/", tables.TableRows.as_view(), name="api_table_rows"),
    path("tables/<text:name>/download/", tables.TableDownload.as_view(), name="api_table_download"),
    path("tables/<text:name>/totals/", tables.TableTotals.as_view(), name="api_table_totals"),
    path("tables/<text:name>/edits/", edits.TableEdits.as_view(), name="api_table_edits"),
    path("dimensions/", dimensions.DimensionList.as_view(), name="api_dimensions"),
    path(
        "dimensions/<text:name>/members/",
        dimensions.DimensionMembers.as_view(),
        name="api_dimension_members",
    ),
    path("documents/", documents.DocumentList.as_view(), name="api_documents"),
    path("documents/<text:path>", documents.DocumentDetail.as_view(), name="api_document"),
]

urlpatterns = [
    path("tokens/", tokens.TokenList.as_view(), name="api_tokens"),
    path("tokens/<int:id>/", tokens.TokenDetail.as_view(), name="api_token"),
    path("projects/", projects.ProjectList.as_view(), name="api_projects"),
    path("projects/<slug:slug>/", include(in_project)),
]
