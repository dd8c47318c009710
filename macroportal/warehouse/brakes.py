"""Stop and time limits: reasons to end work early, which reach all the work nested inside it."""

import time


class Interrupted(Exception):
    """The work was ended from outside. This is not its failure, so no step may go on past it."""


class Brake:
    def __init__(self, parent: "Brake | None" = None, seconds: float | None = None) -> None:
        self.parent = parent
        self._deadline = None if seconds is None else time.monotonic() + seconds
        self._pulled = False

    def pull(self) -> None:
        self._pulled = True

    @property
    def timed_out(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    @property
    def engaged(self) -> bool:
        return self._pulled or self.timed_out or (self.parent is not None and self.parent.engaged)

    def check(self) -> None:
        if self.engaged:
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, 0.05))
