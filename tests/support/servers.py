"""Real servers on loopback, each started and stopped by the test that needs it."""

import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import requests

from tests.support.git import shared_cache
from tests.support.shortcuts import copy_migrated_database


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, *, seconds=90):
    """Wait until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {check.__code__}"
        time.sleep(0.1)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def program(name):
    debian_postgres = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    path = shutil.which(name, path=os.pathsep.join([*debian_postgres, os.environ["PATH"]]))
    return path or pytest.skip(f"{name} is not installed")


def postgres_url(port):
    return f"postgresql://formbeat@127.0.0.1:{port}/postgres"


@contextmanager
def postgres(port, *options, password="", backup=None):
    """A new cluster, empty or from a base backup. Yields a function that crashes and restarts it."""
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="formbeat-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = [program(name), "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        def control(*arguments):
            flags = " ".join([f"-h 127.0.0.1 -p {port} -k {folder}", *options])
            run("pg_ctl", *arguments, "--mode=immediate", "--log=log", f"--options={flags}")

        if backup:
            data = shutil.copytree(backup, Path(folder, "data"))
            if user:
                subprocess.run(["chown", "-R", user, data], check=True)
        else:
            Path(folder, "password").write_text(password)
            sign_in = ["--auth=scram-sha-256", "--pwfile=password"] if password else ["--auth=trust"]
            run("initdb", "--username=formbeat", *sign_in, "--encoding=UTF8", "--no-locale", "--no-sync")
        control("start")
        try:
            yield lambda: control("restart")
        finally:
            control("stop")


class Formbeat:
    """The `formbeat` command, on a data folder of its own."""

    def __init__(self, home, **variables):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "cache").symlink_to(shared_cache())
        own = ("FORMBEAT_", "DJANGO_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.environment = inherited | {"FORMBEAT_HOME": str(home), **variables}
        self.command = [str(Path(sys.executable).with_name("formbeat"))]
        self.log_path = self.home / "log"
        self.process = None
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_path.read_text()

    def run(self, *arguments):
        done = subprocess.run(
            [*self.command, *arguments], env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def shell(self, code):
        """Run Python with the models imported, beside the running server."""
        return self.run("shell", "--verbosity=0", "--command", code)

    def refusal(self, *arguments):
        """What a command that must fail says."""
        done = subprocess.run(
            [*self.command, *arguments], env=self.environment, capture_output=True, text=True, timeout=90
        )
        assert done.returncode == 1, done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr

    def database(self):
        if url := self.environment.get("FORMBEAT_DATABASE_URL"):
            return closing(psycopg.connect(url, autocommit=True))
        return closing(sqlite3.connect(self.home / "formbeat.sqlite3", timeout=60, isolation_level=None))

    def query(self, sql):
        """Much quicker than `shell`, and so fit for polling."""
        with self.database() as database:
            return database.execute(sql).fetchall()

    def spawn(self, *arguments):
        with self.log_path.open("a") as log:
            return subprocess.Popen(
                [*self.command, *arguments], env=self.environment, stdout=log, stderr=log, cwd=self.home
            )

    def serve(self, *arguments, from_nothing=False):
        database = self.home / "formbeat.sqlite3"
        if not (from_nothing or database.exists() or "FORMBEAT_DATABASE_URL" in self.environment):
            copy_migrated_database(database)
        self.process = self.spawn("serve", "--port", str(self.port), *arguments)
        eventually(lambda: self.process.poll() is not None or self.is_healthy())
        assert self.process.poll() is None, self.log
        return self

    def is_healthy(self):
        with suppress(requests.RequestException):
            return requests.get(f"{self.url}/healthz", timeout=10).ok
        return False

    def printed(self, pattern):
        return re.findall(pattern, self.log)[-1]

    def stop(self, how=signal.SIGINT):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
        return self.process and self.process.wait(timeout=30)
