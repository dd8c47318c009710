"""The order of a workflow's steps."""

import heapq
from collections.abc import Mapping, Sequence
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import TypeAlias

# Each step's name, in list order, with the names of the steps that it waits for.
Graph: TypeAlias = Mapping[str, Sequence[str]]


def in_order(graph: Graph) -> list[str]:
    """List order, as far as the edges allow. Raises `graphlib.CycleError`."""
    return list(_in_order(tuple((name, tuple(after)) for name, after in graph.items())))


@lru_cache(maxsize=256)
def _in_order(edges: tuple[tuple[str, tuple[str, ...]], ...]) -> list[str]:
    graph = dict(edges)
    names = list(graph)
    places = {name: place for place, name in enumerate(names)}
    sorter = TopologicalSorter(graph)
    sorter.prepare()
    ready: list[int] = []
    order = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, places[name])
        order.append(names[heapq.heappop(ready)])
        sorter.done(order[-1])
    return order


def ancestors(graph: Graph) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for name in in_order(graph):
        found[name] = set(graph[name]).union(*(found[before] for before in graph[name]))
    return found


def from_here(graph: Graph, start: str) -> list[str]:
    """A step and all that come after it."""
    return [name for name, before in ancestors(graph).items() if name == start or start in before]
