"""docker-compose.yml without Docker: its own commands, variables and health checks, as local processes."""

import os
import re
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psycopg
import yaml

from tests.support.servers import Formbeat, eventually, free_port, postgres, program

ROOT = Path(__file__).parents[2]


def example_variables():
    return dict(re.findall(r"^(\w+)=(.*)$", (ROOT / ".env.example").read_text(), re.M))


@dataclass
class Container:
    """One running copy of a service."""

    process: subprocess.Popen
    health_check: list
    environment: dict

    def is_healthy(self):
        return subprocess.run(self.health_check, env=self.environment, capture_output=True).returncode == 0

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(timeout=30)


class Compose(ExitStack):
    """Only addresses differ from the file: every host is loopback, with a free port and a /tmp of its own."""

    def __init__(self, folder, **variables):
        super().__init__()
        self.folder = Path(folder)
        self.ports = {port: free_port() for port in ("5432", "6379", "8000")}
        passwords = {name: secrets.token_hex(24) for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD")}
        dotenv = example_variables() | passwords | variables
        text = re.sub(r"@postgres:|@redis:", "@127.0.0.1:", (ROOT / "docker-compose.yml").read_text())
        text = re.sub(r"\b(5432|6379|8000)\b", lambda port: str(self.ports[port[0]]), text)
        text = re.sub(
            r"\$\{(\w+):\?.*?\}", lambda name: dotenv[name[1]], text.replace("0.0.0.0", "127.0.0.1")
        )
        self.services = yaml.safe_load(text)["services"]
        self.formbeat = Formbeat(self.folder / "data", **dotenv | self.services["migrate"]["environment"])
        self.formbeat.url = f"http://127.0.0.1:{self.ports['8000']}"

    def start_postgres(self):
        """With the database that the image would create."""
        service = self.services["postgres"]
        user, password = (service["environment"][f"POSTGRES_{name}"] for name in ("USER", "PASSWORD"))
        port = self.ports["5432"]
        self.restart_postgres = self.enter_context(postgres(port, *service["command"][1:], password=password))
        address = {"host": "127.0.0.1", "port": port, "dbname": "postgres"}
        with psycopg.connect(user=user, password=password, autocommit=True, **address) as database:
            database.execute(f"CREATE DATABASE {user}")
        subprocess.run(service["healthcheck"]["test"][1:], check=True, capture_output=True)

    def start_redis(self):
        program("redis-server")
        redis = self.start("redis", "--bind", "127.0.0.1", "--port", str(self.ports["6379"]))
        eventually(redis.is_healthy)
        return redis

    def migrate(self):
        assert self.start("migrate").process.wait(timeout=120) == 0, self.formbeat.log

    def start(self, name, *arguments):
        service = self.services[name]
        tmp = self.folder / f"{name}-{secrets.token_hex(4)}"
        tmp.mkdir()

        def local(command):
            return [word.replace("/tmp/", f"{tmp}/") for word in command]

        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = self.formbeat.environment | service["environment"] | {"PATH": path}
        with self.formbeat.log_path.open("a") as log:
            command = [*local(service["command"]), *arguments]
            process = subprocess.Popen(command, env=environment, cwd=tmp, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        form, *check = local(service.get("healthcheck", {}).get("test", ["NONE"]))
        return Container(process, ["sh", "-c", *check] if form == "CMD-SHELL" else check, environment)
