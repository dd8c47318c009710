from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _

from macroportal.messages import Invalid, Message
from macroportal.projects import services
from macroportal.projects.access import get_project
from macroportal.projects.forms import MemberForm, RoleForm
from macroportal.projects.models import Member, Project, Role
from macroportal.web.dialogs import Question, ask
from macroportal.web.edits import merging
from macroportal.web.errors import translated
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import finish, render_page


def member_list(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    members = project.members.filter(user__username__icontains=search_text(request))
    page = page_of(request, members.select_related("user").order_by("user__username"))
    context = {"project": project, "page": page}
    return render_page(request, "projects/member_list.html", context, "listing")


def member_add(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.OWNER)

    def add(answer: dict[str, Any]) -> HttpResponse:
        name = answer["username"]
        if project.members.filter(user__username=name).exists():
            said = Message("%(name)s is already a member. Change the role in the list.", name=name)
            raise Invalid([(("username",), said)])
        services.set_member(request.user, project, name, answer["role"])
        return finish(request, reverse("member_list", args=[slug]), _("The member was added."))

    return ask(request, Question(_("Add a member"), _("Add")), add, MemberForm, project=project)


@transaction.atomic
def member_edit(request: HttpRequest, slug: str, username: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.OWNER)
    project.refresh_from_db(from_queryset=Project.objects.select_for_update(no_key=True))
    member = get_object_or_404(project.members, user__username=username)

    def change(answer: dict[str, Any]) -> HttpResponse:
        services.set_member(request.user, project, username, answer["role"])
        return finish(request, reverse("member_list", args=[slug]), _("The role was changed."))

    heading, stored = _("Change the role of %(name)s") % {"name": username}, {"role": member.role}
    question = Question(heading, _("Save"), _schedules_of(member))
    return ask(request, question, change, merging(RoleForm, stored), stored, project=project)


def member_remove(request: HttpRequest, slug: str, username: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.OWNER)
    member = get_object_or_404(project.members, user__username=username)

    def remove(answer: dict[str, Any]) -> HttpResponse:
        services.remove_member(request.user, member)
        left = member.user_id == request.user.pk
        url = reverse("project_list") if left else reverse("member_list", args=[slug])
        return finish(request, url, _("The member was removed."))

    gone = _("They will no longer see this project. Their work in it stays.")
    question = Question(
        _("Remove %(name)s?") % {"name": username},
        _("Remove"),
        f"{gone} {_schedules_of(member)}".strip(),
        danger=True,
    )
    return ask(request, question, remove, project=project)


def _schedules_of(member: Member) -> str:
    stopped = services.schedules_that_stop(member.user, member.project)
    return translated(stopped) if stopped else ""
