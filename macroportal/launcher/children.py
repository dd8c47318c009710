"""The processes that a launcher starts, restarts and stops."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import FrameType

from django.conf import settings

logger = logging.getLogger(__name__)

GRACE_SECONDS = 8
LONGEST_PAUSE_SECONDS = 30


class Child:
    """A Python module, run in its own process group so that its subprocesses can be killed too.

    The group's leader is a shell that reads a pipe from the launcher. If the launcher is killed,
    the pipe closes and the shell kills the group.
    """

    def __init__(
        self,
        name: str,
        arguments: Sequence[str],
        *,
        variables: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self.name = name
        self.arguments = arguments
        self.variables = variables or {}
        self.descriptors = descriptors
        self._pause = 0.0

    def start(self) -> None:
        self._leader = subprocess.Popen(
            ["/bin/sh", "-c", "read line; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        self.process = subprocess.Popen(
            [sys.executable, "-m", *self.arguments],
            # Python imports from the current folder first, so start in one that we control.
            cwd=settings.PACKAGE.parent,
            env={
                **os.environ,
                "MACROPORTAL_HOME": str(settings.MACROPORTAL_HOME),
                **self.variables,
            },
            stdin=subprocess.DEVNULL,
            pass_fds=self.descriptors,
            process_group=self._leader.pid,
        )
        self._started_at = time.monotonic()
        self._restart_at: float | None = None

    @property
    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def restart_if_ended(self) -> None:
        """Restart the process if it has ended. The pause grows while it keeps ending."""
        if not self.has_ended:
            return
        now = time.monotonic()
        if self._restart_at is None:
            logger.warning("The %s ended (%s); restarting it.", self.name, self.process.returncode)
            self.kill()
            if now - self._started_at > LONGEST_PAUSE_SECONDS:
                self._pause = 0
            self._restart_at = now + self._pause
            self._pause = min(self._pause * 2 + 1, LONGEST_PAUSE_SECONDS)
        if now >= self._restart_at:
            self.start()

    def kill(self) -> None:
        # The group's id cannot be reused until we have waited for its leader.
        if self._leader.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader.pid, signal.SIGKILL)
            self._leader.communicate()
        self.process.wait()


@contextmanager
def running(children: Sequence[Child]) -> Iterator[None]:
    started = []
    try:
        for child in children:
            child.start()
            started.append(child)
        yield
    finally:
        for child in started:
            child.process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline and not all(child.has_ended for child in started):
            time.sleep(0.05)
        for child in started:
            child.kill()


def exit_on_stop_signals() -> None:
    """Exit on the first signal, and ignore later ones so that the clean-up can finish."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)

    def stop(number: int, frame: FrameType | None) -> None:
        for each in signals:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(0)

    for each in signals:
        signal.signal(each, stop)
