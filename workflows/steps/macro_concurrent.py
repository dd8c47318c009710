from typing import Literal

from macroportal.messages import translatable
from workflows.definition.calling import FanOut
from workflows.definition.step import Group


class MacroConcurrent(FanOut):
    label = translatable("Macro: Concurrent Run")
    help = translatable("Calls a macro once for each row of a driver table, several at a time.")
    group = Group.MACROS
    example = {
        "macro": "regional_total",
        "driver": {"table": "regions"},
        "inputs": {
            "region": {"value": "{region}"},
            "sales": {"table": "sales", "filter": "region = {region}"},
        },
        "outputs": {"result": {"table": "results"}},
    }

    type: Literal["macro_concurrent"] = "macro_concurrent"
