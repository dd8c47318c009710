from runs.admin import runs, schedules

__all__ = ["runs", "schedules"]
