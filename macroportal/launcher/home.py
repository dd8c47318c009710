"""The folder that holds the embedded database, documents and generated secrets."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_dir

from macroportal.launcher import environment
from macroportal.launcher.errors import LaunchError


def find_home() -> Path:
    name = environment.text("MACROPORTAL_HOME", user_data_dir("macroportal"))
    return Path(name).expanduser().resolve()


def stored_secret(path: Path) -> str:
    """Read a secret that only its owner can read, generating it on first use."""
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(secrets.token_urlsafe(48))
                draft.flush()
                os.fsync(draft.fileno())
                # The link fails if another process made the file first. Both then read that one.
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_text().strip()
    except OSError as error:
        raise LaunchError(
            f"Cannot use {path}: {error.strerror}. Set MACROPORTAL_HOME to a folder that you own."
        ) from error
