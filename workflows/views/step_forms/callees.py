"""The revision of its callee for which a calling step's form was drawn.

The form posts it back, so that what was typed for a port is read for that port, even after a
colleague has renamed the port or its macro.
"""

from dataclasses import dataclass

from django.http import Http404

from macroportal.projects.models import Project
from workflows.models import Revision
from workflows.services.finding import get_workflow


@dataclass(frozen=True)
class Called:
    # As the form has them. The pin is empty for the latest revision.
    name: str
    pin: str
    revision: Revision

    @property
    def posted(self) -> str:
        return f"{self.name}/{self.pin}/{self.revision.pk}"


def find_called(project: Project, name: str, pin: str, posted: str) -> Called | None:
    revisions = Revision.objects.filter(workflow__project=project, workflow__deleted=False)
    choice, _slash, key = posted.rpartition("/")
    if choice == f"{name}/{pin}" and _is_number(key):
        revisions = revisions.filter(pk=key)
    else:
        try:
            workflow = get_workflow(project, name, or_former=True)
        except Http404:
            return None
        revisions = workflow.revisions.filter(number=pin if _is_number(pin) else workflow.revision)
    revision = revisions.select_related("workflow").first()
    return Called(name, pin, revision) if revision else None


def _is_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 10
