"""`{name}` in plain text: binding values, table names and document paths.

A driver's column may have any name, such as `Region Name`. Braces around anything but an
identifier are therefore a *possible* placeholder: filled in where a variable has that name, and
otherwise left as text, as in the array `{1,2}`.
"""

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
_ANY_NAME = r"[^{}\n]{1,170}"
PLACEHOLDER = (
    rf"\{{(?P<escaped>\{{{NAME}(?::{_FORMAT})?\}})\}}"
    rf"|\{{(?P<name>{NAME})(?::(?P<format>{_FORMAT}))?\}}"
    rf"|(?P<possible>\{{\{{{_ANY_NAME}\}}\}}|\{{{_ANY_NAME}\}})"
)
_FORMATTED = re.compile(rf"(.+?)(?::({_FORMAT}))?")
IN_TEXT = re.compile(PLACEHOLDER)
# In E'…', a brace after a backslash opens no placeholder.
IN_ESCAPE_STRING = re.compile(rf"\\.|{PLACEHOLDER}", re.DOTALL)
_BARE = re.compile(rf"\{{{NAME}(?::{_FORMAT})?\}}")


@dataclass(frozen=True, slots=True)
class Placeholder:
    name: str
    format: str | None
    # For a possible placeholder: its text, braces and all.
    written: str = ""

    def is_text(self, variables: Variables) -> bool:
        """Whether it is a possible placeholder that names no variable."""
        return bool(self.written) and not any(name in variables for name in self.names)

    @property
    def names(self) -> set[str]:
        """What follows a colon may be a format, or the rest of a column's name."""
        return {self.name, self.written.strip("{}") or self.name}

    def value(self, variables: Variables) -> Value:
        if self.is_text(variables):
            _refuse_near_miss(self, variables)
            return Value(UNTYPED, self.written)
        if self.written.startswith("{{"):
            return Value(UNTYPED, self.written[1:-1])
        if self.name not in variables:
            if not self.written:
                raise unknown_variable(self.name)
            return variables[self.written[1:-1]]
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


def is_identifier(name: str) -> bool:
    """Only such a name is sure to be a variable's when it stands in braces."""
    return bool(re.fullmatch(NAME, name))


def _refuse_near_miss(possible: Placeholder, variables: Variables) -> None:
    def letters(name: str) -> str:
        return "".join(name.replace("_", " ").casefold().split())

    wanted = letters(possible.name)
    for name in () if possible.written.startswith("{{") else variables:
        if letters(name) == wanted:
            raise Problem(
                "There is no variable “%(name)s”. Did you mean {%(meant)s}?",
                name=possible.name,
                meant=name,
            )


@lru_cache(maxsize=1024)
def split(text: str, pattern: re.Pattern[str] = IN_TEXT) -> Parts:
    """Cut text at its placeholders. What else `pattern` matches is passed over as text."""
    parts: list[str | Placeholder] = []
    position = 0
    for found in pattern.finditer(text):
        part: str | Placeholder | None = found["escaped"]
        if found["name"]:
            part = Placeholder(found["name"], found["format"])
        elif (written := found["possible"]) and (cut := _FORMATTED.fullmatch(written.strip("{}"))):
            part = Placeholder(cut[1], cut[2], written)
        if part:
            parts += [text[position : found.start()], part]
            position = found.end()
    return tuple(part for part in (*parts, text[position:]) if part)


def names_in(text: str) -> set[str]:
    """The variables that it uses, or may use."""
    return names_of(split(text))


def names_of(parts: Parts) -> set[str]:
    return {name for part in parts if isinstance(part, Placeholder) for name in part.names}


def needs_variables(text: str) -> bool:
    """Whether it holds a placeholder that is sure to be one."""
    return any(isinstance(part, Placeholder) and not part.written for part in split(text))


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
