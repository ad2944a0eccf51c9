"""What commands print and ask. Results go to standard output, and everything else to standard error."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import zip_longest
from typing import Any

import click
from rich.cells import cell_len, set_cell_size

from scheduling.core.loading import first_use

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Go on without asking.")


class Failed(click.ClickException):
    """The run or check failed."""

    exit_code = 1

    def format_message(self) -> str:
        return printable(self.message)


class Refused(Failed):
    """Nothing was done."""

    exit_code = 2


def printable(text: str) -> str:
    """Data and errors can hold escape codes, which must not reach a terminal as commands."""
    return CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def say(text: str) -> None:
    click.echo(printable(text))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In a pipe or a log nothing is wrapped, so that each row stays one line to search."""
    cells = [[printable(cell) for cell in row] for row in (headings, *rows)]
    lines = _in_columns(cells)
    if sys.stdout.isatty() and max(map(cell_len, lines)) > shutil.get_terminal_size().columns:
        _print_wrapped(cells)
    else:
        click.echo("\n".join(lines))


def _in_columns(rows: list[list[str]]) -> list[str]:
    """Not by rich, which takes seconds over a query's rows."""
    lines = [
        line
        for row in rows
        for line in zip_longest(*(cell.expandtabs().split("\n") for cell in row), fillvalue="")
    ]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    return ["  ".join(map(set_cell_size, line, widths)).rstrip(" ") for line in lines]


def _print_wrapped(cells: list[list[str]]) -> None:
    with first_use:
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

    headings, *rows = cells
    table = Table(*(Column(Text(heading), overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def local_time(moment: str | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M %Z}" if moment else "—"


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, *, yes: bool) -> None:
    """Go on only if the person says so. Without a terminal, never wait for an answer."""
    if yes:
        return
    if not can_ask():
        raise Refused(f"{question} Pass --yes to say so.")
    if not agrees(question):
        raise Refused("Nothing was done.")


def agrees(question: str) -> bool:
    try:
        return click.confirm(printable(question), err=True)
    except click.Abort:
        return False


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yields a function that reports: on one changing line for a terminal, and on a new line for a log."""
    if sys.stderr.isatty():
        with first_use:
            from rich.console import Console
            from rich.text import Text

        with Console(stderr=True).status("") as spinner:
            yield lambda text: spinner.update(Text(printable(text)))
        return
    last = ""

    def report(text: str) -> None:
        nonlocal last
        if text != last:
            note(text)
        last = text

    yield report
