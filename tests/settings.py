"""The product's settings in a temporary home. conftest.py points them at the test database."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("MACROPORTAL_")]:
    if name not in ("MACROPORTAL_DATABASE_URL", "MACROPORTAL_POSTGRES"):
        del os.environ[name]
os.environ["MACROPORTAL_HOME"] = tempfile.mkdtemp(prefix="macroportal-tests-")
atexit.register(shutil.rmtree, os.environ["MACROPORTAL_HOME"], ignore_errors=True)

from macroportal.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client starts by listing every static file.
WHITENOISE_AUTOREFRESH = True
