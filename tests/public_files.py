"""Public data files, which may lie beside the checkout."""

from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "shared" / "data"

needs_public_files = pytest.mark.skipif(
    not DATA.is_dir(), reason="The public data files are not beside the checkout."
)
