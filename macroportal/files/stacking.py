"""Making one table from several files. Each is read in its own way, and all share the types."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from io import BufferedIOBase
from typing import IO, Any, cast

import psycopg
from psycopg import sql

from macroportal.files import limits
from macroportal.files.cells.spool import encode
from macroportal.files.importing import Examined, Import, Outcome, PreviewColumn, Table, new_store
from macroportal.files.options import ImportOptions
from macroportal.files.remembered import OnChange, Remembered
from macroportal.files.typing.shared_types import Part, shared_type
from macroportal.files.wording import about, named, naming
from macroportal.messages import Message, Problem
from macroportal.warehouse.sql.values import ScalarType

_MOST_MESSAGES = 50
_NUMBERS = ("bigint", "numeric")


@dataclass
class _File:
    path: str
    digest: bytes
    examined: Examined

    def parts(self) -> dict[str, Part]:
        """By each column's name, in small letters where that still tells the columns apart."""
        table, conversions = self.examined.cells, self.examined.conversions
        keys = [cells.name.casefold() for cells in table]
        return {
            key if keys.count(key) == 1 else cells.name: Part(self.path, cells, conversion)
            for key, cells, conversion in zip(keys, table, conversions, strict=True)
        }


@dataclass(frozen=True)
class Stack:
    paths: Sequence[str]
    opened: Callable[[str], AbstractContextManager[Import]]
    options: ImportOptions
    on_change: OnChange
    # The column to add, which holds each row's path.
    source_column: str | None

    def load(self, cursor: psycopg.Cursor[Any], target: sql.Identifier) -> Outcome:
        with new_store() as store:
            outcome, table = self._stacked(store)
            table.copy(cursor, target)
        return outcome

    def preview(self) -> Outcome:
        with new_store() as store:
            outcome, table = self._stacked(store)
            return replace(outcome, rows=table.first_rows())

    def _stacked(self, store: IO[bytes]) -> tuple[Outcome, Table]:
        files = [self._read(path, store, {}) for path in self.paths]
        parts: dict[str, list[Part]] = defaultdict(list)
        for file in files:
            for key, part in file.parts().items():
                parts[key].append(part)
        names = {key: found[0].cells.name for key, found in parts.items()}
        self._check_names(names)
        warnings = [*self._missing_columns(files, parts), *_twins(files)]
        asked = self.options.types or {}
        types = {
            key: shared_type(found, warnings, is_asked=names[key] in asked)
            for key, found in parts.items()
        }
        files = [self._with_texts(file, store, types) for file in files]
        columns = {names[key]: sql_type for key, sql_type in types.items()}
        blank = {names[k] for k, found in parts.items() if all(p.cells.is_blank for p in found)}
        outcomes = {file.path: file.examined.outcome for file in files}
        kept = {name: "any" if name in blank else kind for name, kind in columns.items()}
        columns |= {self.source_column: "text"} if self.source_column else {}
        # With no conventions, since one file's say nothing of another's.
        remembered = Remembered.model_validate({"columns": kept})
        are_alike = all({c.name for c in file.examined.cells} == kept.keys() for file in files)
        read = Message("Files read: %(count)s.", count=len(files))
        outcome = Outcome(
            self.options,
            columns=[PreviewColumn(name, None, kind) for name, kind in columns.items()],
            row_count=sum(outcome.row_count for outcome in outcomes.values()),
            notes=[read, *_grouped({path: o.notes for path, o in outcomes.items()})],
            warnings=_cut(warnings) + _grouped({path: o.warnings for path, o in outcomes.items()}),
            remembered=remembered if are_alike else None,
        )
        batches = (batch for file in files for batch in self._batches(file, types))
        return outcome, Table(columns, batches)

    def _read(self, path: str, store: IO[bytes], texts: dict[str, ScalarType]) -> _File:
        with self.opened(path) as reading, naming(path):
            types = (reading.options.types or {}) | texts
            options = reading.options.model_copy(update={"types": types or None})
            examined = replace(reading, options=options).examine(store)
            examined.outcome.check()
            reading.file.seek(0)
            digest = hashlib.file_digest(cast(BufferedIOBase, reading.file), "sha256").digest()
        return _File(path, digest, examined)

    def _with_texts(self, file: _File, store: IO[bytes], types: dict[str, str]) -> _File:
        """Read it again where it holds numbers or dates in a column that others make text."""
        texts = {
            part.cells.name: ScalarType.STRING
            for key, part in file.parts().items()
            if types[key] == "text" != part.conversion.sql_type and not part.cells.is_blank
        }
        return self._read(file.path, store, texts) if texts else file

    def _check_names(self, names: dict[str, str]) -> None:
        if self.source_column in names.values():
            raise Problem(
                "The files have their own column “%(name)s”. Choose another name for the column "
                "of paths (source_column).",
                name=str(self.source_column),
            )
        if len(set(names.values())) < len(names):
            raise Problem(
                "A file has two columns whose names differ only by their capitals. Rename one."
            )
        if len(names) > limits.MAX_COLUMNS:
            raise Problem(
                "The files have more than %(limit)s different columns between them.",
                limit=limits.MAX_COLUMNS,
            )

    def _missing_columns(
        self, files: list[_File], parts: dict[str, list[Part]]
    ) -> Iterator[Message]:
        layouts = {frozenset(file.parts()): file for file in reversed(files)}
        if len(layouts) == 1:
            return
        if self.on_change is not OnChange.WARN:
            for file in layouts.values():
                _refuse_other_names(files[0], file)
        for found in parts.values():
            having = {part.path for part in found}
            if lacking := [file.path for file in files if file.path not in having]:
                said = Message(
                    "The column “%(column)s” is missing, and is left empty.",
                    column=found[0].cells.name,
                )
                yield _about_all(lacking, said)

    def _batches(self, file: _File, types: dict[str, str]) -> Iterator[Sequence[bytes]]:
        parts = file.parts()
        for chunks in file.examined.table.batches:
            own, gaps = dict(zip(parts, chunks, strict=True)), chunks[0].count(b"\0")
            batch = [
                own[key] if key in parts and not parts[key].cells.is_blank else b"\0" * gaps
                for key in types
            ]
            yield batch + [b"\0".join([encode(file.path)] * (gaps + 1))] * bool(self.source_column)


