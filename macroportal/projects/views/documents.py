from itertools import accumulate
from typing import Any

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from macroportal.messages import Conflict
from macroportal.projects import downloads, services
from macroportal.projects.access import get_project
from macroportal.projects.documents import Documents
from macroportal.projects.forms import NameForm, PathForm, UploadForm
from macroportal.projects.models import Role
from macroportal.projects.services.documents import check_size
from macroportal.web.dialogs import Question, ask, deletion
from macroportal.web.listing import page_of, search_text
from macroportal.web.responses import finish, render_page


def document_list(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug)
    documents, folder = Documents(project), request.GET.get("folder", "")
    if not documents.is_folder(folder):
        raise Http404
    wanted = search_text(request).casefold()
    page = page_of(request, [e for e in documents.listing(folder) if wanted in e.name.casefold()])
    names = folder.split("/") if folder else []
    context = {
        "project": project,
        "folder": folder,
        "crumbs": list(zip(names, accumulate(names, _inside), strict=True)),
        "page": page,
        "entries": list(documents.detailed(list(page))),
    }
    return render_page(request, "projects/document_list.html", context, "listing")


def document_download(request: HttpRequest, slug: str) -> FileResponse:
    return downloads.document_file(get_project(request.user, slug), request.GET.get("path", ""))


def document_upload(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    documents, folder = Documents(project), request.GET.get("folder", "")

    def upload(answer: dict[str, Any]) -> HttpResponse:
        files = {_inside(folder, file.name): file for file in answer["uploads"]}
        documents.check_room(sum(file.size for file in files.values()))
        for path, file in files.items():
            check_size(file.size)
            documents.check_writable(path)
            if documents.exists(path) and not answer["replace"]:
                raise Conflict(
                    "There is already a document “%(path)s”. Tick the box to replace it.", path=path
                )
        for path, file in files.items():
            services.save_document(request.user, project, path, file)
        return back_to(request, slug, folder, _("The upload is complete."))

    question = Question(_("Upload documents"), pgettext("verb", "Upload"))
    return ask(request, question, upload, UploadForm, project=project)


def folder_create(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)

    def create(answer: dict[str, Any]) -> HttpResponse:
        path = _inside(request.GET.get("folder", ""), answer["name"])
        services.make_folder(request.user, project, path)
        return back_to(request, slug, path, _("The folder was created."))

    question = Question(_("New folder"), _("Create folder"))
    return ask(request, question, create, NameForm, project=project)


def document_copy(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    source = request.GET.get("path", "")

    def copy(answer: dict[str, Any]) -> HttpResponse:
        services.copy_document(request.user, project, source, answer["path"])
        return back_to(request, slug, answer["path"].rpartition("/")[0], _("The copy was made."))

    question = Question(_("Make a copy"), _("Copy"))
    return ask(request, question, copy, PathForm, {"path": source}, project=project)


def document_delete(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_project(request.user, slug, Role.EDITOR)
    path = request.GET.get("path", "")

    def delete(answer: dict[str, Any]) -> HttpResponse:
        services.delete_document(request.user, project, path)
        return back_to(request, slug, path.rpartition("/")[0], _("It was deleted."))

    question = deletion(path, _("This cannot be undone."))
    return ask(request, question, delete, project=project)


def _inside(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def back_to(request: HttpRequest, slug: str, folder: str, success: str) -> HttpResponse:
    url = reverse("document_list", args=[slug], query={"folder": folder} if folder else None)
    return finish(request, url, success)
