"""Downloads through nginx, set up with the block in the manual."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.fixtures import Remote
from tests.server import Server, free_port, wait_until

MANUAL = Path(__file__).parents[2] / "docs" / "operations.md"
ROWS = 600_000


@contextmanager
def nginx(folder, upstream):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("This test needs nginx.")
    block = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.S)[1]
    port = free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            # Otherwise nginx takes the whole file at once, and there is no time to cut it.
            proxy_max_temp_file_size 0;
            server {{
                listen 127.0.0.1:{port};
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
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def kill_web_workers(server):
    for process in psutil.Process(server.process.pid).children(recursive=True):
        # The database's processes come and go.
        with suppress(psutil.NoSuchProcess):
            if all("gunicorn" in " ".join(p.cmdline()) for p in (process, process.parent())):
                process.kill()


@pytest.mark.slow
def test_a_cut_download_never_looks_whole(tmp_path):
    with Server(tmp_path / "home", workers=1) as server, nginx(tmp_path, server.url) as proxy:
        api = server.api(server.user("analyst").token)
        api.base_url = f"{proxy}/api/v1/"
        remote = Remote(api)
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
