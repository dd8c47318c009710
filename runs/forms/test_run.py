"""The inputs of a test run, and how they are copied from an earlier run."""

from collections.abc import Iterator

from macroportal.messages import FieldPath, Invalid, Message, Problem
from macroportal.warehouse.sql.placeholders import escaped
from macroportal.warehouse.sql.values import Value
from runs.models import Call, Run
from workflows.definition.bindings import InputBinding
from workflows.definition.calling import MacroCall
from workflows.definition.document import Document
from workflows.definition.fields import AnyKey, Given, Key, Model, field, texts
from workflows.definition.ports import PortKind
from workflows.definition.validation import validate


class TestRunInputs(Model):
    inputs: dict[Key, InputBinding] = field("Input Bindings", default={})
    variables: dict[AnyKey, Given] = field(
        "Variables", "For the filters and values above, as a caller would have them.", default={}
    )

    def check_against(self, macro: Document) -> None:
        """Report on the form the inputs that would make the call fail."""
        if errors := list(self._misfits(macro)):
            raise Invalid(errors)

    def _misfits(self, macro: Document) -> Iterator[tuple[FieldPath, Message]]:
        for port in macro.inputs:
            binding = self.inputs.get(port.name)
            if binding is None and port.required and port.default is None:
                key = "table" if port.kind is PortKind.TABLE else "value"
                yield ("inputs", port.name, key), Message("This is required.")
            elif (
                binding and binding.value and not any(t.variables for _, t in texts(binding.value))
            ):
                try:
                    port.fit(binding.value)
                except Problem as problem:
                    yield ("inputs", port.name, "value"), problem.message


def of_test_run(run: Run) -> TestRunInputs:
    [step] = run.document.steps
    assert isinstance(step, MacroCall)
    return validate(TestRunInputs, {"inputs": step.inputs, "variables": run.variables})


def of_call(call: Call) -> TestRunInputs:
    """The inputs of a call. A nested call gives only values, since its source tables are gone."""
    step = None if call.parent else call.run.document.steps_by_name.get(call.step)
    inputs: dict[str, object] = dict(step.inputs) if isinstance(step, MacroCall) else {}
    for name, value in call.inputs:
        # An unbound input stays unbound, or it would override a variable in the filters.
        if step is None or name in inputs:
            inputs[name] = {
                "value": Value.from_json(escaped(value) if isinstance(value, str) else value)
            }
    bound = validate(TestRunInputs, {"inputs": inputs}).inputs
    record = call.run.steps.filter(path=call.path).first() if step else None
    scope = dict(record.detail.get("variables", []) if record else []) | dict(call.driver)
    used = {name for _, text in texts(bound) for name in text.variables}
    used -= {name for name, binding in bound.items() if binding.value and name in dict(call.inputs)}
    variables = {name: value for name, value in scope.items() if name in used}
    return validate(TestRunInputs, {"inputs": bound, "variables": variables})
