from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from macroportal.messages import Message
from macroportal.web.errors import translated
from runs.models import Call, Run, StepRun


@extend_schema_field(str)
class MessageField(serializers.Field[Any, Any, str, Any]):
    """Text, which is empty when there is none."""

    def get_attribute(self, instance: Any) -> Any:
        return super().get_attribute(instance) or {}

    def to_representation(self, value: dict[str, Any]) -> str:
        return translated(Message.from_json(value)) if value else ""


@extend_schema_field(dict)
class ValuesField(serializers.Field[Any, Any, dict[str, Any], Any]):
    """Values by name: decimals as strings, dates in ISO form."""

    def to_representation(self, value: Any) -> dict[str, Any]:
        return dict(value)


class StepDetailSerializer(serializers.Serializer[Any]):
    """Reads a step's detail, as `runs.engine.records` writes it."""

    sql = serializers.CharField(default="")
    notes = serializers.ListField(child=MessageField(), default=list)
    warnings = serializers.ListField(child=MessageField(), default=list)
    sample = serializers.DictField(
        default=None, allow_null=True, help_text="`columns` and `rows` that a check found."
    )


class StepSerializer(serializers.ModelSerializer[StepRun]):
    error = MessageField()
    sql = serializers.CharField(source="detail.sql", default="")
    notes = serializers.ListField(source="detail.notes", child=MessageField(), default=list)
    warnings = serializers.ListField(source="detail.warnings", child=MessageField(), default=list)
    sample = serializers.DictField(
        source="detail.sample",
        default=None,
        allow_null=True,
        help_text="`columns` and `rows` that a check found.",
    )
    tables = serializers.ListField(
        source="detail.tables", child=serializers.CharField(), default=list
    )
    calls_total = serializers.IntegerField(
        source="detail.calls_total", default=None, allow_null=True
    )

    class Meta:
        model = StepRun
        fields = [
            *("name", "path", "type", "state", "error", "rows", "started_at", "ended_at"),
            *("sql", "notes", "warnings", "sample", "tables", "calls_total"),
        ]


class RunEntrySerializer(serializers.ModelSerializer[Run]):
    project = serializers.CharField(source="project.slug")
    user = serializers.CharField(source="user.username", default=None, allow_null=True)
    error = MessageField()
    variables = ValuesField()

    class Meta:
        model = Run
        fields = [
            *("id", "project", "name", "revision", "kind", "state", "error", "user", "variables"),
            *("retry_of", "created_at", "started_at", "ended_at"),
        ]


class RunSerializer(RunEntrySerializer):
    steps = serializers.SerializerMethodField()

    class Meta(RunEntrySerializer.Meta):
        fields = [*RunEntrySerializer.Meta.fields, "steps"]

    @extend_schema_field(StepSerializer(many=True))
    def get_steps(self, run: Run) -> Any:
        return StepSerializer(run.steps.filter(depth=0), many=True).data


class CallStepSerializer(StepDetailSerializer):
    name = serializers.CharField()
    state = serializers.CharField()
    error = MessageField()
    rows = serializers.IntegerField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)


class CallSerializer(serializers.ModelSerializer[Call]):
    run_id = serializers.CharField(source="id.hex")
    parent = serializers.CharField(source="parent.hex", default=None, allow_null=True)
    error = MessageField()
    driver = ValuesField()
    inputs = ValuesField()
    outputs = ValuesField()

    class Meta:
        model = Call
        fields = [
            *("run_id", "step", "state", "inputs", "error", "macro", "revision", "parent"),
            *("driver", "outputs", "rows", "started_at", "ended_at"),
        ]


class CallDetailSerializer(CallSerializer):
    steps = CallStepSerializer(source="detail.steps", many=True, default=list)
    samples = serializers.ListField(
        source="detail.samples",
        child=serializers.DictField(),
        default=list,
        help_text="In a test run: `name`, `row_count`, `columns` and first `rows` of each table.",
    )

    class Meta(CallSerializer.Meta):
        fields = [*CallSerializer.Meta.fields, "steps", "samples"]
