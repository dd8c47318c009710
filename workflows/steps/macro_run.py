from typing import Literal

from macroportal.messages import translatable
from workflows.definition.calling import MacroCall
from workflows.definition.step import Group


class MacroRun(MacroCall):
    label = translatable("Macro: Run")
    help = translatable("Calls a macro once, in a scratch schema of its own.")
    group = Group.MACROS
    example = {
        "macro": "regional_total",
        "inputs": {
            "region": {"value": "N"},
            "sales": {"table": "sales", "filter": "region = {region}"},
        },
        "outputs": {"result": {"table": "north_total"}},
    }

    type: Literal["macro_run"] = "macro_run"
