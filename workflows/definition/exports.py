"""No export may replace another of the same run, unless a step has used that one first."""

from collections.abc import Sequence

from macroportal.messages import FieldPath, Message
from workflows.definition.calling import Calling
from workflows.definition.fields import DocumentPath, TargetDocument
from workflows.definition.step import Effect, Step


def exported_paths(step: Step) -> list[tuple[FieldPath, TargetDocument]]:
    """Where a step exports. A copy or a rename has its own rule on overwriting."""
    found = step.texts if step.effect is not Effect.DOCUMENTS else ()
    return [(field, text) for field, text in found if isinstance(text, TargetDocument)]


def handled_paths(step: Step) -> list[DocumentPath]:
    """The documents that a step imports, copies, renames, deletes or is asked to overwrite."""
    exported = dict(exported_paths(step))
    return [t for field, t in step.texts if isinstance(t, DocumentPath) and field not in exported]


def exported_over(path: str, step: str) -> Message:
    return Message(
        "The step “%(step)s” exports to “%(path)s” too, and its file would be lost: an export "
        "replaces the whole document, and adds no sheet or row to it. Give each export its own "
        "path, with a variable in a loop. For one file, use Export workbook, or stack the "
        "tables with Union and export once, if need be with a sheet for each value of a column "
        "(sheet_per).",
        step=step,
        path=path,
    )


def lost_exports(steps: Sequence[Step]) -> dict[str, list[tuple[FieldPath, Message]]]:
    """By name, the steps that are sure to replace an export that no step has used."""
    found = {}
    exporters: dict[str, str] = {}
    assigned = {name for step in steps for name in step.variables_set}
    for step in steps:
        if isinstance(step, Calling) or handled_paths(step):
            exporters.clear()
        for field, path in exported_paths(step):
            if path in exporters:
                found[str(step.name)] = [(field, exported_over(path, exporters[path]))]
            elif not (step.condition or step.continue_on_error or path.variables & assigned):
                exporters[path] = step.name
    return found
