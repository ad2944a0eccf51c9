"""The `formbeat` command, which is also `manage.py`."""

import os
import sys


def main() -> None:
    if sys.argv[1:2] == ["compile"]:  # needs no database, and is quicker without Django
        from dashboard import compile_command

        sys.exit(compile_command.main(sys.argv[2:]))

    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
    execute_from_command_line()
