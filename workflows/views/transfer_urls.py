from django.urls import path

from workflows.views import transfer

# Beside `workflows/`, not below it, where a workflow may be called `import`.
urlpatterns = [
    path(
        "projects/<slug:slug>/export-workflows/", transfer.workflow_export, name="workflow_export"
    ),
    path(
        "projects/<slug:slug>/import-workflows/", transfer.workflow_import, name="workflow_import"
    ),
]
