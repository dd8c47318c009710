import argparse
import os
import tempfile

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.faults.storm import Storm  # noqa: E402
from tests.server import Server  # noqa: E402

parser = argparse.ArgumentParser(prog="python -m tests.faults")
parser.add_argument("--rounds", type=int, default=50)
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as home, Server(home) as server:
    storm = Storm(server, arguments.seed)
    for number in range(1, arguments.rounds + 1):
        try:
            storm.round(number)
        except AssertionError:
            print(server.log)
            raise
        print(f"Round {number}: every row once, nothing left. {dict(storm.tally)}", flush=True)
