"""`{name}` in plain text: binding values, table names and document paths."""

import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TypeAlias

from macroportal.messages import Problem
from macroportal.warehouse.sql.values import UNTYPED, Value

Variables: TypeAlias = Mapping[str, Value]

NAME = r"[^\W\d]\w*"
# The format by which a value keeps its slashes in a document's path.
AS_PATH = "path"
# A date's format needs a %, so that braces around anything else, such as {a:1}, stay text.
_FORMAT = rf"""(?:{AS_PATH}|[^{{}}'"%\n]{{0,40}}%[^{{}}'"\n]{{1,60}})"""
PLACEHOLDER = (
    rf"\{{(?P<escaped>\{{{NAME}(?::{_FORMAT})?\}})\}}"
    rf"|\{{(?P<name>{NAME})(?::(?P<format>{_FORMAT}))?\}}"
)
_PLACEHOLDER = re.compile(PLACEHOLDER)
_BARE = re.compile(rf"\{{{NAME}(?::{_FORMAT})?\}}")


@dataclass(frozen=True, slots=True)
class Placeholder:
    name: str
    format: str | None

    def value(self, variables: Variables) -> Value:
        if self.name not in variables:
            raise unknown_variable(self.name)
        value = variables[self.name]
        if self.format in (None, AS_PATH):
            return value
        try:
            return value.formatted(str(self.format))
        except Problem as problem:
            raise Problem(
                "The variable “%(name)s” has a date format. %(reason)s",
                name=self.name,
                reason=problem.message,
            ) from None


Parts: TypeAlias = tuple[str | Placeholder, ...]


def unknown_variable(name: str) -> Problem:
    return Problem(
        "The variable “%(name)s” is unknown. Define it, or write {{%(name)s}} to keep the braces "
        "as text.",
        name=name,
    )


@lru_cache(maxsize=1024)
def split(text: str, pattern: re.Pattern[str] = _PLACEHOLDER) -> Parts:
    """Cut text at its placeholders. What else `pattern` matches is passed over as text."""
    parts: list[str | Placeholder] = []
    position = 0
    for found in pattern.finditer(text):
        if found["escaped"] or found["name"]:
            parts.append(text[position : found.start()])
            parts.append(found["escaped"] or Placeholder(found["name"], found["format"]))
            position = found.end()
    return tuple(part for part in (*parts, text[position:]) if part)


def names_in(text: str) -> set[str]:
    return {part.name for part in split(text) if isinstance(part, Placeholder)}


def could_be(text: str, name: str) -> bool:
    """Whether some values of its variables would make the text this name."""
    return fnmatchcase(
        name, "".join(glob.escape(p) if isinstance(p, str) else "*" for p in split(text))
    )


def fill(text: str, variables: Variables) -> str:
    return "".join(p if isinstance(p, str) else p.value(variables).label for p in split(text))


def evaluate(value: Value, variables: Variables) -> Value:
    """Fill in a value that an author wrote. Exactly `{name}` keeps its type and its NULL."""
    if value.type != UNTYPED or value.text is None:
        return value
    match split(value.text):
        case [Placeholder() as only]:
            return only.value(variables)
    return Value(UNTYPED, fill(value.text, variables))


def escaped(text: str) -> str:
    """The template that `fill` turns into this very text."""
    return _BARE.sub(r"{\g<0>}", text)
