"""Whether a schedule's run could start, found out before it is due."""

from collections.abc import Set
from datetime import datetime
from functools import cached_property

from django.contrib.auth.models import AnonymousUser
from django.utils import timezone

from macroportal.messages import Invalid, Message, Problem
from macroportal.projects.models import Role
from runs.models import Run, Schedule
from runs.services import relative_dates, starting
from workflows.definition.prechecks import Precheck, step_failed
from workflows.definition.rules import Finding
from workflows.models import Workflow
from workflows.services.calls import CallCheck
from workflows.services.consequences import Consequence

NO_AUTHOR = Message(
    "The schedule’s author may no longer run workflows in this project. An editor can take it "
    "over by saving it."
)


def why_not_start(schedule: Schedule) -> Message | None:
    """Why its run would be refused, or would be sure to fail, were it due now.

    It writes nothing, and takes `schedule.workflow` as it is in memory. To learn what a change
    would break, make the change in a transaction, fetch the schedule, ask, and roll back.
    """
    return Trial(schedule.workflow).obstacle(schedule)


def faults(workflows: list[Workflow]) -> dict[object, Consequence]:
    """The schedules that cannot start, or give a value that no step uses."""
    trials = {workflow.pk: Trial(workflow) for workflow in workflows}
    found: dict[object, Consequence] = {}
    for schedule in Schedule.objects.filter(workflow__in=workflows):
        trial = trials[schedule.workflow_id]
        if reason := trial.obstacle(schedule):
            said = Message(
                "Its schedule “%(cron)s” will not start: %(reason)s",
                cron=schedule.cron,
                reason=reason,
            )
            found[schedule, reason.template] = Consequence(trial.workflow.name, "", said)
            continue
        for name in sorted(trial.unused(schedule)):
            said = Message(
                "Its schedule “%(cron)s” gives a value for “%(name)s”, which no step will use.",
                cron=schedule.cron,
                name=name,
            )
            found[schedule, name] = Consequence(trial.workflow.name, "", said)
    return found


class Trial:
    """Tries the schedules of one workflow, which is read once for them all."""

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow

    def obstacle(self, schedule: Schedule) -> Message | None:
        if schedule.user_id not in self._editors:
            return NO_AUTHOR
        try:
            run = self.run_with(schedule, timezone.now())
            starting.refuse_races(run)
        except Problem as problem:
            return problem.message
        precheck = Precheck(run.library, run.project_variables)
        failure = precheck.certain_failure(run.document, run.variables) or self._broken_call
        return step_failed(failure.step, failure.message) if failure else None

    def run_with(self, schedule: Schedule, due: datetime) -> Run:
        """An unsaved run that has the schedule's values. Raises `Invalid` for one that is wrong."""
        run = self._run
        run.variables = {}
        dates = relative_dates.dates_at(due, schedule.cron, schedule.time_zone, schedule.variables)
        given = {n: relative_dates.given_for(n, day, run.scope.get(n)) for n, day in dates.items()}
        starting.give_variables(run, schedule.variables | given, dates.keys())
        _refuse_unused_date(run, dates.keys())
        return run

    def unused(self, schedule: Schedule) -> set[str]:
        """The variables that it gives and no step uses."""
        return set(schedule.variables) - starting.seen_by_steps(self._run)

    @cached_property
    def _run(self) -> Run:
        return starting.prepared(AnonymousUser(), self.workflow)

    @cached_property
    def _broken_call(self) -> Finding | None:
        """One that is sure to be made, and to end the run."""
        document = self.workflow.document
        for finding in CallCheck(self.workflow.project, [self.workflow]).broken(document):
            step = document.steps_by_name[finding.step]
            if not (step.disabled or step.condition or step.continue_on_error):
                return finding
        return None

    @cached_property
    def _editors(self) -> set[int]:
        members = self.workflow.project.members.exclude(role=Role.VIEWER)
        return set(members.filter(user__is_active=True).values_list("user", flat=True))


def _refuse_unused_date(run: Run, relative: Set[str]) -> None:
    """Once the steps use `period` in place of `month`, each run would close the stored period."""
    unused = sorted(relative - starting.seen_by_steps(run))
    for document in starting.documents_of(run) if unused else ():
        stored = {**run.scope, **document.variables}
        not_given = starting.variables_used(document) - run.variables.keys()
        for name in sorted(not_given & stored.keys()):
            if relative_dates.holds_a_date(stored[name]):
                said = Message(
                    "Nothing uses a variable “%(name)s”. Did you mean “%(meant)s”?",
                    name=unused[0],
                    meant=name,
                )
                raise Invalid([(("variables", unused[0]), said)])
