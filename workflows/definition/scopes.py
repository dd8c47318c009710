"""Which value a variable has, where several places give it one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from macroportal.warehouse.sql.placeholders import Variables
from macroportal.warehouse.sql.values import Value


@dataclass(frozen=True)
class Scope(Mapping[str, Value]):
    """Each field hides those above it."""

    project: Variables
    # In the workflow, and under those in the workflows that run it.
    stored: Variables = field(default_factory=dict)
    # To the run, with all that the workflows which run this one were given or have set.
    given: Variables = field(default_factory=dict)
    # For this workflow alone: a macro's inputs, or a step's `variables` and its loop's row.
    own: Variables = field(default_factory=dict)
    # By its steps.
    assigned: Variables = field(default_factory=dict)

    def after(self, assigned: Variables) -> "Scope":
        return replace(self, assigned={**self.assigned, **assigned}) if assigned else self

    def of_macro(self, stored: Variables, inputs: Variables, *, is_shared: bool) -> "Scope":
        """A macro never sees its caller's variables, nor a shared one the project's."""
        return Scope({} if is_shared else self.project, stored, own=inputs)

    def of_child(self, stored: Variables, own: Variables, carried: Variables) -> "Scope":
        """For a workflow that this one runs. `carried` is what earlier turns of a loop have set."""
        defaults = Scope(self.project, {**self.stored, **stored})
        # Each turn starts from its workflow's own values, whatever the turn before it set.
        carried = {name: value for name, value in carried.items() if name not in stored}
        return replace(
            defaults,
            given={**self.given, **self.own, **self.assigned, **carried},
            own={name: value.in_place_of(defaults.get(name)) for name, value in own.items()},
        )

    def source(self, name: str) -> str:
        """The field that gives a variable its value."""
        return next(key for key in reversed(self.__match_args__) if name in getattr(self, key))

    @cached_property
    def _values(self) -> dict[str, Value]:
        return {**self.project, **self.stored, **self.given, **self.own, **self.assigned}

    def __getitem__(self, name: str) -> Value:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
