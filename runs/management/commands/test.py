import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from macroportal.messages import Problem
from runs.engine.testing.outcomes import DifferingRows, Outcome
from runs.services import macro_tests
from workflows.definition.document import WorkflowType
from workflows.management.arguments import project_named
from workflows.models import Workflow


class Command(BaseCommand):
    help = "Run the tests of a project's macros. Exits non-zero unless they all pass."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", help="its slug")
        parser.add_argument("names", nargs="*", metavar="macro", help="default: all of them")

    def handle(self, *args: Any, project: str, names: list[str], **_: Any) -> None:
        macros = {
            m.name: m for m in project_named(project).workflows.filter(type=WorkflowType.MACRO)
        }
        if unknown := [name for name in names if name not in macros]:
            raise CommandError(f"The project has no macro “{unknown[0]}”.")
        outcomes = [
            one for name in dict.fromkeys(names or macros) for one in self._run(macros[name])
        ]
        failed = sum(not outcome.passed for outcome in outcomes)
        summary = f"{len(outcomes) - failed} passed, {failed} failed."
        if failed:
            raise CommandError(summary)
        self.stdout.write(summary)

    def _run(self, macro: Workflow) -> list[Outcome]:
        if not macro.document.tests:
            self.stdout.write(f"{macro.name}: no tests")
            return []
        try:
            outcomes = macro_tests.run_now(macro.latest)
        except Problem as problem:
            raise CommandError(f"{macro.name}: {problem.message}") from None
        for outcome in outcomes:
            self.stdout.write(
                f"{macro.name} › {outcome.name}: {'passed' if outcome.passed else 'FAILED'}"
            )
            for line in (*outcome.problems, *(n for t in outcome.tables for n in _lines(t))):
                self.stdout.write(f"    {line}")
        return outcomes


def _lines(table: DifferingRows) -> list[str]:
    return [
        f"{table.port}, {label}: "
        + ", ".join(
            f"{name} = {_shown(text)}" for name, text in zip(table.columns, row, strict=True)
        )
        for difference in table.first
        for label, row in (("expected", difference.expected), ("given", difference.given))
        if row is not None
    ]


def _shown(text: str | None) -> str:
    return "NULL" if text is None else json.dumps(text, ensure_ascii=False)
