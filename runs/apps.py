from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        from runs.services.stranded_schedules import stranded
        from workflows.services.consequences import STARTERS

        STARTERS.append(stranded)
