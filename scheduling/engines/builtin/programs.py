"""Running other programs, within limits."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from scheduling.errors import Failure

ADVICE = {
    "git": "git is not installed. Install it with your package manager, or from https://git-scm.com.",
    "npm": "npm is not installed. Install Node.js, which includes it, with your package manager or "
    "from https://nodejs.org.",
    "ssh-agent": "OpenSSH is not installed. Install its client to reach repositories over SSH.",
}
WATCH_SECONDS = 0.1

Process = subprocess.Popen[bytes]


class TooLarge(Failure):
    """The project is past a limit on size, which is reported as an error in its code."""


def missing_programs() -> list[str]:
    """What to install before projects can be compiled."""
    return [ADVICE[program] for program in ("git", "npm") if not shutil.which(program)]


@contextmanager
def started(
    command: Sequence[str | Path], *, env: Mapping[str, str], cwd: Path | None = None
) -> Iterator[Process]:
    """Start a program with no terminal to prompt on. It and its children end with the block."""
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except OSError as error:
        advice = ADVICE.get(str(command[0])) if isinstance(error, FileNotFoundError) else None
        raise Failure(advice or f"Could not start {command[0]}: {error.strerror}.") from error
    with process:
        try:
            yield process
        finally:
            if process.returncode is None:
                _kill(process)


def finish(
    process: Process,
    stdin: bytes = b"",
    *,
    seconds: float,
    doing: str,
    watch: Callable[[], None] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Feed a program and collect its output. `watch` is called meanwhile, and raises to give up."""
    deadline = time.monotonic() + seconds
    # `communicate` can't resume writing after a timeout, so it gets a thread and no timeout.
    output: list[bytes] = []
    talk = threading.Thread(target=lambda: output.extend(process.communicate(stdin)), daemon=True)
    talk.start()
    try:
        talk.join(WATCH_SECONDS)
        while talk.is_alive():
            if time.monotonic() > deadline:
                raise Failure(f"{doing} took longer than the limit of {seconds:g} seconds.")
            if watch:
                watch()
            talk.join(WATCH_SECONDS)
    finally:
        if talk.is_alive():
            _kill(process)
            talk.join()
    return subprocess.CompletedProcess(process.args, process.returncode, *output)


def _kill(process: Process) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def size_limit(folder: Path, megabytes: int, what: str) -> Callable[[], None]:
    """A `watch` for a program that downloads into a folder."""

    def watch() -> None:
        size = 0
        for parent, _, names in os.walk(folder):
            for name in names:
                with suppress(FileNotFoundError):
                    size += os.lstat(f"{parent}/{name}").st_size
        if size > megabytes * 2**20:
            raise TooLarge(f"{what} larger than the limit of {megabytes:,} MB.")

    return watch
