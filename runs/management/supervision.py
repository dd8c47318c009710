"""What `serve` and `worker` share: starting the workers and keeping everything running."""

import logging
import time
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from socket import socket

from django.db import Error, connection

from macroportal.launcher import disk
from macroportal.launcher.children import Child, running
from macroportal.launcher.errors import LaunchError
from macroportal.launcher.postgres import EmbeddedPostgres
from macroportal.launcher.web_server import answers, web_server
from runs.presence import clusters, fingerprint, host_name

logger = logging.getLogger(__name__)

DEFAULT_WORKERS = 4
MOST_WORKERS = 256
WEDGED_SECONDS = 30


def add_workers_argument(parser: ArgumentParser, least: int) -> None:
    def count(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= MOST_WORKERS):
            raise ArgumentTypeError(f"give a number from {least} to {MOST_WORKERS}")
        return int(text)

    parser.add_argument(
        "--workers",
        type=count,
        default=DEFAULT_WORKERS,
        metavar="N",
        help="how many runs this host works on at once (default: %(default)s)",
    )


def check_secret_key() -> None:
    """Workers with another key would take tasks that they cannot read."""
    for cluster in clusters():
        if cluster.key_fingerprint != fingerprint():
            raise LaunchError(
                f"The workers on {cluster.host} use this database with another secret key. "
                "Set MACROPORTAL_SECRET_KEY to the same value on every host."
            )


def supervise(
    postgres: EmbeddedPostgres | None, workers: int, listener: socket | None, greeting: str
) -> None:
    """Run until the process is told to stop."""
    cluster = Child("cluster", ["macroportal", "cluster", f"--workers={workers}"])
    children = [cluster, web_server(listener)] if listener else [cluster]
    children.append(Child("housekeeper", ["macroportal", "housekeep"]))
    with running(children):
        _await_start(cluster, children, listener)
        print(f"{greeting}\nPress Ctrl-C to stop.", flush=True)
        last_well, was_short = time.monotonic(), False
        while True:
            time.sleep(0.5)
            if (is_short := disk.missing_megabytes() > 0) and not was_short:
                logger.error("%s", disk.warning())
            was_short = is_short
            try:
                well = cluster.has_ended or _is_well(cluster)
            except Error:
                # The cluster is not to blame while the database is away.
                well = True
                connection.close()
                _revive_database(postgres)
            if well:
                last_well = time.monotonic()
            elif time.monotonic() - last_well > WEDGED_SECONDS:
                logger.warning("The cluster has taken no work for %s seconds.", WEDGED_SECONDS)
                cluster.kill()
                last_well = time.monotonic()
            for child in children:
                child.restart_if_ended()


def _await_start(cluster: Child, children: Sequence[Child], listener: socket | None) -> None:
    while not (_is_well(cluster) and (listener is None or answers(listener))):
        for child in children:
            if child.has_ended:
                raise LaunchError(f"The {child.name} did not start. Its error is above.")
        time.sleep(0.05)


def _is_well(cluster: Child) -> bool:
    return any(
        status.takes_work or not status.workers
        for status in clusters()
        if (status.host, status.pid) == (host_name(), cluster.process.pid)
    )


def _revive_database(postgres: EmbeddedPostgres | None) -> None:
    if postgres is None:
        return
    try:
        postgres.start()
    except LaunchError as error:
        logger.error("%s", error)
        time.sleep(5)
