"""Prefect's server on SQLite, and the process that it needs to run a flow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.clients import Client
from benchmarks.measuring import wait_for
from benchmarks.peers.environments import Peer, answers, python_environment
from tests.support.servers import free_port

REQUIREMENT = "prefect==3.10.0"
FLOW = """
import sys
from prefect import flow, task

@flow
def work():
    task(lambda: None)()

if __name__ == "__main__":
    work.serve() if sys.argv[1] == "serve" else [work() for _ in range(int(sys.argv[1]))]
"""


class Prefect(Peer):
    def __init__(self, home: Path) -> None:
        self.port = free_port()
        self.client = Client(f"http://127.0.0.1:{self.port}")
        super().__init__(
            python_environment("prefect", REQUIREMENT),
            home,
            PREFECT_HOME=str(home),
            PREFECT_API_URL=f"{self.client.url}/api",
            PREFECT_SERVER_ANALYTICS_ENABLED="false",
            PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        )
        (home / "work.py").write_text(FLOW)

    @contextmanager
    def started(self) -> Iterator["Prefect"]:
        """Enters as soon as the first page, and the runs that it lists, can be had."""
        with self.serving(f"prefect server start --host 127.0.0.1 --port {self.port}"):
            wait_for("Prefect to start", lambda: answers(self._first_page), every=0.02)
            yield self
            self.require_loopback()

    @contextmanager
    def runner(self) -> Iterator[None]:
        with self.serving("python work.py serve"):
            wait_for("a deployment", lambda: self.client.ask("POST", "/api/deployments/count").json())
            yield
            self.require_loopback()

    def run_flows(self, count: int) -> None:
        self.run("python", "work.py", str(count))

    def _first_page(self) -> bool:
        return self.client.ask("GET", "/").ok and self.client.ask("POST", "/api/flow_runs/filter").ok
