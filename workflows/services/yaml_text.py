"""YAML as plain data: only null, true, false and ordinary numbers are anything but text.

PyYAML's own loaders would read `No` as false, `01` as 1, `12:30` as 750 and 0.1 as a float, and
keep the last of two equal keys. So the data is built here, from its parser's events.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import yaml

from macroportal.messages import FieldPath, Message, Problem

MAX_DEPTH = 32
# Both count what an alias stands for, each time it is used.
MAX_VALUES = 200_000
MAX_CHARACTERS = 10_000_000

_TOO_DEEP = Message("This is nested more than %(limit)s deep.", limit=MAX_DEPTH)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"(?!-0$)-?(0|[1-9][0-9]{0,999})(\.[0-9]{1,1000})?")
# What a block can hold. A carriage return, for one, would come back as a line feed.
_FITS_BLOCK = re.compile(
    "(?!\t)[\t\n -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\U00010000-\U0010fffe]+"
)


@dataclass(frozen=True, slots=True)
class Node:
    value: Any
    line: int
    children: "dict[Any, Node]" = field(default_factory=dict)

    def line_of(self, path: FieldPath) -> int:
        """Where the path ends, or the nearest thing around it that the file has."""
        child = self.children.get(path[0]) if path else None
        return child.line_of(path[1:]) if child else self.line


def read(content: bytes) -> list[Node]:
    """The documents of a file."""
    try:
        return _Reader(yaml.parse(content, yaml.CSafeLoader)).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        said = Message("This is not valid YAML. %(reason)s", reason=_mistake(error))
        raise _at(line, said) from None
    except yaml.YAMLError:
        raise Problem("This is not a YAML file. Save it as text, in UTF-8.") from None


def _mistake(error: yaml.MarkedYAMLError) -> Message:
    said = f"{error.context}: {error.problem}"
    opened = error.context_mark.line + 1 if error.context_mark else 1
    if "nesting" in said:
        return _TOO_DEEP
    if "escape" in said or "hexdecimal" in said:
        return Message("A backslash has a meaning inside double quotes. Use single quotes.")
    if "quoted scalar" in said:
        return Message("The quote that opens on line %(line)s is never closed.", line=opened)
    if "flow" in said:
        return Message(
            "The bracket that opens on line %(line)s lacks a comma or is never closed. A value "
            "that holds a bracket or a brace needs quotes.",
            line=opened,
        )
    if "tab character" in said or "cannot start any token" in said:
        return Message("Indent with spaces, not tabs, and quote a value that starts with a sign.")
    if re.search("block|simple key|not allowed in this context", said):
        return Message(
            "Check the indentation, and that each key has a colon and a space after it. A value "
            "that holds a colon, or starts with a brace or a quote, needs quotes around all of it."
        )
    return Message("In the YAML reader’s own words: “%(reason)s”", reason=str(error.problem))


class _Reader:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.anchors: dict[str, tuple[Node, int, int, int]] = {}
        self.values = self.characters = 0

    def documents(self) -> list[Node]:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        return [self.node(next(self.events), 0)[0] for _ in starts]

    def node(self, event: Any, depth: int) -> tuple[Node, int]:
        """The node that starts with this event, and how many levels it has below it."""
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if (name := str(event.anchor)) not in self.anchors:
                raise _at(line, Message("The alias *%(name)s has no anchor.", name=name[:100]))
            node, height, values, characters = self.anchors[name]
            self.count(line, depth + height, values, characters)
            return Node(node.value, line, node.children), height
        if event.tag:
            raise _at(line, Message("Tags are not read. Remove “%(tag)s”.", tag=event.tag[:100]))
        values, characters = self.values, self.characters
        self.count(line, depth, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            node, height = Node(event.value if event.style else _plain(event.value), line), 0
        else:
            node, height = self.collection(isinstance(event, yaml.MappingStartEvent), line, depth)
        if event.anchor:
            size = self.values - values, self.characters - characters
            self.anchors[event.anchor] = (node, height, *size)
        return node, height

    def collection(self, is_mapping: bool, line: int, depth: int) -> tuple[Node, int]:
        children: dict[Any, Node] = {}
        height = 0
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            start = event.start_mark.line + 1
            key: str | int = len(children)
            if is_mapping:
                if not isinstance(event, yaml.ScalarEvent):
                    said = Message("A key must be text. Put quotes around a value like {name}.")
                    raise _at(start, said)
                if (key := event.value) in children:
                    raise _at(start, Message("The key “%(key)s” is there twice.", key=key[:100]))
                self.node(event, depth + 1)
                event = next(self.events)
            child, below = self.node(event, depth + 1)
            children[key], height = Node(child.value, start, child.children), max(height, below + 1)
        values = {key: child.value for key, child in children.items()}
        return Node(values if is_mapping else list(values.values()), line, children), height

    def count(self, line: int, depth: int, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if depth > MAX_DEPTH:
            raise _at(line, _TOO_DEEP)
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            said = Message("The file holds too much, counting its aliases. Split it into several.")
            raise _at(line, said)


def _plain(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        return Decimal(text) if number[2] else int(text)
    return _WORDS.get(text, text)


def _at(line: int, reason: Message) -> Problem:
    return Problem("Line %(line)s: %(reason)s", line=line, reason=reason)


class Block(str):
    """Text that is written as a block even while it has one line."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def choose_scalar_style(self) -> str:
        # PyYAML gives up a block for one tab or trailing space, which much SQL has.
        style = super().choose_scalar_style()
        return "|" if getattr(self.event, "style", None) == "|" else style

    def text(self, text: str) -> yaml.ScalarNode:
        style = None
        if not _FITS_BLOCK.fullmatch(text):
            style = '"'
        elif isinstance(text, Block) or "\n" in text:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)

    def fraction(self, number: float) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:float", f"{Decimal(repr(number)):f}")


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_multi_representer(str, _Dumper.text)
_Dumper.add_representer(float, _Dumper.fraction)


def write(data: object) -> str:
    """Keys keep their order and no line is folded, so a change shows on its own lines only."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
