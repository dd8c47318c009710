"""The destinations that several calls share, each published once all of them have succeeded."""

from collections.abc import Mapping
from typing import Any

from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.failures import Disconnected
from macroportal.warehouse.connection.sessions import Session
from macroportal.warehouse.ledger import waiting
from macroportal.warehouse.tables.publishing import publish
from macroportal.warehouse.tables.workspace import Workspace
from runs.engine.fan_out.review import Review
from runs.engine.jobs import Passed, keep_or_do
from runs.engine.run.environment import Environment


class SharedDestinations:
    def __init__(self, environment: Environment, session: Session, review: Review) -> None:
        self._environment = environment
        self._session = session
        self._review = review
        self._unpublished = dict(review.groups)
        self._refused: list[str] = []
        self.problems: list[Problem] = []
        self.published: list[Passed] = []

    @property
    def may_appear_early(self) -> bool:
        return any(len(calls) < len(self._review.calls) for calls in self._unpublished)

    def held(self) -> list[str]:
        return [*(name for names in self._unpublished.values() for name in names), *self._refused]

    def publish_ready(self, finished: Mapping[int, Passed]) -> None:
        """One that cannot be published is noted in `problems`, and holds up no other."""
        for calls in [calls for calls in self._unpublished if all(i in finished for i in calls)]:
            names = self._unpublished.pop(calls)
            try:
                self._publish(calls, names, {index: finished[index] for index in calls})
            except Disconnected:
                raise
            except Problem as problem:
                self.problems.append(problem)
                self._refused += names

    def _publish(
        self, calls: tuple[int, ...], names: list[str], passed: Mapping[int, Passed]
    ) -> None:
        session, failed = self._session, self._environment.failed
        works = {index: one.work for index, one in passed.items()}
        job = self._review.destinations_job(calls, works)

        def do() -> dict[str, Any]:
            deliveries = []
            for name in names:
                tables = [
                    (work.id, work.result["waiting"].get(name, ())) for work in works.values()
                ]
                deliveries.append(self._review.delivery(name, waiting.gathered(session, tables)))
            publish(Workspace.of_project(session), deliveries, warnings := list[Message]())
            return {"warnings": [warning.to_json() for warning in warnings]}

        if job.key in failed:
            raise Problem.of(failed[job.key])
        after = {one.basis for one in passed.values()}
        try:
            self.published.append(keep_or_do(self._review.tracker, session, job, do, after))
        except Problem as problem:
            failed[job.key] = problem.message
            raise
