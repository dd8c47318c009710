"""Other programs that tests need."""

import os

import pytest


def missing(reason):
    """Skip the test. CI installs every program, so there the test fails instead."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
