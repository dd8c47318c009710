from typing import Literal

from macroportal.messages import translatable
from workflows.definition.calling import Loop
from workflows.definition.step import Group


class WorkflowLoop(Loop):
    label = translatable("Workflow Loop")
    help = translatable(
        "Runs another workflow again and again: once for each row of a table, with the row's "
        "columns as variables, or until its work is done."
    )
    group = Group.SUB_WORKFLOWS
    example = {"workflow": "report", "driver": {"table": "regions", "sort": [{"column": "region"}]}}

    type: Literal["workflow_loop"] = "workflow_loop"
