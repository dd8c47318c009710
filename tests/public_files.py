"""Public data files, which are not in the repository. PUBLIC_DATA names their folder."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("PUBLIC_DATA", ""))

needs_public_files = pytest.mark.skipif(
    not os.environ.get("PUBLIC_DATA"), reason="PUBLIC_DATA names no folder of public data files."
)
