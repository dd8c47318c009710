"""The library: all that a project may know of the macros that others share with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import F, Q, QuerySet
from django.http import Http404
from django.utils.translation import gettext as _

from macroportal.messages import Message
from macroportal.projects.models import Project
from workflows.definition.bundle import Bundle
from workflows.definition.document import Document
from workflows.models import SharedRevision, Verdict, Workflow
from workflows.services import test_results
from workflows.services.sharing import copies, offers, pinning


@dataclass(frozen=True)
class Entry:
    # The slug alone: the project's name is not shared.
    project: str
    bundle: Bundle
    # None for the project's own copy of a revision that is no longer shared with it.
    verdict: Verdict | None = None
    test_count: int = 0

    @property
    def document(self) -> Document:
        return self.bundle.macro.document

    @property
    def revision(self) -> int:
        return self.bundle.macro.revision


@dataclass(frozen=True)
class FullEntry(Entry):
    obstacle: Message | None = None
    # The numbers of those that are shared, newest first.
    revisions: Sequence[int] = ()


def search(project: Project, text: str = "") -> QuerySet[Workflow]:
    fits = Q(name__icontains=text) | Q(description__icontains=text)
    return offers.shared_with(project).filter(fits | Q(project__slug__icontains=text))


def entries(macros: Iterable[Workflow]) -> list[Entry]:
    """The latest revision of each."""
    slugs = {macro.pk: macro.project.slug for macro in macros}
    latest = SharedRevision.objects.select_related("revision__workflow").filter(
        revision__workflow__in=slugs, revision__number=F("revision__workflow__revision")
    )
    by_macro = {shared.revision.workflow_id: shared for shared in latest}
    verdicts = test_results.verdicts(shared.revision for shared in latest)
    return [
        Entry(slug, shared.bundle, verdicts[shared.revision_id], _test_count(shared))
        for key, slug in slugs.items()
        if (shared := by_macro.get(key))
    ]


def look_up(project: Project, slug: str, name: str, number: int | None) -> FullEntry:
    """What a step that names it runs. With no number, the latest revision."""
    callee = f"{slug}/{name}"
    macro = offers.macro_named(project, callee)
    key = (callee, macro.revision if macro and number is None else number)
    shared, copy = offers.offered(project, key), copies.held(project, key) if number else None
    if copy and not (shared and shared.bundle.is_like(copy.bundle)):
        return FullEntry(slug, copy.bundle)
    if macro is None or shared is None:
        raise Http404(_("No such macro is shared with this project."))
    verdict = test_results.verdict(shared.revision)
    obstacle, numbers = pinning.obstacle(shared, verdict), offers.numbers_of(macro)
    return FullEntry(slug, shared.bundle, verdict, _test_count(shared), obstacle, numbers)


def _test_count(shared: SharedRevision) -> int:
    return len(shared.revision.document.tests)
