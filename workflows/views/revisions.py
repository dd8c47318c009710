from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from macroportal.projects.models import Role
from macroportal.web.dialogs import Question
from macroportal.web.listing import page_of
from macroportal.web.responses import render_page
from workflows.models import Revision, Workflow
from workflows.services import saving
from workflows.services.diffing import diff
from workflows.views.revising import ask_and_save, find_workflow


def workflow_revisions(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    """Shows revision `?number=` (the latest) against `?against=` (the one before it)."""
    workflow = find_workflow(request, slug, name)
    new = _revision(workflow, request.GET.get("number") or workflow.revision)
    against = request.GET.get("against") or new.number - 1
    old = _revision(workflow, against) if against else None
    context = {
        "project": workflow.project,
        "workflow": workflow,
        "page": page_of(request, workflow.revisions.select_related("user").defer("content"), 20),
        "old": old,
        "new": new,
        "hunks": diff(old.document if old else None, new.document),
    }
    return render_page(request, "workflows/revisions.html", context, "listing")


def workflow_restore(request: HttpRequest, slug: str, name: str, number: int) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    revision = _revision(workflow, number)
    question = Question(
        _("Restore revision %(number)s?") % {"number": number},
        _("Restore"),
        _("It is saved as a new revision, under the present name. The others stay in the list."),
    )
    return ask_and_save(
        request,
        workflow,
        question,
        lambda shown: saving.restore(request.user, revision, shown),
        _("The revision was restored."),
        whole=True,
    )


def _revision(workflow: Workflow, number: str | int) -> Revision:
    try:
        return workflow.revisions.select_related("user").get(number=int(number))
    except (ValueError, Revision.DoesNotExist):
        raise Http404(_("The workflow has no such revision.")) from None
