"""The schedules that cannot start or give a value in vain, for whoever changes their workflows."""

from macroportal.messages import Message
from runs.models import Schedule
from runs.services.schedule_checks import Trial
from workflows.models import Workflow
from workflows.services.consequences import Consequence


def stranded(workflows: list[Workflow]) -> dict[object, Consequence]:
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
