"""What the steps that read a folder share."""

from macroportal.files.wording import named
from macroportal.messages import Message, Problem
from workflows.definition.context import Listed, StepContext
from workflows.definition.wildcards import Wildcard


def matching(context: StepContext, wildcard: Wildcard, *, dated: bool = False) -> list[Listed]:
    """The documents that match, by path. The step's report names what else is in the folder."""
    entries = context.files.neighbours(wildcard, dated=dated)
    found = [entry for entry in entries if not entry.is_folder and wildcard.matches(entry.path)]
    taken = {entry.path for entry in found}
    others = [e.path + "/" * e.is_folder for e in entries if e.path not in taken]
    if near := [path for path in others if wildcard.concerns(path)]:
        context.report.warnings.append(
            Message(
                "These documents were left out only because of their ending: %(paths)s. To take "
                "every format, end “%(wildcard)s” with .* instead.",
                paths=named(near),
                wildcard=wildcard.path,
            )
        )
    if rest := [path for path in others if not wildcard.concerns(path)]:
        context.report.notes.append(
            Message("These do not match, and were left out: %(paths)s.", paths=named(rest))
        )
    return found


def no_match(wildcard: Wildcard) -> Problem:
    return Problem(
        "No document matches “%(wildcard)s”. Check the path, or upload the files.",
        wildcard=wildcard.path,
    )
