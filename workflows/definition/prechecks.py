"""What can be known to go wrong before a run: unknown variables, and unbound inputs."""

from collections.abc import Collection, Iterator
from functools import cached_property

from macroportal.messages import FieldPath, Message
from macroportal.warehouse.sql.placeholders import is_identifier, unknown_variable
from workflows.definition.calling import UNTIL, Calling, FanOut, Loop, MacroCall, SubWorkflow
from workflows.definition.document import Document, WorkflowType
from workflows.definition.exports import lost_exports
from workflows.definition.graph import ancestors
from workflows.definition.library import Library, Reference, called_by, reference
from workflows.definition.passing import Inside
from workflows.definition.ports import PortKind
from workflows.definition.rules import Finding, step_breaches
from workflows.definition.step import Step


class Precheck:
    def __init__(self, library: Library, project_variables: Collection[str]) -> None:
        self.library = library
        self.project_variables = set(project_variables)
        self._macros: dict[Reference, Finding | None] = {}

    def failures(self, document: Document, given: Collection[str] = ()) -> Iterator[Finding]:
        """Why steps would fail if they ran. `given` names the variables from outside."""
        start = {*given, *document.variables, *self.project_variables}
        if document.is_macro:
            start |= _value_inputs(document)
        enabled = [step for step in document.ordered_steps if not step.disabled]
        setters = {step.name: names for step in enabled if (names := self._set_by(step))}
        before = ancestors(document.graph) if setters and not document.is_macro else {}
        passed: set[str] = set()
        lost = lost_exports(enabled)
        for step in enabled:
            # A macro's steps run one after another, whatever their edges.
            earlier = before.get(step.name, passed)
            known = start.union(*(names for name, names in setters.items() if name in earlier))
            found = [*step_breaches(step, document, self.library), *lost.get(step.name, ())]
            if isinstance(step, SubWorkflow) and not found:
                found += Inside(step, self.library).ignored_variables()
            for path, message in found or self._unknown(step, known):
                yield Finding(step.name, path, message)
            passed.add(step.name)

    def certain_failure(
        self, document: Document, given: Collection[str] = (), only: Collection[str] | None = None
    ) -> Finding | None:
        """The first failure that would end a run, of a step that is sure to be reached."""
        for finding in self.failures(document, given):
            step = document.steps_by_name[finding.step]
            forbidden = document.is_macro and step.effect
            chosen = only is None or step.name in only
            if chosen and (forbidden or not (step.condition or step.continue_on_error)):
                return finding
        return None

    def failure_inside(self, step: MacroCall, macro: Document) -> Finding | None:
        key = reference(step)
        if key not in self._macros:
            self._macros[key] = None
            check = self._for_shared if step.project else self
            self._macros[key] = check.certain_failure(macro)
        return self._macros[key]

    @cached_property
    def _for_shared(self) -> "Precheck":
        return self if isinstance(self, SharedPrecheck) else SharedPrecheck(self.library)

    def _unknown_variable(self, name: str) -> Message:
        return unknown_variable(name).message

    def _set_by(self, step: Step) -> set[str]:
        if isinstance(step, SubWorkflow) and (inside := called_by(step, self.library).values()):
            return {name for d in inside for s in d.document.steps for name in s.variables_set}
        return step.variables_set

    def _unknown(self, step: Step, known: set[str]) -> Iterator[tuple[FieldPath, Message]]:
        callee = self.library(reference(step)) if isinstance(step, Calling) else None
        columns: set[str] | None = set()
        if isinstance(step, FanOut | Loop) and step.driver:
            # With no columns chosen, any name may turn out to be one of the driver's.
            columns = {column.target for column in step.driver.columns} or None
        ports = _value_inputs(callee.document) if callee else set()
        for path, name in step.variables_used():
            bound = path[0] in ("inputs", "outputs", "variables")
            if name in known or (bound and (columns is None or name in columns)):
                continue
            if path[0] in UNTIL and name in self._set_by(step):
                continue
            # Unless it is a driver's column, it is text that happens to stand in braces.
            if not is_identifier(name) and path[-1] != "tag":
                continue
            if not (bound and name in ports and path[-1] != "value"):
                yield path, self._unknown_variable(name)
        inner = None
        if callee and isinstance(step, MacroCall):
            inner = self.failure_inside(step, callee.document)
        elif callee and isinstance(step, SubWorkflow) and columns is not None:
            inner = self.certain_failure(callee.document, {*known, *columns, *step.variables})
        if callee and inner:
            yield (), step_failed(inner.step, inner.message, callee.document.name)


class SharedPrecheck(Precheck):
    """For a macro that another project calls."""

    def __init__(self, library: Library) -> None:
        super().__init__(library, ())

    def _unknown_variable(self, name: str) -> Message:
        return Message(
            "The variable “%(name)s” is unknown: a shared macro sees no project’s variables. It "
            "needs an input or a variable of that name.",
            name=name,
        )


def step_failed(step: str, reason: Message, inside: str | None = None) -> Message:
    if inside is None:
        return Message("Step “%(step)s”: %(reason)s", step=step, reason=reason)
    return Message(
        "Step “%(step)s” of “%(name)s”: %(reason)s", step=step, name=inside, reason=reason
    )


def unbound_inputs(document: Document, library: Library) -> Iterator[Finding]:
    for step in document.steps:
        if isinstance(step, MacroCall) and (macro := library(reference(step))):
            for port in macro.document.inputs:
                if port.required and port.default is None and port.name not in step.inputs:
                    message = Message("The required input “%(port)s” is not bound.", port=port.name)
                    yield Finding(step.name, ("inputs", port.name), message)


def unseen_variables(document: Document) -> Iterator[Finding]:
    """A step sees a variable as the steps before it set it, whatever other branches do."""
    enabled = [step for step in document.steps if not step.disabled]
    setters: dict[str, list[str]] = {}
    for step in enabled if document.type is not WorkflowType.STANDARD else ():
        for name in step.variables_set:
            setters.setdefault(name, []).append(step.name)
    before = ancestors(document.graph) if setters else {}
    for step in enabled:
        for name in sorted({name for _, name in step.variables_used()} & setters.keys()):
            others = [s for s in setters[name] if s != step.name and step.name not in before[s]]
            if others and before[step.name].isdisjoint(others):
                message = Message(
                    "This step uses “%(name)s”, which “%(writer)s” writes, and no edge "
                    "orders them. Connect the two.",
                    name=f"{{{name}}}",
                    writer=others[0],
                )
                yield Finding(step.name, ("after",), message)


def _value_inputs(macro: Document) -> set[str]:
    return {port.name for port in macro.inputs if port.kind is not PortKind.TABLE}
