from typing import Literal

from macroportal.messages import translatable
from macroportal.warehouse.dimensions import loading
from workflows.definition.context import StepContext
from workflows.definition.fields import DimensionName, field
from workflows.definition.step import Effect, Group, Step


class ClearDimension(Step):
    label = translatable("Clear dimension")
    help = translatable("Removes all the members of a dimension.")
    group = Group.DIMENSIONS
    effect = Effect.DIMENSIONS
    example = {"dimension": "Geography"}

    type: Literal["clear_dimension"] = "clear_dimension"
    dimension: DimensionName = field("Dimension")
    remove: bool = field("Remove it", "Remove the dimension itself as well.", default=False)

    def run(self, context: StepContext) -> int:
        name = context.fill(self.dimension)
        return loading.clear(context.space.session, name, remove=self.remove)
