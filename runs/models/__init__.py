from runs.models.records import NOTEWORTHY, Call, StepRun
from runs.models.run import Run, State
from runs.models.schedule import Firing, Notice, Schedule

__all__ = ["NOTEWORTHY", "Call", "Firing", "Notice", "Run", "Schedule", "State", "StepRun"]
