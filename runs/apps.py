from django.apps import AppConfig
from django.db.models.signals import post_save


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        from runs.services import macro_tests, schedule_checks
        from workflows.services.consequences import SCHEDULE_CHECKS
        from workflows.services.test_results import TESTERS

        SCHEDULE_CHECKS.append(schedule_checks.faults)
        TESTERS.append(macro_tests.run_now)
        post_save.connect(macro_tests.after_save, "workflows.Revision")
