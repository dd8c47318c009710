from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from macroportal.messages import Invalid, Message
from macroportal.projects import services
from macroportal.projects.access import get_project, projects_of
from macroportal.projects.forms import DeleteProjectForm, NameForm
from macroportal.projects.models import Project, Role
from macroportal.web.dialogs import Question, ask, deletion
from macroportal.web.edits import merging
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import finish, render_page


def project_list(request: HttpRequest) -> HttpResponse:
    projects = projects_of(request.user).filter(name__icontains=search_text(request))
    context = {"page": page_of(request, projects)}
    return render_page(request, "projects/project_list.html", context, "listing")


def project_home(request: HttpRequest, slug: str) -> HttpResponse:
    get_project(request.user, slug)
    return redirect("workflow_list", slug)


def project_create(request: HttpRequest) -> HttpResponse:
    def create(answer: dict[str, Any]) -> HttpResponse:
        project = services.create_project_once(request.user, answer["name"])
        return finish(request, project.get_absolute_url(), _("The project is ready."))

    text = _("A project has its own tables, documents and workflows. Only its members see it.")
    return ask(request, Question(_("New project"), _("Create project"), text), create, NameForm)


@transaction.atomic
def project_rename(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.OWNER)
    project.refresh_from_db(from_queryset=Project.objects.select_for_update(no_key=True))

    def rename(answer: dict[str, Any]) -> HttpResponse:
        services.rename_project(request.user, project, answer["name"])
        return finish(request, reverse("member_list", args=[slug]), _("The project was renamed."))

    question = Question(_("Rename the project"), _("Rename"), _("Its address stays the same."))
    stored = {"name": project.name}
    return ask(request, question, rename, merging(NameForm, stored), stored, project=project)


def project_delete(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.OWNER)

    def delete(answer: dict[str, Any]) -> HttpResponse:
        if answer["name"] != project.name:
            raise Invalid([(("name",), Message("The name is “%(name)s”.", name=project.name))])
        services.delete_project(request.user, project)
        return finish(request, reverse("project_list"), _("The project was deleted."))

    warning = _("Its tables, documents, workflows and runs are deleted for every member, for good.")
    question = deletion(project.name, warning, _("Delete project"))
    return ask(request, question, delete, DeleteProjectForm, project=project)
