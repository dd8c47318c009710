from tests.files.conftest import load, refusal  # noqa: F401
