"""A project's files, on any Django storage.

`<key>/documents/` holds what members see. `<key>/held/<group>/` holds what they must not see yet:
exports of a call that has not succeeded, and uploads that wait for their import.
`<key>/replaced/` holds the old content of documents that a storage cannot replace in one go.
"""

import os
import re
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import IO, cast

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage, storages
from django.utils import timezone

from macroportal.launcher import disk
from macroportal.messages import Conflict, Problem
from macroportal.projects.models import Project
from macroportal.projects.replacements import Replacements
from macroportal.warehouse.sql.names import digest

MAX_PATH_BYTES = 800
MAX_NAME_BYTES = 255
MAX_DEPTH = 20
# Object stores have no folders, so an empty one is a hidden file.
FOLDER_MARKER = ".folder"
# The group under `held/` for documents that are still being written.
SAVING = "saving"
GROUP = r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,199}"


@dataclass(frozen=True)
class Entry:
    path: str
    is_folder: bool
    size: int | None = None
    modified_at: datetime | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def version(self) -> str | None:
        """From its size and time, so that no file is read for it."""
        return digest(f"{self.size} {self.modified_at.timestamp()}") if self.modified_at else None


@dataclass(frozen=True)
class HeldGroup:
    name: str
    age: timedelta  # of its newest file


