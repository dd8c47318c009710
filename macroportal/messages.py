"""Text for people that is translated when it is read, not when it is written.

A worker records an error once, and members read it later in English or in French. So a message
keeps its English template apart from its parameters, and can be stored as JSON.
"""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any, Self, TypeAlias

Parameter: TypeAlias = "str | int | Message | list[Message]"
FieldPath: TypeAlias = tuple[str | int, ...]


def translatable(text: str) -> str:
    """Mark a label for the translation catalogue in code that cannot import Django."""
    return text


class LabelledEnum(StrEnum):
    """The choices of a field, each written as `NAME = "value", translatable("Label")`."""

    label: str

    def __new__(cls, value: str, label: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.label = value, label
        return member


class Message:
    """A template with `%(name)s` parameters. The template must be a literal, to be extracted."""

    __slots__ = ("parameters", "template")

    def __init__(self, template: str, /, **parameters: Parameter) -> None:
        self.template = template
        self.parameters = parameters

    def render(self, translate: Callable[[str], str] = str) -> str:
        def text(parameter: Parameter) -> str:
            if isinstance(parameter, list):
                return " ".join(map(text, parameter))
            return parameter.render(translate) if isinstance(parameter, Message) else str(parameter)

        return translate(self.template) % {k: text(v) for k, v in self.parameters.items()}

    def to_json(self) -> dict[str, Any]:
        def dump(parameter: Parameter) -> Any:
            if isinstance(parameter, list):
                return list(map(dump, parameter))
            if isinstance(parameter, Message):
                return parameter.to_json()
            # Messages quote bad input, and PostgreSQL cannot store a NUL or half a surrogate pair.
            return str(parameter).replace("\0", "\ufffd").encode(errors="replace").decode()

        parameters = {k: dump(v) for k, v in self.parameters.items()}
        return {"template": self.template, "parameters": parameters}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Message":
        def load(parameter: Any) -> Any:
            if isinstance(parameter, list):
                return list(map(load, parameter))
            return cls.from_json(parameter) if isinstance(parameter, dict) else parameter

        return cls(data["template"], **{k: load(v) for k, v in data["parameters"].items()})

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return f"Message({self.render()!r})"


class Problem(Exception):
    """Something that the user can fix. It names the thing, the cause and the way out."""

    def __init__(self, template: str, /, **parameters: Parameter) -> None:
        self.message = Message(template, **parameters)
        super().__init__(self.message)

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(message.template, **message.parameters)


class Conflict(Problem):
    """The input is fine, but the present state forbids the action."""


class Invalid(Problem):
    """Problems that each belong to a field, such as `("steps", 0, "target")`."""

    def __init__(self, errors: Iterable[tuple[FieldPath, Message]]) -> None:
        self.errors = list(errors)
        super().__init__("%(errors)s", errors=[message for _, message in self.errors])
