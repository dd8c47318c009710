"""Short texts that are equal where two steps do the same, whatever their names."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from macroportal.warehouse.sql.names import digest
from macroportal.warehouse.sql.values import Value
from workflows.definition.calling import MacroCall
from workflows.definition.document import Document
from workflows.definition.library import Library, Reference, reference
from workflows.definition.ports import PortKind
from workflows.definition.step import IMMATERIAL, Step


@dataclass(frozen=True)
class MacroPrint:
    """Of a macro, with those that it calls."""

    fingerprint: str = ""
    texts: tuple[str, ...] = ()
    # The names that it may take from the project's variables.
    variables: frozenset[str] = frozenset()
    minds_order: bool = False
    reads_outside: bool = False
    takes_rows_unsorted: bool = False
    # Those that it gives to its own variables and ports.
    values: tuple[Value, ...] = ()

    def without_project(self) -> "MacroPrint":
        """For a shared macro, which does something else only if it would use those variables."""
        if not self.variables:
            return self
        return replace(self, fingerprint=f"{self.fingerprint} alone", variables=frozenset())


def fingerprint_of(thing: str | Value) -> str:
    return digest(thing if isinstance(thing, str) else repr((thing.type, thing.text)), 24)


def values_in(step: Step) -> list[Value]:
    """Those that it gives to a variable or to ports."""
    holders = step.inputs.values() if isinstance(step, MacroCall) else [step]
    return [value for one in holders if isinstance(value := getattr(one, "value", None), Value)]


class Fingerprints:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._macros: dict[Reference, MacroPrint] = {}

    def of_step(self, step: Step, but: Collection[str] = ()) -> str:
        own = step.essence
        if but:
            own = step.model_dump_json(exclude={*IMMATERIAL, *but}, exclude_defaults=True)
        macro = self.of_macro(step).fingerprint if isinstance(step, MacroCall) else ""
        return fingerprint_of(f"{step.type} {own} {macro}")

    def of_macro(self, step: MacroCall) -> MacroPrint:
        key = reference(step)
        if key not in self._macros:
            # Also what a macro that calls itself finds, for the rules to refuse.
            self._macros[key] = MacroPrint()
            if definition := self._library(key):
                found = self._print(definition.document)
                self._macros[key] = found.without_project() if step.project else found
        return self._macros[key]

    def _print(self, macro: Document) -> MacroPrint:
        steps = [step for step in macro.ordered_steps if not step.disabled]
        inner = [self.of_macro(step) for step in steps if isinstance(step, MacroCall)]
        used = {name for step in steps for _, name in step.variables_used()}
        used = used.union(*(step.variables_set for step in steps))
        used -= {
            *macro.variables,
            *(port.name for port in macro.inputs if port.kind is not PortKind.TABLE),
        }
        parts = [
            macro.type,
            [port.model_dump_json(exclude={"memo"}, exclude_defaults=True) for port in macro.ports],
            sorted((name, fingerprint_of(value)) for name, value in macro.variables.items()),
            [(self.of_step(step), step.continue_on_error) for step in steps],
        ]
        texts = [text for step in steps for text in step.sql_texts]
        return MacroPrint(
            fingerprint_of(repr(parts)),
            (*texts, *(text for macro in inner for text in macro.texts)),
            frozenset(used).union(*(macro.variables for macro in inner)),
            any(part.minds_order for part in steps) or any(macro.minds_order for macro in inner),
            any(s.reads_outside for s in steps) or any(macro.reads_outside for macro in inner),
            any(s.takes_rows_unsorted for s in steps) or any(m.takes_rows_unsorted for m in inner),
            (
                *macro.variables.values(),
                *(port.default for port in macro.ports if port.default),
                *(value for step in steps for value in values_in(step)),
                *{value for macro in inner for value in macro.values},
            ),
        )
