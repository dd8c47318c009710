"""A storage with no folders and no rename, whose writes can be made to fail."""

import io

from django.core.files import File
from django.core.files.storage import Storage
from django.utils import timezone


class Download(File):
    """Like the body of an HTTP answer, it can only be read."""

    def __init__(self, content):
        super().__init__(io.BufferedReader(io.BytesIO(content)))

    def seekable(self):
        return False


class ObjectStore(Storage):
    """One that overwrites does so in one go. Another keeps the start of a failed write."""

    def __init__(self, overwrites=False):
        self.overwrites = overwrites
        self.objects, self._times = {}, {}
        self.listings = 0
        self.fail(after=None)

    def fail(self, after, lasts=False):
        """Let this many saves and deletions through, then fail one, or all if it `lasts`."""
        self._left, self._lasts = after, lasts

    def _change(self):
        if self._left == 0:
            self._left = 0 if self._lasts else None
            raise OSError("The store is unavailable.")
        if self._left:
            self._left -= 1

    def _save(self, name, content):
        whole = b"".join(content.chunks())
        if not self.overwrites:
            self.objects[name] = whole[:1]
        self._change()
        self.objects[name], self._times[name] = whole, timezone.now()
        return name

    def _open(self, name, mode="rb"):
        self.size(name)
        return Download(self.objects[name])

    def delete(self, name):
        self._change()
        self.objects.pop(name, None)

    def exists(self, name):
        return name in self.objects

    def get_available_name(self, name, max_length=None):
        return name if self.overwrites else super().get_available_name(name, max_length)

    def listdir(self, path):
        self.listings += 1
        inside = [n.removeprefix(f"{path}/") for n in self.objects if n.startswith(f"{path}/")]
        folders = {name.partition("/")[0] for name in inside if "/" in name}
        return list(folders), [name for name in inside if "/" not in name]

    def size(self, name):
        if name not in self.objects:
            raise FileNotFoundError(name)
        return len(self.objects[name])

    def get_modified_time(self, name):
        return self._times.get(name) or timezone.now()
