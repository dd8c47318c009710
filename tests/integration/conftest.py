import os
import shutil
import subprocess

import pytest

from tests.files.conftest import load, refusal  # noqa: F401
from tests.programs import missing


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    if not shutil.which("soffice"):
        missing("This test needs LibreOffice Calc.")
    profile = f"-env:UserInstallation={tmp_path_factory.mktemp('profile').as_uri()}"

    def run(file, to):
        folder = tmp_path_factory.mktemp("converted")
        command = ["soffice", profile, "--headless", "--convert-to", to, "--outdir", folder, file]
        subprocess.run(command, check=True, timeout=300, env=os.environ | {"LC_ALL": "C.UTF-8"})
        return {made.name: made.read_bytes() for made in folder.iterdir()}

    return run
