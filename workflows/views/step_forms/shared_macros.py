"""What a calling step's form offers and shows of other projects' macros."""

from dataclasses import dataclass
from functools import cached_property

from macroportal.projects.models import Project
from workflows.definition.bundle import Bundle
from workflows.definition.calling import MacroCall
from workflows.definition.library import reference
from workflows.definition.step import Step
from workflows.models import Workflow
from workflows.services.diffing import MacroChanges, diff_of_bundles
from workflows.services.sharing import copies, offers, pinning
from workflows.views.revising import revision_number


@dataclass(frozen=True)
class PinChange:
    old: int
    new: int
    macros: list[MacroChanges]


@dataclass
class SharedChoice:
    """The project and the macro that the form has. `slug` is empty for the form's own project."""

    project: Project
    saved: Step | None
    slug: str
    name: str

    @property
    def slugs(self) -> list[str]:
        """With the saved step's, which may no longer share anything."""
        saved = [self._pinned.project] if self._pinned and self._pinned.project else []
        return sorted({*(slug for slug, _ in self._offered), *saved})

    @property
    def names(self) -> list[str]:
        saved = [self._pinned.macro] if self._pinned and self._pinned.project == self.slug else []
        return sorted({*(name for slug, name in self._offered if slug == self.slug), *saved})

    @property
    def numbers(self) -> list[int]:
        return offers.numbers_of(self._macro) if self._macro else []

    @property
    def first_number(self) -> int | None:
        """To start from, once the macro is chosen."""
        if self._pinned and self._pinned.callee == self._callee:
            return self._pinned.revision
        return (pinning.newest(self._macro) or self._macro.revision) if self._macro else None

    def bundle(self, revision: str) -> Bundle | None:
        return copies.bundle_for(self.project, (self._callee, revision_number(revision)))

    def change_to(self, new: Bundle | None) -> PinChange | None:
        """What differs from the saved pin, where the form has another revision of that macro."""
        if not (new and self._pinned and self._macro):
            return None
        key = reference(self._pinned)
        old = copies.bundle_for(self.project, key)
        if old is None or old.macro.revision == new.macro.revision:
            return None
        if self._callee != key[0] and pinning.source_of(self.project, key) != self._macro:
            return None
        return PinChange(old.macro.revision, new.macro.revision, diff_of_bundles(old, new))

    @property
    def _callee(self) -> str:
        return f"{self.slug}/{self.name}"

    @property
    def _pinned(self) -> MacroCall | None:
        return self.saved if isinstance(self.saved, MacroCall) and self.saved.project else None

    @cached_property
    def _macro(self) -> Workflow | None:
        return offers.macro_named(self.project, self._callee)

    @cached_property
    def _offered(self) -> list[tuple[str, str]]:
        return list(offers.shared_with(self.project).values_list("project__slug", "name"))
