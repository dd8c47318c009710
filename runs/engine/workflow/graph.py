"""Runs the nodes of a graph in order, independent ones at the same time."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter

from django.db import connection

from workflows.definition.graph import Graph

MAX_BRANCHES = 4


def run_graph(graph: Graph, run: Callable[[str], None]) -> None:
    """The first exception is raised again once the running nodes have ended."""
    places = {name: place for place, name in enumerate(graph)}
    sorter = TopologicalSorter(graph)
    sorter.prepare()
    running: dict[Future[None], str] = {}

    def in_thread(name: str) -> None:
        try:
            run(name)
        finally:
            connection.close()

    with ThreadPoolExecutor(MAX_BRANCHES) as pool:
        while (ready := sorted(sorter.get_ready(), key=places.__getitem__)) or running:
            if len(ready) == 1 and not running:
                run(ready[0])
                sorter.done(ready[0])
                continue
            running |= {pool.submit(in_thread, name): name for name in ready}
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                sorter.done(running.pop(future))
