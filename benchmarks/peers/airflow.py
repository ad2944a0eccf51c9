"""Airflow as `airflow standalone` sets it up, but without the log servers, which bind every interface."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from benchmarks.clients import Client
from benchmarks.measuring import wait_for
from benchmarks.peers.environments import Peer, answers, python_environment
from tests.support.servers import free_port

REQUIREMENT = "apache-airflow==3.4.1"
COMPONENTS = ["api-server", "scheduler --skip-serve-logs", "triggerer --skip-serve-logs", "dag-processor"]
DAGS = """
import time
from datetime import datetime
from pathlib import Path

from airflow.sdk import DAG, task

@task
def stamp(name):
    Path({stamps!r}, name).write_text(str(time.time()))

for name in {names}:
    with DAG(name, schedule={cron!r}, start_date=datetime.fromisoformat({first!r})) as globals()[name]:
        stamp(name)
"""


class Airflow(Peer):
    def __init__(self, home: Path) -> None:
        port = free_port()
        self.api = Client(f"http://127.0.0.1:{port}")
        self.stamps, self.dags = home / "stamps", home / "dags"
        super().__init__(
            python_environment("airflow", REQUIREMENT),
            home,
            AIRFLOW_HOME=str(home),
            AIRFLOW__API__HOST="127.0.0.1",
            AIRFLOW__API__PORT=str(port),
            AIRFLOW__API__BASE_URL=self.api.url,
            AIRFLOW__CORE__LOAD_EXAMPLES="False",
            AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION="False",
            AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS="True",
            AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL="5",
        )

    @contextmanager
    def started(self) -> Iterator["Airflow"]:
        self.stamps.mkdir()
        self.dags.mkdir()
        self.run("airflow", "db", "migrate")
        with self.serving(*(f"airflow {component}" for component in COMPONENTS)):
            wait_for("Airflow to start", lambda: answers(self._is_healthy), seconds=180, every=0.5)
            self.require_loopback()
            token = self.api.ask("GET", "/auth/token").json()["access_token"]
            self.api.headers["Authorization"] = f"Bearer {token}"
            yield self

    def _is_healthy(self) -> bool:
        health = self.api.ask("GET", "/api/v2/monitor/health").json()
        return all(
            health[part]["status"] == "healthy" for part in ("scheduler", "triggerer", "dag_processor")
        )

    def add_dags(self, names: list[str], *, due: datetime | None = None) -> None:
        """Each has one task, whose first line records the clock."""
        cron, first = (f"{due.minute} * * * *", due.isoformat()) if due else (None, "2020-01-01")
        code = DAGS.format(stamps=str(self.stamps), names=names, cron=cron, first=first)
        (self.dags / f"{names[0]}.py").write_text(code)
        for name in names:
            wait_for("Airflow to parse", partial(self._has_dag, name), every=1)
        if due and time.time() > due.timestamp():
            raise TimeoutError("Airflow had not read its DAGs by their due time.")

    def _has_dag(self, name: str) -> bool:
        return self.api.reply("GET", f"/api/v2/dags/{name}").ok

    def trigger(self, name: str) -> None:
        self.api.ask("POST", f"/api/v2/dags/{name}/dagRuns", json={"logical_date": None})

    def await_stamp(self, name: str) -> float:
        path = self.stamps / name
        return float(wait_for("Airflow's task", lambda: path.exists() and path.read_text(), seconds=240))
