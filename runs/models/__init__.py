from runs.models.records import Call, StepRun
from runs.models.run import Run, State
from runs.models.schedule import Firing, Schedule

__all__ = ["Call", "Firing", "Run", "Schedule", "State", "StepRun"]
