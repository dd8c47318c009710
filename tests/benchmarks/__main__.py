import argparse
import logging
import os
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import django
import psutil
import psycopg

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.benchmarks import (  # noqa: E402
    beside_release,
    crowd,
    fan_outs,
    group_close,
    outside,
    pages,
    reuse,
    small_steps,
    table_steps,
    tables,
    transfers,
    workbooks,
)
from tests.benchmarks.bench import Bench  # noqa: E402
from tests.mail_server import mail_server  # noqa: E402
from tests.server import Server  # noqa: E402
from tests.upgrade import release  # noqa: E402

PARTS = {
    "targets": fan_outs.targets,
    "growth": fan_outs.growth,
    "latency": fan_outs.latency,
    "shapes": fan_outs.shapes,
    "reuse": reuse.measure,
    "steps": table_steps.measure,
    "small": small_steps.measure,
    "group": group_close.measure,
    "files": transfers.measure,
    "outside": outside.measure,
    "workbooks": workbooks.measure,
    "pages": pages.measure,
    "tables": tables.measure,
    "crowd": crowd.measure,
    # Last, since a worker's peak memory counts from the server's start.
    "driver": fan_outs.long_driver,
}

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}; default: all")
parser.add_argument("--rounds", type=int, default=3, help="of which the median is reported")
parser.add_argument(
    "--beside-release",
    action="store_true",
    help=f"compare with the first release; the parts are then: {', '.join(beside_release.PARTS)}",
)
arguments = parser.parse_args()
parts = beside_release.PARTS if arguments.beside_release else PARTS
if unknown := set(arguments.parts) - parts.keys():
    parser.error(f"unknown part: {', '.join(unknown)}")

# The mail server warns itself at each sign-in.
logging.getLogger("mail.log").setLevel(logging.ERROR)
defaults = {"MACROPORTAL_WEB_PROCESSES": "2"}
with ExitStack() as stack:
    home = stack.enter_context(tempfile.TemporaryDirectory())
    smtp = stack.enter_context(mail_server(Path(home)))
    server = stack.enter_context(Server(home, workers=4, env=defaults | smtp.environment))
    new_bench = partial(Bench, server, server.user("analyst"))
    if arguments.beside_release:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        released = release.server_of(release.install(folder), folder, workers=4, env=defaults)
        stack.enter_context(released)
        new_bench = [partial(Bench, released, released.user("analyst")), new_bench]
    with psycopg.connect(server.database_url) as connection:
        version = connection.info.parameter_status("server_version")
    memory = psutil.virtual_memory().total / 2**30
    print(f"{os.cpu_count()} cores, {memory:.0f} GB, PostgreSQL {version}\n")
    print("| Work | Measured | Target | |\n|---|---|---|---|")
    for name in arguments.parts or parts:
        parts[name](new_bench, arguments.rounds)
