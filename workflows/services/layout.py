"""Where each step stands on the canvas."""

from collections import defaultdict
from statistics import fmean
from typing import TypeAlias

from workflows.definition.document import Document
from workflows.definition.graph import Graph, in_order

Point: TypeAlias = tuple[int, int]

# A step's box and the gap after it, in pixels. `graph.js` has the size of the box.
COLUMN, ROW = 250, 100
# A longer chain goes on underneath, like text, so that it can be seen whole.
COLUMNS_PER_BAND = 6


def places(document: Document) -> dict[str, Point]:
    """Steps stay where they were put. The others take a free place after those they wait for."""
    found: dict[str, Point] = {
        step.name: (step.position.x, step.position.y) for step in document.steps if step.position
    }
    if not found:
        return tidy(document.graph)
    left, top = (min(axis) for axis in zip(*found.values(), strict=True))
    for name in in_order(document.graph):
        if name not in found:
            x, y = max((found[n] for n in document.graph[name]), default=(left - COLUMN, top))
            x += COLUMN
            for taken in sorted(b for a, b in found.values() if abs(a - x) < COLUMN - 30):
                if abs(taken - y) < ROW - 20:
                    y = taken + ROW
            found[name] = x, y
    return found


def tidy(graph: Graph) -> dict[str, Point]:
    """Columns from left to right, with each step as level as it can be with those before it."""
    found: dict[str, Point] = {}
    rows: dict[str, int] = {}
    top = bottom = 0
    for index, column in enumerate(_columns(graph)):
        if index % COLUMNS_PER_BAND == 0:
            top, rows = bottom, {}
        wanted = {n: int(fmean([rows[b] for b in graph[n] if b in rows] or [0])) for n in column}
        row = -1
        for name in sorted(column, key=wanted.__getitem__):
            row = rows[name] = max(row + 1, wanted[name])
            found[name] = index % COLUMNS_PER_BAND * COLUMN, (top + row) * ROW
        bottom = max(bottom, top + row + 1)
    return found


def _columns(graph: Graph) -> list[list[str]]:
    depths: dict[str, int] = {}
    columns = defaultdict(list)
    for name in in_order(graph):
        depths[name] = max((depths[before] + 1 for before in graph[name]), default=0)
        columns[depths[name]].append(name)
    return [columns[depth] for depth in sorted(columns)]
