from django.core.management import BaseCommand

from dashboard import compile_command


class Command(BaseCommand):
    """So that `formbeat help` lists it. `dashboard.cli` goes straight to the same function."""

    def print_help(self, prog_name: str, subcommand: str) -> None:
        compile_command.main(["--help"])
