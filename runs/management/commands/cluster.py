from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from runs.cluster import Cluster
from runs.management.supervision import add_workers_argument


class Command(BaseCommand):
    help = "Run the django-q2 cluster. `serve` and `worker` start this for you."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_workers_argument(parser, least=0)

    def handle(self, *args: Any, workers: int, **options: Any) -> None:
        Cluster(workers).run()
