"""Runs the nodes of a graph in order, independent ones at the same time."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from graphlib import TopologicalSorter

from django.db import connection

from workflows.definition.calling import SubWorkflow
from workflows.definition.graph import Graph
from workflows.definition.library import Library, called_by
from workflows.definition.step import Step

MAX_BRANCHES = 4


def run_graph(graph: Graph, run: Callable[[str], bool]) -> None:
    """`run` says whether the nodes after its own may go on. Its first exception is raised again
    once the running nodes have ended."""
    places = {name: place for place, name in enumerate(graph)}
    sorter = TopologicalSorter(graph)
    sorter.prepare()
    running: dict[Future[bool], str] = {}

    def in_thread(name: str) -> bool:
        try:
            return run(name)
        finally:
            connection.close()

    with ThreadPoolExecutor(MAX_BRANCHES) as pool:
        while (ready := sorted(sorter.get_ready(), key=places.__getitem__)) or running:
            if len(ready) == 1 and not running:
                if run(ready[0]):
                    sorter.done(ready[0])
                continue
            running |= {pool.submit(in_thread, name): name for name in ready}
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name = running.pop(future)
                if future.result():
                    sorter.done(name)


class WorkflowLocks:
    """Branches that run the same workflow would share its tables, so they go one at a time."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._locks: dict[str, threading.Lock] = {}

    @contextmanager
    def taken_by(self, step: Step) -> Iterator[None]:
        inside = called_by(step, self._library) if isinstance(step, SubWorkflow) else {}
        with ExitStack() as held:
            for name in sorted({name for name, _ in inside}):
                held.enter_context(self._locks.setdefault(name, threading.Lock()))
            yield
