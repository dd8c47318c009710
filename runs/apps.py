from django.apps import AppConfig
from django.db.models.signals import post_save


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        from runs.services import macro_tests
        from runs.services.stranded_schedules import stranded
        from workflows.services.consequences import STARTERS
        from workflows.services.test_results import TESTERS

        STARTERS.append(stranded)
        TESTERS.append(macro_tests.run_now)
        post_save.connect(macro_tests.after_save, "workflows.Revision")
