"""Installing peers in the cache folder, and running their programs."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
import requests

from benchmarks.harness import CACHE, Unavailable
from benchmarks.measuring import over_trees

LONGEST_COMMAND = 600  # seconds


def python_environment(name: str, *requirements: str) -> Path:
    """Returns the folder of its programs."""
    folder = CACHE / name
    python = folder / "bin/python"
    if shutil.which("uv"):
        steps = [["uv", "venv", "--python", sys.executable, folder], ["uv", "pip", "install", "-p", python]]
    else:
        steps = [[sys.executable, "-m", "venv", folder], [python, "-m", "pip", "install"]]
    _install(folder, requirements, steps[0], [*steps[1], *requirements])
    return python.parent


def node_environment(name: str, *packages: str) -> Path:
    """Returns its node_modules."""
    folder = CACHE / name
    install = ["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
    _install(folder, packages, [*install, *packages])
    return folder / "node_modules"


def _install(folder: Path, wanted: tuple[str, ...], *commands: list) -> None:
    receipt = folder / "installed.txt"
    if receipt.exists() and receipt.read_text() == " ".join(wanted):
        return
    shutil.rmtree(folder, ignore_errors=True)
    for command in commands:
        try:
            subprocess.run(command, check=True, capture_output=True, text=True, timeout=LONGEST_COMMAND)
        except subprocess.CalledProcessError as error:
            raise Unavailable(error.stderr.strip()[-500:]) from error
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable(error) from error
    receipt.write_text(" ".join(wanted))


class Peer:
    """Its programs run in a home of their own, and see none of the user's settings."""

    def __init__(self, programs: Path, home: Path, **variables: str) -> None:
        self.home, self.log = home, home / "log"
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        self.environment = {"PATH": path, "HOME": str(home), "DO_NOT_TRACK": "1", **variables}
        self.pids: list[int] = []

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command,
            env=self.environment,
            cwd=self.home,
            capture_output=True,
            text=True,
            timeout=LONGEST_COMMAND,
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed: {(done.stdout + done.stderr)[-2000:]}")
        return done.stdout

    @contextmanager
    def serving(self, *commands: str) -> Iterator[None]:
        with ExitStack() as started, self.log.open("a") as log:
            for command in commands:
                process = subprocess.Popen(
                    command.split(),
                    env=self.environment,
                    cwd=self.home,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
                self.pids.append(process.pid)
                started.callback(self._stop, process)
            try:
                yield
            except Exception as error:
                error.add_note(f"The end of the peer's log:\n{self.log.read_text()[-3000:]}")
                raise

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        """Its data is thrown away, so nothing needs to wind down."""
        tree = over_trees([process.pid], lambda member: member)
        os.killpg(process.pid, signal.SIGKILL)
        for member in tree:  # some leave the group
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait(timeout=30)
        self.pids.remove(process.pid)

    def require_loopback(self) -> None:
        for connections in over_trees(self.pids, psutil.Process.net_connections):
            for each in connections:
                if each.status == psutil.CONN_LISTEN and not ip_address(each.laddr.ip).is_loopback:
                    raise RuntimeError(f"A peer listens on {each.laddr}, beyond loopback.")


def answers(ask: Callable[[], object]) -> bool:
    """Whether a server that is still starting gives something true."""
    with suppress(requests.RequestException):
        return bool(ask())
    return False
