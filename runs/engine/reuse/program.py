"""Which macroportal this is. An upgrade may correct a figure, so it outdates earlier work."""

import hashlib
from pathlib import Path

_ROOT = Path(__file__).parents[3]


def _fingerprint() -> str:
    """Of the code itself, since a checkout has no version number of its own."""
    found = hashlib.sha256()
    for package in ("macroportal", "runs", "workflows"):
        for path in sorted(map(str, (_ROOT / package).rglob("*.py"))):
            found.update(Path(path).read_bytes())
    return found.hexdigest()[:12]


# Taken at once: after an upgrade, the files no longer hold the code that this process runs.
PROGRAM = _fingerprint()
