from typing import Any

from django.core.management import BaseCommand

from dashboard import processes


class Command(BaseCommand):
    help = "Run Celery beat, for a deployment on many machines. Running two is safe."

    def handle(self, **options: Any) -> None:
        processes.require_redis()
        processes.run_until_stopped(processes.beat())
