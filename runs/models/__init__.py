from runs.models.records import Call, StepRun
from runs.models.run import Run, State

__all__ = ["Call", "Run", "State", "StepRun"]
