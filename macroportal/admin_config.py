from importlib import import_module

from django.contrib.admin.apps import SimpleAdminConfig


class BackOfficeConfig(SimpleAdminConfig):
    """No discovery: the libraries' own pages would change their tables behind our back."""

    default_site = "macroportal.admin_site.BackOffice"

    def ready(self) -> None:
        super().ready()
        for app in ("macroportal.projects", "macroportal.connections", "workflows", "runs"):
            import_module(f"{app}.admin")
