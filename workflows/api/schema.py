"""pydantic's models in the OpenAPI schema: a workflow document, its steps, and requests."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from drf_spectacular.drainage import warn
from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.plumbing import ResolvedComponent
from pydantic import BaseModel, Discriminator
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

import workflows.steps  # noqa: F401
from workflows.definition.document import MAX_STEPS, Document
from workflows.definition.fields import Name, field
from workflows.definition.step import Step

if TYPE_CHECKING:
    AnyStep = Step
else:
    AnyStep = Annotated[reduce(or_, Step.types.values()), Discriminator("type")]


class Workflow(Document):
    """The same document as an export holds in YAML."""

    steps: list[AnyStep] = field("Steps", default=[], max_length=MAX_STEPS)


class WorkflowRequest(Workflow):
    """A workflow that is not a macro keeps its stored `ports` and `tests` if they are left out."""

    name: Name = field("Name", "If given, the one in the address.", default_factory=str)


class _Generator(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described, model = super().model_schema(schema), schema["cls"]
        if issubclass(model, Step):
            kind = described["properties"]["type"].pop("default")
            described["required"].insert(1, "type")
            described["title"], described["description"] = model.label, model.help
            described["examples"] = [{"name": "example", "type": kind, **model.example}]
        return described


class ModelSchema(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    """Describes what a model accepts, which holds all that it gives back."""

    target_class = BaseModel
    match_subclasses = True
    priority = 1

    @property
    def model(self) -> type[BaseModel]:
        return Workflow if self.target is Document else self.target

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        # The generator adds the suffix again for a request.
        name = self.model.__name__
        return name.removesuffix("Request") if direction == "request" else name

    def get_identity(self, auto_schema: Any, direction: Any) -> Any:
        return self.model

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        described = self.model.model_json_schema(
            ref_template="#/components/schemas/{model}", schema_generator=_Generator
        )
        registry = auto_schema.registry
        for name, inner in described.pop("$defs", {}).items():
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, inner, name)  # type: ignore[no-untyped-call]
            registry.register_on_missing(component)
            if registry[component].schema != inner:
                warn(f"Two different schemas are called {name}. Rename one of the classes.")
        return described
