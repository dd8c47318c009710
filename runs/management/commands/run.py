from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db.models import Count

from macroportal.messages import Invalid, Message, Problem
from runs import health
from runs.models import Run, State, StepRun
from runs.services import control, starting
from workflows.management.arguments import acting_user, project_named


class Command(BaseCommand):
    help = "Start a run and show its progress. Exits non-zero unless it succeeds."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", help="its slug")
        parser.add_argument("workflow")
        parser.add_argument("--var", action="append", default=[], metavar="NAME=VALUE")
        parser.add_argument(
            "--changed-only", action="store_true", help="pass over the work that is up to date"
        )
        parser.add_argument("--user", help="who runs it; default: the project's first owner")

    def handle(
        self,
        *args: Any,
        project: str,
        workflow: str,
        var: list[str],
        user: str | None,
        changed_only: bool,
        **_: Any,
    ) -> None:
        found = project_named(project)
        chosen = found.workflows.filter(name=workflow).first()
        if chosen is None:
            raise CommandError(f"The project has no workflow “{workflow}”.")
        if bad := [pair for pair in var if "=" not in pair]:
            raise CommandError(f"Write --var as NAME=VALUE, not “{bad[0]}”.")
        if not health.summary().takes_work:
            raise CommandError("No worker is running. Start `macroportal serve` or `worker` first.")
        actor = acting_user(found, user)
        try:
            variables = dict(pair.split("=", 1) for pair in var)
            run = starting.start(actor, chosen, variables, changed_only=changed_only)
        except Invalid as invalid:
            raise CommandError(" ".join(f"{p[-1]}: {m}" for p, m in invalid.errors)) from None
        except Problem as problem:
            raise CommandError(problem.message) from None
        self.stdout.write(f"Run {run.id}")
        try:
            self._follow(run)
        except KeyboardInterrupt:
            control.stop(actor, run)
            self._follow(run)
        if run.state != State.SUCCEEDED:
            reason = Message.from_json(run.error) if run.error else "It was stopped."
            raise CommandError(f"The run did not succeed. {reason}")
        self.stdout.write("The run succeeded.")

    def _follow(self, run: Run) -> None:
        shown: dict[str, str] = {}
        while run.is_active:
            control.wait(run.id, 1)
            run.refresh_from_db(fields=["state", "error"])
            ended = run.calls.filter(parent=None, ended_at__isnull=False).order_by()
            calls = dict(ended.values_list("path").annotate(Count("id")))
            for step in run.steps.filter(depth=0).exclude(state=State.QUEUED):
                line = _line(step, calls.get(step.path, 0))
                if shown.get(step.path) != line:
                    shown[step.path] = line
                    self.stdout.write(line)


def _line(step: StepRun, calls: int) -> str:
    parts = [f"  {step.name}: {step.state}"]
    if calls and "calls_total" in step.detail:
        parts.append(f"{calls} of {step.detail['calls_total']} calls")
    if step.detail.get("reused"):
        parts.append("kept")
    elif kept := step.detail.get("calls_before"):
        parts.append(f"{kept} kept")
    if step.rows is not None:
        parts.append(f"{step.rows} rows")
    warnings = (f"\n    {Message.from_json(w)}" for w in step.detail.get("warnings", []))
    return ", ".join(parts) + "".join(warnings)
