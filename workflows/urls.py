from django.urls import URLPattern, URLResolver, include, path

from macroportal.web import converters  # noqa: F401
from workflows.views import (
    documents,
    editor,
    lifecycle,
    listing,
    project_variables,
    query,
    revisions,
    sharing,
    transfer,
    variables,
)
from workflows.views.step_forms import pages as step_forms

# Each has a segment after the name, so a workflow may be called `new`.
of_workflow = [
    path("editor/", editor.workflow_editor, name="workflow_editor"),
    path("edit/", editor.workflow_edit, name="workflow_edit"),
    path("add-step/<str:type>/", step_forms.step_add, name="step_add"),
    path("steps/<name:step>/", step_forms.step_edit, name="step_edit"),
    path("ports/", listing.workflow_ports, name="workflow_ports"),
    path("rename/", lifecycle.workflow_rename, name="workflow_rename"),
    path("duplicate/", lifecycle.workflow_duplicate, name="workflow_duplicate"),
    path("delete/", lifecycle.workflow_delete, name="workflow_delete"),
    path("to-advanced/", lifecycle.workflow_to_advanced, name="workflow_to_advanced"),
    path("to-macro/", lifecycle.workflow_to_macro, name="workflow_to_macro"),
    path("demote/", lifecycle.workflow_demote, name="workflow_demote"),
    path("sharing/", sharing.workflow_share, name="workflow_share"),
    path("revisions/", revisions.workflow_revisions, name="workflow_revisions"),
    path("revisions/<int:number>/restore/", revisions.workflow_restore, name="workflow_restore"),
    path("variables/new/", variables.workflow_variable_add, name="workflow_variable_add"),
    path(
        "variables/<name:key>/edit/",
        variables.workflow_variable_edit,
        name="workflow_variable_edit",
    ),
    path(
        "variables/<name:key>/delete/",
        variables.workflow_variable_delete,
        name="workflow_variable_delete",
    ),
]

in_project: list[URLPattern | URLResolver] = [
    # Beside `workflows/`, not below it, where a workflow may be called `import`.
    path("export-workflows/", transfer.workflow_export, name="workflow_export"),
    path("import-workflows/", transfer.workflow_import, name="workflow_import"),
    path("documents/rename/", documents.document_rename, name="document_rename"),
    path("library/", sharing.library, name="library"),
    path("library/<slug:source>/<name:macro>/", sharing.library_macro, name="library_macro"),
    path("query/", query.query_page, name="query"),
    path("query/save/", query.query_save, name="query_save"),
    path("variables/", project_variables.variable_list, name="variable_list"),
    path("variables/new/", project_variables.variable_add, name="variable_add"),
    path("variables/<name:name>/edit/", project_variables.variable_edit, name="variable_edit"),
    path(
        "variables/<name:name>/delete/", project_variables.variable_delete, name="variable_delete"
    ),
    path("workflows/", listing.workflow_list, name="workflow_list"),
    path("workflows/new/", lifecycle.workflow_create, name="workflow_create"),
    path("workflows/<name:name>/", include(of_workflow)),
]

urlpatterns = [
    path("projects/<slug:slug>/", include(in_project)),
]
