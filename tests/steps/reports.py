"""What the steps of a run said, as text."""

from tests.fixtures import text_of


def warnings_of(run):
    return _said(run, "warnings")


def notes_of(run):
    return _said(run, "notes")


def _said(run, kind):
    return " ".join(text_of(m) for step in run.steps.all() for m in step.detail.get(kind, []))
