from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command

from dashboard import processes
from dashboard.home import stored_secret
from dashboard.sign_in import first_owner_advice
from scheduling.demo import DEMO_USER, demo_install
from scheduling.engines.builtin.programs import missing_programs
from scheduling.models import Queue


class Command(BaseCommand):
    help = "Migrate, then serve the pages and run the schedules, all in this process."
    requires_system_checks = []  # `formbeat check` has them, and they double the time to start

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="add a sample project, and a user to see it")
        processes.add_address_arguments(parser)

    def handle(self, *, demo: bool, host: str, port: int, **options: Any) -> None:
        if missing := missing_programs():
            raise CommandError("\n".join(missing))
        web, url = processes.open_web(host, port)
        worker = processes.worker(Queue.values)  # before migrating, as it refuses data that is in use
        call_command("migrate", verbosity=0)
        advice = self.install_demo() if demo else first_owner_advice()
        self.stdout.write(
            f"Formbeat is at {url}\n{advice}Data is in {settings.DATA_FOLDER}. Ctrl-C stops it."
        )
        self.stdout.flush()
        processes.run_until_stopped(web, worker, processes.beat())

    def install_demo(self) -> str:
        password = stored_secret("demo-password", size=12)
        demo_install(folder=settings.DATA_FOLDER / "demo", password=password)
        return f"Sign in as {DEMO_USER}, with the password {password}\n"
