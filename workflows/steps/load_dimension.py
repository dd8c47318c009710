from typing import Literal

from macroportal.messages import Invalid, Message, Problem, translatable
from macroportal.warehouse.dimensions import hierarchies, loading
from macroportal.warehouse.tables.member_names import read_names
from workflows.definition.context import StepContext
from workflows.definition.fields import ColumnName, DimensionName, SourceTable, field
from workflows.definition.step import Effect, Group, Step


class LoadDimension(Step):
    label = translatable("Load dimension")
    help = translatable(
        "Makes or replaces a dimension, from a member and a parent column or from level columns."
    )
    group = Group.DIMENSIONS
    effect = Effect.DIMENSIONS
    example = {"dimension": "Geography", "source": "regions", "levels": ["region"]}

    type: Literal["load_dimension"] = "load_dimension"
    dimension: DimensionName = field("Dimension", "It is made, or replaced.")
    source: SourceTable = field("Source table")
    member: ColumnName | None = field("Member column", default=None, of="source")
    parent: ColumnName | None = field(
        "Parent column", "It is blank for a root.", default=None, of="source"
    )
    levels: list[ColumnName] = field(
        "Level columns",
        "From the top down, in place of a member and a parent.",
        default=[],
        max_length=hierarchies.MAX_LEVELS,
        of="source",
    )

    def check(self) -> None:
        if not bool(self.member) == bool(self.parent) != bool(self.levels):
            raise Problem("Give either a member and a parent column, or level columns.")
        if not self.dimension.variables:
            try:
                loading.checked_dimension(self.dimension)
            except Problem as problem:
                raise Invalid([(("dimension",), problem.message)]) from None

    def run(self, context: StepContext) -> int:
        space, name = context.space, context.fill(self.dimension)
        table = context.source(self.source)
        columns = [self.member, self.parent] if self.member and self.parent else self.levels
        links = hierarchies.links_of_levels if self.levels else hierarchies.links_of_pairs
        parents = hierarchies.parents_of(links(read_names(space, table, columns)))
        members = hierarchies.tree(parents)
        if loading.replace_members(space.session, name, members) and not members:
            raise Problem(
                "The table “%(table)s” holds no members, so the dimension “%(name)s” was left as "
                "it was. Check the file that it came from. To empty a dimension, use a Clear "
                "dimension step.",
                table=context.name(self.source),
                name=name,
            )
        if unlisted := hierarchies.unlisted_parents(parents):
            context.report.warnings.append(
                Message(
                    "These parents have no row of their own, and became roots: %(names)s.",
                    names=", ".join(unlisted)[:500],
                )
            )
        return len(members)
