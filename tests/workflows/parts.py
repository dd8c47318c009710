"""Small macros that call each other, and short cuts to a project's workflows."""

import yaml

from tests.fixtures import port, query
from workflows.services import saving


def figure(name, value):
    steps = [query("make", "result", f"select {value} as n")]
    return {
        "name": name,
        "type": "macro",
        "ports": [port("result", "output", "table")],
        "steps": steps,
    }


def calls(macro, table="result", **more):
    outputs = {"result": {"table": table}}
    return {"name": "call", "type": "macro_run", "macro": macro, "outputs": outputs, **more}


def wrapper(name, macro, **more):
    return figure(name, 0) | {"steps": [calls(macro, **more)]}


def get(shop, name):
    return shop.project.workflows.get(name=name)


def rename(shop, old, new):
    saving.update(shop.user, get(shop, old), get(shop, old).document.changed(name=new), None)


def restore(shop, name, number):
    return saving.restore(shop.user, get(shop, name).revisions.get(number=number))


def result(shop):
    assert (run := shop.start("main")).state == "succeeded", run.error
    return shop.rows("result")[0][0]


def main(shop):
    return get(shop, "main")


def file_of(*documents):
    return yaml.safe_dump_all(documents, sort_keys=False).encode()
