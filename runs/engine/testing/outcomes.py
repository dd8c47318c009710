"""How one test ended, as it is stored and shown."""

from dataclasses import asdict, dataclass, field
from typing import Any, TypeAlias

from macroportal.messages import Message

Row: TypeAlias = list[str | None]


@dataclass(frozen=True)
class Difference:
    """A row that was expected, one that was given, or one of each that are nearly the same."""

    expected: Row | None
    given: Row | None
    # For such a pair, the places of the cells that differ.
    cells: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class DifferingRows:
    port: str
    columns: list[str]
    # PostgreSQL's, for each column.
    types: list[str]
    # How many expected rows the output lacks, and how many others it has.
    missing: int
    unexpected: int
    first: list[Difference]


@dataclass
class Outcome:
    name: str
    problems: list[Message] = field(default_factory=list)
    tables: list[DifferingRows] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def message(self) -> Message:
        return Message("%(errors)s", errors=self.problems)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "problems": [problem.to_json() for problem in self.problems],
            "tables": list(map(asdict, self.tables)),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Outcome":
        tables = [
            DifferingRows(**table | {"first": [Difference(**one) for one in table["first"]]})
            for table in data["tables"]
        ]
        return cls(data["name"], list(map(Message.from_json, data["problems"])), tables)
