"""Carrying a port's new name to the steps and tests of its macro, and to the steps that call it."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

from pydantic import BaseModel

from macroportal.messages import FieldPath, Problem
from macroportal.warehouse.sql import renaming
from macroportal.warehouse.sql.values import UNTYPED, Value
from workflows.definition.calling import MacroCall
from workflows.definition.document import Document
from workflows.definition.fields import AssignedVariable, Expression, Sql, TableName, Template, Text
from workflows.definition.ports import Port, PortKind
from workflows.definition.step import Step
from workflows.definition.validation import validate

# Each port's new name, by its old one.
NewNames: TypeAlias = Mapping[str, str]


class NameInUse(Problem):
    """Two things would get one name."""


def uses_ports(macro: Document, names: Collection[str]) -> bool:
    return any((variables_of(step) | _tables_of(step)) & set(names) for step in macro.steps)


def check_free(macro: Document, renames: NewNames) -> None:
    """For a macro whose ports have their new names already, and whose steps have the old ones."""
    tables, variables = _by_kind(macro.ports, renames)
    for names, used in (
        (tables, set[str]().union(*map(_tables_of, macro.steps))),
        (variables, set(macro.variables).union(*map(variables_of, macro.steps))),
    ):
        for old, new in names.items():
            if old in used and new in used and new not in names:
                raise _name_in_use(old, new)


def with_uses_renamed(macro: Document, ports: list[Port], renames: NewNames) -> Document:
    """Its steps, variables and tests, with the names that `ports` have been given."""
    tables, variables = _by_kind(ports, renames)

    def renamed(step: Step) -> Step:
        def text(path: FieldPath, old: Text) -> str:
            names = _unhidden(step, path, variables)
            if isinstance(old, AssignedVariable) or _is_tag(path):
                return names.get(old, old)
            if isinstance(old, TableName) and old in tables:
                return tables[old]
            new = _with_variables(old, names)
            around = step.reads if isinstance(old, Expression) else ()
            return renaming.tables_in_sql(new, tables, around) if isinstance(old, Sql) else new

        return validate(type(step), _rewritten(step, text))

    return with_tests_renamed(macro, renames).changed(
        steps=list(map(renamed, macro.steps)),
        variables={variables.get(name, name): value for name, value in macro.variables.items()},
    )


def with_tests_renamed(macro: Document, renames: NewNames) -> Document:
    if not (renames and macro.tests):
        return macro
    return macro.changed(tests=[test.with_ports_renamed(renames) for test in macro.tests])


def rebound(step: MacroCall, macro: Document, renames: NewNames) -> MacroCall:
    """The same call of a macro whose ports have been renamed.

    Filters, destinations and tags see the call's inputs as variables, and are renamed too.
    """
    seen = {name for path, name in step.variables_used() if _sees_inputs(path)}
    values = {old: new for old, new in renames.items() if _binds_value(step, old)}
    # The input would hide the caller's variable of that name. Its binding is left, and so fails.
    left = {
        old
        for old, new in values.items()
        if new in seen and new not in values and not _passes_on(step, old, new)
    }
    values = {old: new for old, new in values.items() if old not in left}
    defaults = {port.name for port in macro.inputs if port.default}

    def text(path: FieldPath, old: Text) -> str:
        if not _is_tag(path):
            return _with_variables(old, values) if _sees_inputs(path) else old
        # A tag names a column of the destination, so it stays if it still has the same value.
        new = values.get(old, old)
        stays = _passes_on(step, old, old) and not {new} & defaults and old not in values.values()
        return old if stays else new

    def key(port: str) -> str:
        if port in renames and port not in left:
            return renames[port]
        if port in renames.values():
            # It must not pass to the port that took its name.
            while port in {*step.inputs, *step.outputs, *(other.name for other in macro.ports)}:
                port += "_"
        return port

    data = dict(_rewritten(step, text))
    for side in ("inputs", "outputs"):
        data[side] = {key(port): binding for port, binding in data[side].items()}
    return validate(type(step), data)


def _by_kind(ports: list[Port], renames: NewNames) -> tuple[NewNames, NewNames]:
    """Those of tables, and those of variables."""
    tables = {port.name for port in ports if port.kind is PortKind.TABLE}
    return (
        {old: new for old, new in renames.items() if new in tables},
        {old: new for old, new in renames.items() if new not in tables},
    )


def _name_in_use(old: str, new: str) -> NameInUse:
    return NameInUse(
        "“%(old)s” cannot become “%(new)s”, since the macro uses that name for something else. "
        "Choose another.",
        old=old,
        new=new,
    )


def _unhidden(step: Step, path: FieldPath, renames: NewNames) -> NewNames:
    """In the filters and destinations of a call, its own inputs hide the macro's variables."""
    if not isinstance(step, MacroCall) or not _sees_inputs(path):
        return renames
    used = {name for where, name in step.variables_used() if where == path[: len(where)]}
    visible = {old: new for old, new in renames.items() if not _binds_value(step, old)}
    for old, new in visible.items():
        if old in used and _binds_value(step, new) and not _passes_on(step, new, old):
            raise _name_in_use(old, new)
    return visible


def _sees_inputs(path: FieldPath) -> bool:
    return path[0] in ("inputs", "outputs") and path[-1] != "value"


def _is_tag(path: FieldPath) -> bool:
    return path[0] == "outputs" and path[2:3] == ("tag",)


def _binds_value(step: MacroCall, port: str) -> bool:
    return port in step.inputs and step.inputs[port].value is not None


def _passes_on(step: MacroCall, port: str, variable: str) -> bool:
    return port in step.inputs and step.inputs[port].value == Value(UNTYPED, f"{{{variable}}}")


def variables_of(step: Step) -> set[str]:
    """Those of its own workflow that it uses or sets."""
    return step.variables_set | {
        name
        for path, name in step.variables_used()
        if not (isinstance(step, MacroCall) and _sees_inputs(path) and _binds_value(step, name))
    }


def _tables_of(step: Step) -> set[str]:
    return step.reads.union(step.writes, *map(renaming.relations_in_sql, step.sql_texts))


def _with_variables(text: Text, names: NewNames) -> str:
    if isinstance(text, Sql):
        return renaming.variables_in_sql(text, names)
    return renaming.variables_in_text(text, names) if isinstance(text, Template) else text


def _rewritten(thing: Any, change: Callable[[FieldPath, Text], str], path: FieldPath = ()) -> Any:
    """A model as data to validate again, with each of its `texts` changed."""
    match thing:
        case Text():
            return str(change(path, thing))
        case Value(text=str(text)) if thing.type == UNTYPED:
            return Value(UNTYPED, str(change(path, Template(text))))
        case BaseModel():
            fields = {key: getattr(thing, key) for key in type(thing).model_fields}
            return _rewritten(fields, change, path)
        case dict():
            return {key: _rewritten(inner, change, (*path, key)) for key, inner in thing.items()}
        case list():
            return [_rewritten(inner, change, (*path, n)) for n, inner in enumerate(thing)]
    return thing
