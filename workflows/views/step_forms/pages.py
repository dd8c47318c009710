from functools import partial

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from macroportal.messages import Invalid, Message, Problem
from macroportal.projects.models import Role
from macroportal.web.errors import translated
from macroportal.web.responses import finish, render_page
from workflows.definition.calling import FanOut, Loop
from workflows.definition.merging import Clashing
from workflows.definition.step import Effect
from workflows.forms.clashes import choices_in, stopped_by
from workflows.forms.consent import Unseen, accepted_in, if_accepted
from workflows.services import history
from workflows.services.finding import warnings
from workflows.views.revising import find_workflow
from workflows.views.step_forms.drafts import Draft
from workflows.views.step_forms.form import StepForm


@never_cache
def step_add(request: HttpRequest, slug: str, name: str, type: str) -> HttpResponse:
    workflow = find_workflow(request, slug, name, Role.EDITOR)
    return _form_page(request, Draft.of(request, workflow, type))


@never_cache
def step_edit(request: HttpRequest, slug: str, name: str, step: str) -> HttpResponse:
    role = Role.EDITOR if request.method == "POST" else Role.VIEWER
    workflow = find_workflow(request, slug, name, role)
    return _form_page(request, Draft.of(request, workflow, "", step))


def _form_page(request: HttpRequest, draft: Draft) -> HttpResponse:
    workflow = draft.workflow
    form = StepForm(draft, {key: request.POST.get(key, "") for key in request.POST})
    stale, asked = None, {}
    if request.method != "POST":
        _show_warnings(form)
    elif "action" not in request.POST and (step := form.step()):
        if draft.saved:
            label = Message("Edit “%(name)s”", name=step.name)
        else:
            label = Message("Add “%(name)s”", name=step.name)
        try:
            edit = draft.edit(step, choices_in(request))
            save = partial(history.change_steps, request.user, workflow, edit, label)
            saved = if_accepted(request.user, workflow, save, accepted_in(request))
        except Unseen as unseen:
            asked = unseen.context
        except Clashing as clashing:
            stale = stopped_by(clashing, request, workflow, draft.opened.number)
        except Invalid as invalid:
            form.add_problem(draft.from_step(invalid))
        except Problem as problem:
            form.add_problem(problem)
        else:
            return finish(request, saved.get_absolute_url(), _("The step was saved."))
    has_driver = issubclass(draft.type, FanOut | Loop)
    context = {
        "project": workflow.project,
        "workflow": workflow,
        "draft": draft,
        "form": form,
        "type": draft.type.model_fields["type"].default,
        "type_label": _(draft.type.label),
        "type_help": _(draft.type.help),
        "stale": stale,
        **asked,
        "suggestions": vars(form.suggestions),
        "has_driver": has_driver,
        "previews": workflow.project.can_edit
        and (has_driver or draft.type.effect not in (Effect.DOCUMENTS, Effect.SUB_WORKFLOW)),
    }
    return render_page(request, "workflows/step_forms/step.html", context, "fields")


def _show_warnings(form: StepForm) -> None:
    saved = form.draft.saved
    for finding in warnings(form.draft.workflow) if saved else ():
        if saved and finding.step == saved.name:
            form.root.find(finding.path).warnings.append(translated(finding.message))
