from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from dashboard import processes


class Command(BaseCommand):
    help = "Run Celery beat, for a deployment on many machines. Running two is safe."

    def add_arguments(self, parser: ArgumentParser) -> None:
        processes.add_pulse_argument(parser)

    def handle(self, *, pulse_file: Path | None, **options: Any) -> None:
        processes.require_redis()
        processes.run_until_stopped(processes.beat(pulse_file))