class Documents:
    def __init__(self, project: Project, storage: Storage | None = None) -> None:
        self._root = project.key
        self._storage = storage or storages["default"]
        self._replacements = Replacements(self._storage, f"{self._root}/replaced")

    @staticmethod
    def checked_path(path: str) -> str:
        """Normalise a path, and refuse one that could leave the project on any storage."""
        if any(c == "\\" or unicodedata.category(c) in ("Cc", "Cs") for c in path):
            raise Problem(
                "The path “%(path)s” holds a backslash or a control character. "
                "Separate folders with /.",
                path=path[:200].encode(errors="replace").decode(),
            )
        # A Mac sends “é” as two characters, and a keyboard types it as one.
        path = unicodedata.normalize("NFC", path)
        names = path.split("/")
        if (
            len(path.encode()) > MAX_PATH_BYTES
            or len(names) > MAX_DEPTH
            or any(len(name.encode()) > MAX_NAME_BYTES for name in names)
        ):
            raise Problem(
                "The path “%(path)s…” is too long. Keep it within %(bytes)s bytes and %(depth)s "
                "levels, and each name within %(name_bytes)s bytes.",
                path=path[:60],
                bytes=MAX_PATH_BYTES,
                depth=MAX_DEPTH,
                name_bytes=MAX_NAME_BYTES,
            )
        if any(name.strip() in ("", ".", "..", FOLDER_MARKER) for name in names):
            raise Problem(
                "“%(path)s” is not a path inside the project. Write it like inbox/sales.csv, with "
                "no / at either end and no name that is empty, “.”, “..” or “.folder”.",
                path=path,
            )
        return path

    def exists(self, path: str) -> bool:
        """Whether there is a document, not a folder, at this path."""
        return self._is_file(self._name(path))

    def is_folder(self, path: str) -> bool:
        return not path or self._is_folder(self._name(path))

    def open(self, path: str) -> IO[bytes]:
        return self._open(self._existing(path))

    def entry(self, path: str) -> Entry:
        return self._entry(path, self._stored(self._existing(path)))

    def listing(self, folder: str = "") -> list[Entry]:
        """Folders, then documents, by name. Sizes and times cost a call each: see `detailed`."""
        prefix = f"{self.checked_path(folder)}/" if folder else ""
        folders, files = self._list(f"{self._root}/documents/{prefix}".rstrip("/"))
        entries = [Entry(prefix + name, True) for name in folders]
        entries += [Entry(prefix + name, False) for name in files if name != FOLDER_MARKER]
        return sorted(entries, key=lambda e: (not e.is_folder, e.path.casefold(), e.path))

    def detailed(self, entries: list[Entry]) -> Iterator[Entry]:
        """Add each entry's size and time. Entries deleted since the listing are dropped."""
        copies = self._copies()
        for entry in entries:
            with suppress(Problem, FileNotFoundError):
                name = self._name(entry.path)
                yield entry if entry.is_folder else self._entry(entry.path, copies.get(name, name))

    def size(self) -> int:
        """The bytes of all the documents."""
        return self._tree_size(f"{self._root}/documents")

    def check_room(self, size: int) -> None:
        if isinstance(self._storage, FileSystemStorage):
            disk.check_room(Path(self._storage.location), size)

    def save(self, path: str, file: IO[bytes]) -> None:
        """Create or replace a document. If that fails, the old one stays."""
        target = self._writable(path)
        if not isinstance(self._storage, FileSystemStorage):
            self._put(target, file)
            return
        token = self.hold(SAVING, file)
        try:
            self._move(self._held(token), target)
        finally:
            self.discard(token)

    def copy(self, source: str, target: str) -> None:
        with self.open(source) as file:
            if self._name(source) != self._name(target):
                self.save(target, file)

    def rename(self, source: str, target: str) -> None:
        if self._existing(source) != self._name(target):
            self._move(self._name(source), self._writable(target))

    def rename_folder(self, source: str, target: str) -> None:
        """With all that it holds, or not at all."""
        old, new = self._name(source), self._name(target)
        if f"{new}/".startswith(f"{old}/"):
            raise Problem("A folder cannot be moved into itself. Choose a path outside it.")
        self._writable(target)
        self._check_folders(target)
        entries = self._entries_under(source)
        for entry in entries:
            self.checked_path(target + entry.path.removeprefix(self.checked_path(source)))
        if isinstance(self._storage, FileSystemStorage):
            self._move(old, new)
            return
        # There is no rename here. One of the two folders is whole at every moment.
        try:
            copied = self._copy_tree(old, new)
            if self._entries_under(source) != entries:
                raise Conflict("The folder changed while it was being moved. Try again.")
        except Exception:
            self._delete_tree(new)
            raise
        try:
            for name in copied:
                self._delete(name)
            # A document that has arrived since stays.
            if not self._tree_size(old):
                self._delete_tree(old)
        except Exception:
            self._copy_tree(new, old)
            self._delete_tree(new)
            raise

    def delete(self, path: str) -> None:
        """Delete a document or an empty folder."""
        if not self._is_folder(self._name(path)):
            self._delete(self._existing(path))
        elif self.listing(path):
            raise Conflict("The folder “%(path)s” is not empty. Empty it first.", path=path)
        else:
            self._delete_tree(self._name(path))

    def make_folder(self, path: str) -> None:
        self._check_folders(self.checked_path(path))
        if not self._is_file(marker := f"{self._name(path)}/{FOLDER_MARKER}"):
            self._storage.save(marker, ContentFile(b""))

    def check_writable(self, path: str) -> None:
        """Refuse now a path at which `save` or `release` would fail later."""
        self._writable(path)

    def delete_all(self) -> None:
        self._delete_tree(self._root)

    def hold(self, group: str, file: IO[bytes], name: str = "") -> str:
        """Store a file where members cannot see it, and return a token for it."""
        self.check_room(_whole(file).size)
        token = f"{group}/{name or secrets.token_hex(16)}"
        self._replacements.create(self._held(token), _whole(file))
        return token

    def is_held(self, token: str) -> bool:
        return self._storage.exists(self._held(token))

    def open_held(self, token: str) -> IO[bytes]:
        if not self._storage.exists(self._held(token)):
            raise no_held_file()
        return self._open(self._held(token))

    def release(self, token: str, path: str) -> None:
        """Move a held file into place. Releasing it again does nothing."""
        source = self._held(token)
        if self._storage.exists(source):
            self._move(source, self._writable(path))

    def discard(self, token: str) -> None:
        self._storage.delete(self._held(token))

    def discard_group(self, group: str) -> None:
        if not re.fullmatch(GROUP, group):
            raise ValueError(f"Not a group name: {group!r}")
        self._delete_tree(f"{self._root}/held/{group}")

    def held_groups(self) -> list[HeldGroup]:
        groups = []
        for group in self._list(f"{self._root}/held")[0]:
            folder = f"{self._root}/held/{group}"
            # The file may have just been released, and object stores give folders no time.
            with suppress(FileNotFoundError):
                names = [f"{folder}/{name}" for name in self._list(folder)[1]] or [folder]
                newest = max(map(self._modified_at, names))
                groups.append(HeldGroup(group, timezone.now() - newest))
        return groups

    def _name(self, path: str) -> str:
        return f"{self._root}/documents/{self.checked_path(path)}"

    def _held(self, token: str) -> str:
        # A token travels through the upload form, so it is user input.
        if not re.fullmatch(GROUP + "/[0-9a-f]{32}", token):
            raise no_held_file()
        return f"{self._root}/held/{token}"

    def _existing(self, path: str) -> str:
        if not self.exists(path):
            raise Problem(
                "There is no document “%(path)s”. Check the path, or upload the file.", path=path
            )
        return self._name(path)

    def _writable(self, path: str) -> str:
        if self._is_folder(self._name(path)):
            raise Conflict("“%(path)s” is a folder. Choose another name.", path=path)
        self._check_folders(path.rpartition("/")[0])
        return self._name(path)

    def _check_folders(self, folder: str) -> None:
        while folder:
            if self.exists(folder):
                raise Conflict(
                    "“%(path)s” is a document, not a folder. Choose another name.", path=folder
                )
            folder = folder.rpartition("/")[0]

    def _open(self, name: str) -> IO[bytes]:
        if isinstance(self._storage, FileSystemStorage):
            # A real file, which readers in C and `io.TextIOWrapper` accept.
            return Path(self._storage.path(name)).open("rb")
        return cast(IO[bytes], self._storage.open(self._stored(name), "rb"))

    def _entry(self, path: str, stored: str) -> Entry:
        size, modified_at = self._storage.size(stored), self._modified_at(stored)
        return Entry(self.checked_path(path), False, size, modified_at)

    def _modified_at(self, name: str) -> datetime:
        try:
            return self._storage.get_modified_time(name)
        except Exception:
            # For a file that has gone, the S3 storage raises its client's own error here.
            if self._storage.exists(name):
                raise
            raise FileNotFoundError(name) from None

    def _copies(self) -> dict[str, str]:
        on_disk = isinstance(self._storage, FileSystemStorage)
        return {} if on_disk else self._replacements.unfinished()

    def _stored(self, name: str) -> str:
        return self._copies().get(name, name)

    def _list(self, name: str) -> tuple[list[str], list[str]]:
        try:
            folders, files = map(set, self._storage.listdir(name))
        except (FileNotFoundError, FileExistsError, NotADirectoryError):
            folders, files = set(), set()
        for replaced in self._copies():
            if replaced.startswith(f"{name}/"):
                leaf, deeper, _ = replaced.removeprefix(f"{name}/").partition("/")
                (folders if deeper else files).add(leaf)
        return sorted(folders), sorted(files)

    def _is_file(self, name: str) -> bool:
        if isinstance(self._storage, FileSystemStorage):
            return os.path.isfile(self._storage.path(name))
        parent, _, leaf = name.rpartition("/")
        return leaf in self._list(parent)[1]

    def _is_folder(self, name: str) -> bool:
        if isinstance(self._storage, FileSystemStorage):
            return os.path.isdir(self._storage.path(name))
        parent, _, leaf = name.rpartition("/")
        return leaf in self._list(parent)[0]

    def _put(self, name: str, file: IO[bytes]) -> None:
        self._replacements.put(name, _whole(file))

    def _delete(self, name: str) -> None:
        self._storage.delete(name)
        self._replacements.forget(name)

    def _move(self, source: str, target: str) -> None:
        if isinstance(self._storage, FileSystemStorage):
            destination = Path(self._storage.path(target))
            destination.parent.mkdir(parents=True, exist_ok=True)
            os.replace(self._storage.path(source), destination)
            return
        with self._open(source) as file:
            self._put(target, file)
        self._delete(source)

    def _entries_under(self, folder: str) -> list[Entry]:
        entries = list(self.detailed(self.listing(folder)))
        inner = (self._entries_under(entry.path) for entry in entries if entry.is_folder)
        return [*entries, *chain.from_iterable(inner)]

    def _copy_tree(self, source: str, target: str) -> list[str]:
        """Copies the files that the target lacks, and returns the names of their originals."""
        (folders, files), present = self._list(source), self._list(target)[1]
        copied = []
        for folder in folders:
            copied += self._copy_tree(f"{source}/{folder}", f"{target}/{folder}")
        for name in sorted({*files} - {*present}):
            with self._open(f"{source}/{name}") as file:
                self._put(f"{target}/{name}", file)
            copied.append(f"{source}/{name}")
        return copied

    def _tree_size(self, name: str) -> int:
        folders, files = self._list(name)
        total = sum(self._tree_size(f"{name}/{folder}") for folder in folders)
        for file in files:
            with suppress(FileNotFoundError):
                total += self._storage.size(f"{name}/{file}")
        return total

    def _delete_tree(self, name: str) -> None:
        folders, files = self._list(name)
        for folder in folders:
            self._delete_tree(f"{name}/{folder}")
        for file in files:
            self._storage.delete(f"{name}/{file}")
        self._storage.delete(name)


def _whole(file: IO[bytes]) -> "File[bytes]":
    """Storages read a `File` from its start, and move an upload's temporary file into place."""
    return file if isinstance(file, File) else File(file)


def no_held_file() -> Problem:
    return Problem("The uploaded file is no longer there. Upload it again.")
