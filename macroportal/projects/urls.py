from django.contrib.auth.views import LoginView, LogoutView
from django.urls import URLPattern, URLResolver, include, path

from macroportal.projects.views import (
    account,
    comparisons,
    dimensions,
    documents,
    feeds,
    members,
    projects,
    snapshots,
    table_edits,
    tables,
    tokens,
)
from macroportal.web import converters  # noqa: F401

of_snapshots = [
    path("", snapshots.table_snapshots, name="table_snapshots"),
    path("new/", snapshots.snapshot_take, name="table_snapshot_take"),
    path("<name:snapshot>/compare/", comparisons.snapshot_compare, name="table_snapshot_compare"),
    path("<name:snapshot>/restore/", snapshots.snapshot_restore, name="table_snapshot_restore"),
    path("<name:snapshot>/delete/", snapshots.snapshot_delete, name="table_snapshot_delete"),
]

in_project: list[URLPattern | URLResolver] = [
    path("", projects.project_home, name="project_home"),
    path("rename/", projects.project_rename, name="project_rename"),
    path("delete/", projects.project_delete, name="project_delete"),
    path("tables/", tables.table_list, name="table_list"),
    path("tables/<name:name>/rows/", tables.table_rows, name="table_rows"),
    path("tables/<name:name>/columns/", tables.table_columns, name="table_columns"),
    path("tables/<name:name>/download/", tables.table_download, name="table_download"),
    path("tables/<name:name>/connect/", feeds.table_connect, name="table_connect"),
    path("tables/<name:name>/edit/", table_edits.table_edit, name="table_edit"),
    path("tables/<name:name>/edits/", table_edits.table_history, name="table_history"),
    path("tables/<name:name>/delete/", tables.table_delete, name="table_delete"),
    path("tables/<name:name>/snapshots/", include(of_snapshots)),
    path("tables/compare/", comparisons.table_compare, name="table_compare"),
    path("tables/snapshots/", snapshots.snapshot_list, name="snapshot_list"),
    path("dimensions/", dimensions.dimension_list, name="dimension_list"),
    path("dimensions/<name:name>/", dimensions.dimension_tree, name="dimension_tree"),
    path("documents/", documents.document_list, name="document_list"),
    path("documents/download/", documents.document_download, name="document_download"),
    path("documents/upload/", documents.document_upload, name="document_upload"),
    path("documents/new-folder/", documents.folder_create, name="folder_create"),
    path("documents/copy/", documents.document_copy, name="document_copy"),
    path("documents/delete/", documents.document_delete, name="document_delete"),
    path("members/", members.member_list, name="member_list"),
    path("members/new/", members.member_add, name="member_add"),
    path("members/<name:username>/edit/", members.member_edit, name="member_edit"),
    path("members/<name:username>/remove/", members.member_remove, name="member_remove"),
]

urlpatterns = [
    path("", projects.project_list, name="project_list"),
    path("new-project/", projects.project_create, name="project_create"),
    path("projects/<slug:slug>/", include(in_project)),
    path("sign-in/", LoginView.as_view(), name="sign_in"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
    path("account/", account.account, name="account"),
    path("account/tokens/new/", tokens.token_create, name="token_create"),
    path("account/tokens/<int:pk>/revoke/", tokens.token_revoke, name="token_revoke"),
]
