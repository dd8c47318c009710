"""Where a macro's ports and steps no longer agree, and what that does to its callers' figures."""

import re
from collections.abc import Collection, Iterator, Mapping

from macroportal.messages import Message
from macroportal.warehouse.sql.placeholders import could_be
from workflows.definition.calling import MacroCall
from workflows.definition.carrying import NewNames, variables_of
from workflows.definition.document import Document
from workflows.definition.fields import Script
from workflows.definition.ports import Port, PortKind


def unmade_outputs(macro: Document) -> Iterator[Message]:
    """A script may make any table, in ways that its text does not show."""
    has_script = any(isinstance(text, Script) for step in macro.steps for text in step.sql_texts)
    for port in macro.outputs if macro.is_macro and not has_script else ():
        if port.required and not _is_made(port, macro):
            yield Message(
                "No step of “%(name)s” makes its required output “%(port)s”.",
                name=macro.name,
                port=port.name,
            )


def _is_made(port: Port, macro: Document) -> bool:
    steps = [step for step in macro.steps if not step.disabled]
    if port.kind is PortKind.TABLE:
        return any(could_be(table, port.name) for step in steps for table in step.writes)
    return port.name in macro.variables or any(port.name in step.variables_set for step in steps)


def left_behind(
    old: Document, new: Document, project_variables: Collection[str]
) -> Iterator[tuple[str, Message]]:
    """The steps that still use the name of a port that is gone."""
    if not (old.is_macro and new.is_macro):
        return
    names = {port.name for port in new.ports}
    unmade = [port.name for port in new.outputs if not port.required and not _is_made(port, new)]
    for step in new.steps:
        for port in old.inputs:
            is_used = port.kind is not PortKind.TABLE and port.name in variables_of(step)
            is_defined = port.name in project_variables or port.name in old.variables
            if is_used and is_defined and port.name not in names:
                said = Message(
                    "It still uses {%(name)s}, which would now be the stored variable of that "
                    "name, whatever the caller gives.",
                    name=port.name,
                )
                yield step.name, said
        for port in old.outputs if unmade else ():
            if port.name not in names and port.name in step.writes | step.variables_set:
                said = Message(
                    "It still makes “%(old)s”, and no step makes the optional output “%(new)s”. "
                    "Each call would empty what that output replaces.",
                    old=port.name,
                    new=unmade[0],
                )
                yield step.name, said


def doubts(macro: Document, renames: NewNames) -> Iterator[tuple[str, Message]]:
    """The steps of a macro, with its uses renamed, that their author should look at."""
    are_tables = {port.name for port in macro.ports if port.kind is PortKind.TABLE}
    for old, new in renames.items():
        word = re.compile(rf"\b{re.escape(old)}\b", re.IGNORECASE)
        for step in macro.steps if new in are_tables else ():
            if any(isinstance(text, Script) and word.search(text) for text in step.sql_texts):
                said = Message(
                    "Its script still holds the word “%(old)s”. Where that is the table, write "
                    "“%(new)s”.",
                    old=old,
                    new=new,
                )
                yield step.name, said
            if new in step.reads and getattr(step, "source_column", None):
                said = Message(
                    "Its origin column will hold “%(new)s” in place of “%(old)s”.", old=old, new=new
                )
                yield step.name, said


def renamed_columns(
    old: Document, new: Document, macros: Mapping[str, tuple[Document, NewNames]]
) -> Iterator[tuple[str, Message]]:
    """Tags and scalar outputs name columns of their destinations. `macros` have renamed ports."""
    for step in new.steps:
        was = old.steps_by_name.get(step.name)
        if not (isinstance(step, MacroCall) and isinstance(was, MacroCall)):
            continue
        macro, renames = macros.get(step.callee, (None, {}))
        scalars = {p.name for p in macro.outputs if p.kind is not PortKind.TABLE} if macro else ()
        for port, before in was.outputs.items():
            if (now := step.outputs.get(name := renames.get(port, port))) and now.table:
                pairs = list(zip(before.tag, now.tag, strict=False))
                for first, second in [*pairs, (port, name)] if name in scalars else pairs:
                    if first != second:
                        said = Message(
                            "It will write the column “%(new)s” of “%(table)s” in place of "
                            "“%(old)s”. Rename it in that table, and in the steps that read it.",
                            old=first,
                            new=second,
                            table=now.table,
                        )
                        yield step.name, said
