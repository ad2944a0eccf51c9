from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from dashboard import processes
from scheduling.engines.builtin.programs import missing_programs
from scheduling.models import Queue


class Command(BaseCommand):
    help = "Run a Celery worker, for a deployment on many machines."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--duckdb", action="store_true", help="also do all DuckDB work; for one worker only"
        )
        processes.add_pulse_argument(parser)

    def handle(self, *, duckdb: bool, pulse_file: Path | None, **options: Any) -> None:
        processes.require_redis()
        if missing := missing_programs():
            raise CommandError("\n".join(missing))
        queues = Queue.values if duckdb else [Queue.DEFAULT.value]
        processes.run_until_stopped(processes.worker(queues, pulse_file))
