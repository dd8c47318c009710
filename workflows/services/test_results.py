"""How a revision's tests ended, for as long as nothing that they call has changed."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from macroportal.messages import Problem
from workflows.models import MacroTestResult, Revision, Verdict

# `runs` adds what runs a revision's tests at once, and keeps their result.
TESTERS: list[Callable[[Revision], object]] = []


def verdict(revision: Revision) -> Verdict:
    return verdicts([revision])[revision.pk]


def verdicts(revisions: Iterable[Revision]) -> dict[int, Verdict]:
    """By the revision's key, with one query at most."""
    found = {r.pk: Verdict.WAITING if r.document.has_tests else Verdict.NONE for r in revisions}
    tested = [key for key, one in found.items() if one is Verdict.WAITING]
    kept = MacroTestResult.objects.filter(revision__in=tested).values_list("revision", "verdict")
    return found | {key: Verdict(one) for key, one in kept}


def settled(revision: Revision) -> Verdict:
    """Where the tests are waiting, run them now. They still wait if that cannot be done."""
    if verdict(revision) is Verdict.WAITING:
        for tester in TESTERS:
            with suppress(Problem):
                tester(revision)
    return verdict(revision)