def _refuse_other_names(first: _File, other: _File) -> None:
    """Amounts under two names would land in two columns, and each total would miss some."""
    ours, theirs = first.parts(), other.parts()
    apart = [
        [part for key, part in own.items() if key not in others]
        for own, others in ((ours, theirs), (theirs, ours))
    ]
    have_figures = all(any(p.conversion.sql_type in _NUMBERS for p in own) for own in apart)
    if have_figures or not ours.keys() & theirs.keys():
        raise Problem(
            "“%(first)s” has the columns %(first_names)s where “%(other)s” has %(other_names)s. "
            "If they are the same, give them the same names. If not, choose to import a file that "
            "differs with a warning (on_change).",
            first=first.path,
            first_names=", ".join(part.cells.name for part in apart[0][:20]),
            other=other.path,
            other_names=", ".join(part.cells.name for part in apart[1][:20]),
        )


def _twins(files: list[_File]) -> Iterator[Message]:
    seen: dict[bytes, str] = {}
    for file in files:
        first = seen.setdefault(file.digest, file.path)
        if first != file.path and file.examined.outcome.row_count:
            said = Message("It is a copy of “%(path)s”, so its rows count twice.", path=first)
            yield about(file.path, said)


def _grouped(messages: dict[str, list[Message]]) -> list[Message]:
    """What several files have in common is said once."""
    found: dict[str, tuple[list[str], Message]] = {}
    for path, said in messages.items():
        for message in said:
            found.setdefault(str(message), ([], message))[0].append(path)
    return _cut([_about_all(paths, message) for paths, message in found.values()])


def _about_all(paths: list[str], reason: Message) -> Message:
    if len(paths) == 1:
        return about(paths[0], reason)
    return Message("%(paths)s: %(reason)s", paths=named(paths), reason=reason)


def _cut(messages: list[Message]) -> list[Message]:
    more = len(messages) - _MOST_MESSAGES
    return messages[:_MOST_MESSAGES] + [Message("And %(count)s more.", count=more)] * (more > 0)
