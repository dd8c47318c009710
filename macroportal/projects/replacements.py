"""Replacing a file on a storage that can neither overwrite nor rename.

The old file has to be deleted first. So it is copied, and the copy stands in for it until the new
file is whole, however long that takes: the storage may fail, or the process be killed.
"""

from contextlib import suppress
from hashlib import sha256

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import Storage

from macroportal.messages import Conflict

# A copy counts once it has a file with this ending beside it, which holds the original's name.
_NAME = ".name"


class Replacements:
    def __init__(self, storage: Storage, folder: str) -> None:
        self._storage = storage
        self._folder = folder

    def unfinished(self) -> dict[str, str]:
        """The copy to read in place of each file whose replacement has not ended."""
        try:
            leaves = self._storage.listdir(self._folder)[1]
        except FileNotFoundError:
            return {}
        copies = {}
        for label in (f"{self._folder}/{leaf}" for leaf in leaves if leaf.endswith(_NAME)):
            with suppress(FileNotFoundError), self._storage.open(label, "rb") as file:
                name = file.read().decode(errors="replace")
                if self._copy(name) + _NAME == label:
                    copies[name] = self._copy(name)
        return copies

    def put(self, name: str, file: "File[bytes]") -> None:
        """Create or replace a file. If that fails, readers find what they found before."""
        if name not in self.unfinished():
            if not self._storage.exists(name):
                self.create(name, file)
                return
            if self._storage.get_available_name(name) == name:
                self._storage.save(name, file)
                return
            self.forget(name)
            with self._storage.open(name, "rb") as old:
                self.create(self._copy(name), old)
            self.create(self._copy(name) + _NAME, ContentFile(name.encode()))
        self._storage.delete(name)
        self.create(name, file)
        self.forget(name)

    def forget(self, name: str) -> None:
        for stored in (self._copy(name) + _NAME, self._copy(name)):
            if self._storage.exists(stored):
                self._storage.delete(stored)

    def _copy(self, name: str) -> str:
        return f"{self._folder}/{sha256(name.encode()).hexdigest()}"

    def create(self, name: str, file: "File[bytes]") -> None:
        """Save under a name that is free. If that fails, it stays so."""
        try:
            saved = self._storage.save(name, file)
        except BaseException:
            # Some storages keep the part that they had received.
            with suppress(Exception):
                self._storage.delete(name)
            raise
        if saved != name:
            self._storage.delete(saved)
            raise Conflict("Someone else was saving the same document. Look at it, and try again.")
