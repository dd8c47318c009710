"""Reading a file as the earlier one was read, and saying how the two differ."""

from collections.abc import Iterator
from typing import Any

from macroportal.files.cells.rows import Findings, shown
from macroportal.files.cells.spool import Cells
from macroportal.files.options import ImportOptions
from macroportal.files.remembered import OnChange, Remembered
from macroportal.files.typing.conversions import WIDER, Conversion
from macroportal.messages import Message

# The options that say where the table lies.
_PLACING = ("sheet", "header_row", "delimiter", "no_header", "names")
# These must yield to what a new file shows, so they are not remembered as options.
_CONVENTIONS = ("decimal", "thousands", "date_order", "encoding")


def ways_to_read(remembered: Remembered | None) -> Iterator[Remembered]:
    """With all that is remembered, then with the table looked for anew, then with nothing."""
    if remembered:
        yield remembered
        if (options := remembered.options) and any(getattr(options, key) for key in _PLACING):
            anywhere = options.model_copy(update=dict.fromkeys(_PLACING))
            yield remembered.model_copy(update={"options": anywhere, "header": None})
    yield Remembered()


def with_recalled(given: ImportOptions, recalled: Remembered) -> ImportOptions:
    earlier = recalled.options or ImportOptions()
    # The sheet is for the reader to take, once it has seen the workbook's.
    taken = {key: value for key, value in earlier if getattr(given, key) is None and key != "sheet"}
    types = (earlier.types or {}) | (given.types or {})
    return given.model_copy(update=taken | {"types": types or None})


def is_another_file(table: list[Cells], findings: Findings, on_change: OnChange) -> bool:
    """Whether to try the next way to read it."""
    before, names = findings.remembered, {cells.name for cells in table}
    is_placed = bool(before.options and any(getattr(before.options, key) for key in _PLACING))
    if before.header is not None and before.header != findings.labels:
        return True
    if not before.columns or (not is_placed and (on_change is OnChange.FAIL or not table)):
        return False
    # Some of the earlier columns, where a change is accepted, keep their types.
    if names and names <= before.columns.keys() and on_change is OnChange.WARN:
        return False
    return 2 * len(names & before.columns.keys()) <= max(len(names), len(before.columns))


def report(
    given: ImportOptions,
    remembered: Remembered | None,
    table: list[Cells],
    conversions: list[Conversion],
    findings: Findings,
    on_change: OnChange,
) -> Message | None:
    """Warn of the harmless changes. Returns the refusal of the others, unless they are accepted."""
    before, now = findings.remembered, _columns(table, conversions, findings)
    if not remembered or not remembered.columns or not table:
        return None
    if not before.columns:
        findings.warnings.append(
            Message(
                "This file's columns are not those of the earlier one, %(names)s. It was read "
                "afresh.",
                names=_listed(list(remembered.columns)),
            )
        )
        return None
    harmful = []
    if gone := [name for name in before.columns if name not in now]:
        harmful.append(Message("These columns are missing: %(names)s.", names=_listed(gone)))
    if new := [name for name in now if name not in before.columns]:
        said = Message("These columns are new: %(names)s.", names=_listed(new))
        (harmful if gone else findings.warnings).append(said)
    for name, kind in now.items():
        was = before.columns.get(name, kind)
        # A column with a problem of its own has no type yet.
        if was not in (kind, "any") and name in (findings.settings.types or {}):
            said = Message(
                "Column “%(column)s” was %(before)s and is now %(now)s.",
                column=name,
                before=was,
                now=kind,
            )
            is_harmless = WIDER.get(was) == kind or name in (given.types or {})
            (findings.warnings if is_harmless else harmful).append(said)
    mark, order = findings.conventions.get("decimal"), findings.conventions.get("date_order")
    if before.decimal and mark not in (None, before.decimal, given.decimal):
        findings.warnings.append(Message("The decimal mark is now “%(mark)s”.", mark=str(mark)))
    if before.date_order and order not in (None, before.date_order, given.date_order):
        harmful.append(
            Message(
                "The date order was %(before)s and is now %(now)s.",
                before=before.date_order,
                now=str(order),
            )
        )
    if on_change is OnChange.WARN or not harmful:
        findings.warnings[:0] = harmful
        return None
    return Message(
        "The file differs from the earlier one. %(changes)s Check that it is the right file. "
        "%(advice)s",
        # The warnings that quote a cell say why a column became text.
        changes=harmful + [said for said in findings.warnings if "value" in said.parameters],
        advice=Message("If the change is meant, preview the step and remember the new file.")
        if on_change is OnChange.FAIL
        else Message("If the change is meant, accept it (accept_changes)."),
    )


def recalled_options(given: ImportOptions, findings: Findings) -> list[Message]:
    """A note that names the options which only the earlier file had set, if there are any."""
    used = [
        key
        for key, value in findings.remembered.options or ()
        if value is not None and getattr(given, key) is None
        if key != "sheet" or value == findings.settings.sheet
    ]
    note = Message(
        "These options were set as for the earlier file: %(options)s.", options=", ".join(used)
    )
    return [note] if used else []


def _listed(names: list[str]) -> str:
    return ", ".join(map(shown, names[:20])) + "…" * (len(names) > 20)


def _columns(
    table: list[Cells], conversions: list[Conversion], findings: Findings
) -> dict[str, Any]:
    before = findings.remembered.columns
    return {
        cells.name: "any"
        if cells.is_blank and before.get(cells.name, "any") == "any"
        else to.sql_type
        for cells, to in zip(table, conversions, strict=True)
    }


def to_remember(
    options: ImportOptions, table: list[Cells], conversions: list[Conversion], findings: Findings
) -> Remembered | None:
    """`options` are those that were set, now or for the earlier file."""
    if findings.problems:
        return None
    before, columns = findings.remembered, _columns(table, conversions, findings)
    is_legacy = options.encoding and not options.encoding.startswith("utf")
    kept = options.model_dump(exclude_none=True, exclude={*_CONVENTIONS, "types", "sheet"})
    if types := {name: kind for name, kind in (options.types or {}).items() if name in columns}:
        kept["types"] = types
    if len(findings.sheets) > 1:
        kept["sheet"] = findings.settings.sheet
    return Remembered.model_validate(
        {"decimal": before.decimal, "date_order": before.date_order}
        | findings.conventions
        | {
            "columns": columns,
            "encoding": options.encoding if is_legacy else before.encoding,
            "options": kept or None,
            "sheets": findings.sheets if "sheet" in kept else None,
            "header": findings.labels if options.names else None,
        }
    )
