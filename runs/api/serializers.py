from typing import Any

from drf_spectacular.utils import extend_schema_field
from pydantic import TypeAdapter
from rest_framework import serializers

from macroportal.messages import Message
from macroportal.projects.api.variables import SCALAR
from macroportal.web.endpoints import MomentField
from macroportal.web.errors import translated
from runs.engine.planning.forecast import Forecast
from runs.engine.planning.outline import PlannedStep
from runs.models import Call, Run, State, StepRun
from runs.services.control import warnings_of
from workflows.definition.fields import Given


@extend_schema_field({"type": "string", "description": "Empty when there is none."})
class MessageField(serializers.Field[Any, Any, str, Any]):
    def get_attribute(self, instance: Any) -> Any:
        return super().get_attribute(instance) or {}

    def to_representation(self, value: dict[str, Any]) -> str:
        return translated(Message.from_json(value)) if value else ""


@extend_schema_field({"type": "object", "additionalProperties": SCALAR})
class ValuesField(serializers.Field[Any, Any, dict[str, Any], Any]):
    """Values by name: decimals as strings, dates in ISO form."""

    def to_representation(self, value: Any) -> dict[str, Any]:
        return dict(value)


@extend_schema_field(TypeAdapter(dict[str, Given]).json_schema())
class VariablesField(ValuesField):
    """In the form that starts a run."""


class SampleSerializer(serializers.Serializer[Any]):
    columns = serializers.ListField(child=serializers.CharField())
    rows = serializers.ListField(child=serializers.ListField())


class TableSampleSerializer(SampleSerializer):
    name = serializers.CharField()
    row_count = serializers.IntegerField()


class StepSerializer(serializers.Serializer[Any]):
    """What is known of any step, from the keys that `runs.engine.run.records` writes."""

    name = serializers.CharField()
    type = serializers.CharField()
    state = serializers.ChoiceField(State.values)
    error = MessageField()
    rows = serializers.IntegerField(allow_null=True)
    sql = serializers.CharField(default="")
    notes = serializers.ListField(child=MessageField(), default=list)
    warnings = serializers.ListField(child=MessageField(), default=list)
    sample = SampleSerializer(default=None, allow_null=True, help_text="What a check found.")


class CallStepSerializer(StepSerializer):
    """A step of a macro, in one call."""

    seconds = serializers.FloatField(allow_null=True)


class RunStepSerializer(StepSerializer):
    """A step of a workflow, in one run."""

    path = serializers.CharField(help_text="Its name, after those of the steps that run it.")
    started_at = MomentField(allow_null=True)
    ended_at = MomentField(allow_null=True)
    tables = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="Those that it wrote."
    )
    reused = serializers.BooleanField(
        default=False, help_text="Whether it was passed over, as up to date."
    )
    calls_total = serializers.IntegerField(
        default=None, allow_null=True, help_text="The number of its driver rows."
    )
    last_turn = serializers.IntegerField(
        default=None, allow_null=True, help_text="The last turn that a loop has begun, from 1."
    )
    waiting_for = MessageField(help_text="Which table it waits for, and who is using it.")

    def to_representation(self, instance: StepRun) -> dict[str, Any]:
        waiting_for = instance.detail.get("waiting_for") if instance.is_active else None
        found = vars(instance) | instance.detail | {"waiting_for": waiting_for}
        return super().to_representation(found)


class RunEntrySerializer(serializers.ModelSerializer[Run]):
    project = serializers.CharField(source="project.slug")
    user = serializers.CharField(source="user.username", default=None, allow_null=True)
    error = MessageField()
    variables = VariablesField()

    class Meta:
        model = Run
        fields = [
            *("id", "project", "name", "revision", "kind", "state", "error", "user", "variables"),
            *("retry_of", "changed_only", "keep_finished", "created_at", "started_at", "ended_at"),
        ]


class RunSerializer(RunEntrySerializer):
    steps = serializers.SerializerMethodField()
    warnings = serializers.SerializerMethodField()
    stopped_by = serializers.CharField(source="stopped_by.username", default=None, allow_null=True)

    class Meta(RunEntrySerializer.Meta):
        fields = [*RunEntrySerializer.Meta.fields, "stopped_by", "warnings", "steps"]

    def to_representation(self, run: Run) -> dict[str, Any]:
        self._steps = list(run.steps.filter(depth=0))
        return super().to_representation(run)

    def get_warnings(self, run: Run) -> list[str]:
        return [translated(warning) for warning in warnings_of(run, self._steps)]

    @extend_schema_field(RunStepSerializer(many=True))
    def get_steps(self, run: Run) -> Any:
        return RunStepSerializer(self._steps, many=True).data


class PlannedStepSerializer(serializers.Serializer[Any]):
    """Counted over its calls, or else over the turns of the loops that it is in."""

    path = serializers.CharField(help_text="Its name, after those of the steps that run it.")
    counts_calls = serializers.BooleanField()
    kept = serializers.IntegerField()
    new = serializers.IntegerField(help_text="Not finished by an earlier try.")
    again = serializers.IntegerField(help_text="Finished, and out of date.")
    perhaps = serializers.IntegerField(
        help_text="Done again unless what they use turns out the same."
    )
    reasons = serializers.SerializerMethodField()

    def get_reasons(self, step: PlannedStep) -> list[str]:
        return list(map(translated, step.reasons))


class RetryPlanSerializer(serializers.Serializer[Any]):
    steps = PlannedStepSerializer(many=True)
    refusal = serializers.SerializerMethodField(help_text="Why it would be refused, or empty.")
    can_keep_finished = serializers.SerializerMethodField(
        help_text="Whether `keep_finished` gets past that refusal."
    )

    def get_refusal(self, plan: Forecast) -> str:
        return translated(plan.refusal) if plan.refusal else ""

    def get_can_keep_finished(self, plan: Forecast) -> bool:
        return bool(plan.obstacles and not plan.superseded)


class CallSerializer(serializers.ModelSerializer[Call]):
    run_id = serializers.CharField(source="id.hex")
    parent = serializers.CharField(source="parent.hex", default=None, allow_null=True)  # type: ignore[assignment]
    error = MessageField()
    driver = ValuesField()
    inputs = ValuesField()
    outputs = ValuesField()
    started_at = MomentField(allow_null=True)
    ended_at = MomentField(allow_null=True)

    class Meta:
        model = Call
        fields = [
            *("run_id", "step", "state", "inputs", "error", "macro", "revision", "parent"),
            *("driver", "outputs", "rows", "started_at", "ended_at"),
        ]


class SourceSerializer(serializers.Serializer[Any]):
    port = serializers.CharField()
    table = serializers.CharField()
    filter = serializers.CharField(help_text="As the step has it. Empty when there is none.")
    variables = ValuesField(help_text="The values in the filter.")


class CallDetailSerializer(CallSerializer):
    sources = SourceSerializer(source="detail.sources", many=True, default=list)
    steps = CallStepSerializer(source="detail.steps", many=True, default=list)
    samples = TableSampleSerializer(
        source="detail.samples",
        many=True,
        default=list,
        help_text="In a test run, the first rows of each table that the call made.",
    )

    class Meta(CallSerializer.Meta):
        fields = [*CallSerializer.Meta.fields, "sources", "steps", "samples"]
