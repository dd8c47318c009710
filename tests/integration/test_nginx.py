"""The product behind nginx, with TLS and the block in the manual."""

import os
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import closing, contextmanager, suppress
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from tests.databases import sleepers
from tests.fixtures import Remote
from tests.integration.certificates import self_signed
from tests.programs import missing
from tests.server import Server, free_port, wait_until

MANUAL = Path(__file__).parents[2] / "docs" / "operations.md"
ROWS = 600_000

pytestmark = pytest.mark.slow


@contextmanager
def nginx(folder, port, upstream):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        missing("This test needs nginx.")
    block = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.S)[1]
    certificate, key = self_signed(folder)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            # Otherwise nginx takes the whole file at once, and there is no time to cut it.
            proxy_max_temp_file_size 0;
            server {{
                listen 127.0.0.1:{port} ssl;
                ssl_certificate {certificate}; ssl_certificate_key {key};
                {block.replace("http://127.0.0.1:8000", upstream)}
            }}
        }}"""
    )

    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(listens)
            yield ssl.create_default_context(cafile=certificate)
        finally:
            process.terminate()


def kill_web_workers(server):
    for process in psutil.Process(server.process.pid).children(recursive=True):
        # The database's processes come and go.
        with suppress(psutil.NoSuchProcess):
            if all("gunicorn" in " ".join(p.cmdline()) for p in (process, process.parent())):
                process.kill()


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """A project whose API client goes through the proxy."""
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    public = f"https://127.0.0.1:{port}"
    env = {"MACROPORTAL_PUBLIC_URL": public, "MACROPORTAL_QUERY_SECONDS": "3600"}
    with (
        Server(folder / "home", workers=1, env=env) as server,
        nginx(folder, port, server.url) as trust,
        httpx.Client(
            base_url=f"{public}/api/v1/", verify=trust, timeout=90, trust_env=False
        ) as api,
    ):
        account = server.user("analyst")
        api.headers["Authorization"] = f"Bearer {account.token}"
        remote = Remote(api)
        remote.server, remote.account, remote.public, remote.trust = server, account, public, trust
        yield remote


def test_signing_in_works_with_secure_cookies(proxied):
    with httpx.Client(base_url=proxied.public, verify=proxied.trust, trust_env=False) as browser:
        browser.get("/sign-in/")
        form = {"username": "analyst", "password": proxied.account.password}
        form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
        browser.post("/sign-in/", data=form, headers={"Origin": proxied.public})
        assert {c.name: c.secure for c in browser.cookies.jar}["sessionid"]
        assert browser.get(f"/{proxied.base}tables/").status_code == 200


def test_a_query_ends_when_the_proxys_client_hangs_up(proxied):
    url = proxied.server.database_url
    proxied.sql("create view slow as select 1 from pg_sleep(3600)")
    address = urlsplit(proxied.public)
    with closing(HTTPSConnection(address.netloc, context=proxied.trust)) as client:
        headers = {"Authorization": proxied.api.headers["Authorization"]}
        client.request("GET", f"/api/v1/{proxied.base}tables/slow/rows/", headers=headers)
        wait_until(lambda: sleepers(url))
    wait_until(lambda: not sleepers(url))


def test_a_cut_download_never_looks_whole(proxied):
    remote, api, server = proxied, proxied.api, proxied.server
    remote.sql(
        f"""create table big as select n, repeat('x', 100) from generate_series(1, {ROWS}) n;
        create view broken as select n, 1 / ({ROWS} - n) as x from big"""
    )
    whole = api.get(f"{remote.base}tables/big/download/").content
    assert whole.count(b"\n") == ROWS + 1
    assert api.get(f"{remote.base}tables/broken/download/").status_code == 400
    remote.ok(api.put(f"{remote.base}documents/big.csv", content=whole))

    for path in ("tables/big/download/", "documents/big.csv"):
        with api.stream("GET", remote.base + path) as answer:
            pieces = answer.iter_bytes()
            assert next(pieces).startswith(b"n,repeat\n")
            kill_web_workers(server)
            with pytest.raises(httpx.RemoteProtocolError, match=f"expected {len(whole)}"):
                list(pieces)
