from django.utils.translation import gettext as _

from macroportal.projects.models import Project
from macroportal.web.controls import Choice, Slot


class ConnectionPicker(Choice):
    """The project's connections, and a list of the chosen one's tables."""

    kind = "connection"

    def __init__(self, slot: Slot, project: Project) -> None:
        labels = {one.name: f"{one.name} · {one.product}" for one in project.connections.all()}
        super().__init__(slot, labels, _("Choose…"))
        self.is_empty = not labels
