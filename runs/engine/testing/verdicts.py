"""Keeping how a revision's tests ended."""

from dataclasses import dataclass

from django.utils import timezone

from macroportal.messages import Problem
from runs.engine.run.environment import Environment
from runs.engine.testing.outcomes import Outcome
from runs.engine.testing.runner import run_tests
from workflows.models import MacroTestResult, Verdict


def keep(result: int, outcomes: list[Outcome]) -> None:
    """A change to a callee replaces the result's row, so a late verdict finds none to go into."""
    MacroTestResult.objects.filter(pk=result).update(
        verdict=Verdict.PASSED if all(one.passed for one in outcomes) else Verdict.FAILED,
        outcomes=[outcome.to_json() for outcome in outcomes],
        tried_at=timezone.now(),
    )


@dataclass
class AskedTests:
    """The work of a run of the kind TESTS."""

    environment: Environment
    outcomes: list[Outcome] | None = None

    def run(self) -> None:
        self.outcomes = run_tests(self.environment, self.environment.stop)
        if failed := [outcome for outcome in self.outcomes if not outcome.passed]:
            raise Problem(
                "Tests that failed: %(failed)s of %(total)s. The first is “%(name)s”. %(reason)s",
                failed=len(failed),
                total=len(self.outcomes),
                name=failed[0].name,
                reason=failed[0].message,
            )

    def keep_verdict(self) -> None:
        """Tests that were cut short give none."""
        if self.outcomes and (result := self.environment.run.test_result_id):
            keep(result, self.outcomes)
