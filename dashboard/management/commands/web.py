from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from dashboard import processes
from dashboard.sign_in import first_owner_advice
from scheduling.models import Installation


class Command(BaseCommand):
    help = "Serve the pages and the API only, for a deployment on many machines."

    def add_arguments(self, parser: ArgumentParser) -> None:
        processes.add_address_arguments(parser)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        Installation.require_set_up()
        web, url = processes.open_web(host, port)
        self.stdout.write(f"Formbeat is at {url}\n{first_owner_advice()}")
        self.stdout.flush()
        processes.run_until_stopped(web)
