from typing import Literal

from macroportal.messages import translatable
from workflows.definition.calling import SubWorkflow
from workflows.definition.step import Group


class RunWorkflow(SubWorkflow):
    label = translatable("Run Workflow")
    help = translatable(
        "Runs another workflow on the project's tables; with a condition, only when that holds."
    )
    group = Group.SUB_WORKFLOWS
    example = {"workflow": "report", "condition": "exists (select from sales)"}

    type: Literal["run_workflow"] = "run_workflow"
