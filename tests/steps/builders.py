"""Short ways to write steps and macros."""

from tests.fixtures import port


def step(kind, /, name=None, **fields):
    return {"name": name or kind, "type": kind, **fields}


def where(column, operator, value=None, **more):
    return {"column": column, "operator": operator, "value": value, **more}


def macro(*steps, ports=(), name="inner"):
    """The steps run in the order given."""
    chained = [
        {**one, "after": [steps[place - 1]["name"]] if place else []}
        for place, one in enumerate(steps)
    ]
    return {"name": name, "type": "macro", "ports": list(ports), "steps": chained}


def wrapped(shop, steps, inputs=(), outputs=()):
    """Save the steps as a macro, and return a step that calls it on the tables of these names."""
    ports = [port(name, "input", "table") for name in inputs]
    ports += [port(name, "output", "table") for name in outputs]
    shop.put(macro(*steps, ports=ports))
    return step(
        "macro_run",
        macro="inner",
        inputs={name: {"table": name} for name in inputs},
        outputs={name: {"table": name} for name in outputs},
    )
