"""What the steps that call a macro or run another workflow have in common."""

from collections.abc import Iterator

from macroportal.messages import FieldPath, Invalid, LabelledEnum, Message, Problem, translatable
from macroportal.warehouse.tables.row_sets import RowSet
from workflows.definition.bindings import DriverTable, InputBinding, LoopTable, OutputBinding
from workflows.definition.context import StepContext
from workflows.definition.fields import (
    Calculation,
    Given,
    Key,
    MacroName,
    ProjectSlug,
    SourceTable,
    WorkflowName,
    field,
)
from workflows.definition.step import Effect, Step

MAX_DRIVER_ROWS = 100_000
USUAL_MAX_TURNS = 100
# The fields that are used after each turn of a loop, and see what the turn has set.
UNTIL = ("until_empty", "until")


class OnError(LabelledEnum):
    CONTINUE = "continue", translatable("Go on")
    STOP = "stop", translatable("Stop")


class Calling(Step):
    revision: int | None = field(
        "Revision", "The latest, unless one is pinned here.", default=None, ge=1, le=2**31 - 1
    )

    @property
    def callee(self) -> str:
        raise NotImplementedError

    def run(self, context: StepContext) -> int | None:
        return context.engine.call(context)


class MacroCall(Calling):
    project: ProjectSlug | None = field(
        "Project", "The slug of the project that shares the macro, if not this one.", default=None
    )
    macro: MacroName = field("Macro to Run")
    inputs: dict[Key, InputBinding] = field("Input Bindings", default={})
    outputs: dict[Key, OutputBinding] = field("Output Bindings", default={})

    @property
    def callee(self) -> str:
        return f"{self.project}/{self.macro}" if self.project else self.macro

    def check(self) -> None:
        if self.project and self.revision is None:
            message = Message("A call to another project’s macro must pin a revision.")
            raise Invalid([(("revision",), message)])

    def variables_used(self) -> Iterator[tuple[FieldPath, str]]:
        yield from super().variables_used()
        for port, binding in self.outputs.items():
            yield from ((("outputs", port, "tag"), name) for name in binding.tag)


class FanOut(MacroCall):
    effect = Effect.FAN_OUT
    atomic = False

    driver: DriverTable = field("Driver")
    concurrency: int = field(
        "Concurrent Runs", "The most calls that are active at once.", default=4, ge=1, le=64
    )
    on_error: OnError = field(
        "When a call fails", "Go on with the others, or start no more.", default=OnError.CONTINUE
    )

    def check(self) -> None:
        super().check()
        message = Message("With one call for each driver row, an output goes to a table.")
        if ports := [port for port, binding in self.outputs.items() if binding.variable]:
            raise Invalid((("outputs", port, "variable"), message) for port in ports)


class SubWorkflow(Calling):
    effect = Effect.SUB_WORKFLOW
    atomic = False

    workflow: WorkflowName = field("Workflow to run")
    variables: dict[Key, Given] = field(
        "Variables", "Values for that workflow alone.", default={}, max_length=200
    )

    @property
    def callee(self) -> str:
        return self.workflow


class Loop(SubWorkflow):
    variables: dict[Key, Given] = field(
        "Variables",
        "Each turn starts again from these and from its workflow’s own variables. Declare one "
        "that is carried from turn to turn in this workflow instead.",
        default={},
        max_length=200,
    )
    driver: LoopTable | None = field("Driver", default=None)
    on_error: OnError = field(
        "When a turn fails", "Go on with the next row, or stop there.", default=OnError.STOP
    )
    until_empty: SourceTable | None = field(
        "Until this table is empty", "Looked at after each turn.", default=None
    )
    until: Calculation | None = field(
        "Until this is true", "A SQL condition, tested after each turn.", default=None
    )
    max_turns: int | None = field(
        "Most turns",
        "The loop fails if it has not ended by then. 100 if left blank.",
        default=None,
        ge=1,
        le=10_000,
    )

    def check(self) -> None:
        if sum(way is not None for way in (self.driver, self.until_empty, self.until)) != 1:
            raise Problem(
                "Say in one way how long the loop goes on: by a driver, by a table that must "
                "become empty, or by a condition."
            )
        if self.driver and self.max_turns:
            message = Message("A loop with a driver has one turn for each row. Leave this blank.")
            raise Invalid([(("max_turns",), message)])
        if not self.driver and self.on_error is not OnError.STOP:
            message = Message("Without a driver, a turn builds on the one before. Choose “Stop”.")
            raise Invalid([(("on_error",), message)])

    @property
    def takes_rows_unsorted(self) -> bool:
        return self.driver is not None and not self.driver.sort

    @property
    def turn_limit(self) -> int:
        return self.max_turns or USUAL_MAX_TURNS

    def has_ended(self, context: StepContext) -> bool:
        """For a loop with no driver, after a turn."""
        if self.until:
            return context.holds(self.until)
        assert self.until_empty
        table = RowSet.of_table(context.space, context.name(self.until_empty))
        return not table.has_rows(context.space)
