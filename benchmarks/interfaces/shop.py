"""The repository that the features work on, and the ways to reach it."""

import base64
import json
import subprocess
from collections.abc import Callable
from typing import Any

from benchmarks import projects
from benchmarks.measuring import wait_for
from benchmarks.server import SHOP_PAGE, Server
from tests.support.git import SETTINGS

API = "/api/v1/repositories"
POLL = 0.025  # seconds
LANDING = "shop.uploads.landing"
KINDS = [
    'type: "table"',
    'type: "incremental", uniqueKey: ["id"]',
    'type: "table", assertions: {uniqueKey: ["id"]}',
    'type: "table", columns: {edition: "Which commit built it"}',
    'type: "view"',
]
SOURCE = "SELECT id, {edition} AS edition FROM UNNEST(GENERATE_ARRAY(1, 50)) AS id"
JOIN = "SELECT id, LEAST(a.edition, b.edition, {edition}) AS edition FROM {0} a JOIN {1} b USING (id)"
VISITS = """config { type: "incremental", tags: ["daily"] }
SELECT DATE '${dataform.projectConfig.vars.day}' AS day"""


def files_of(tables: list[projects.Table], edition: int) -> dict[str, str]:
    """A table holds the edition only once it, and all that is upstream, has been built from that."""
    files = {}
    for table in tables:
        config = f'config {{ {KINDS[table.number % len(KINDS)]}, tags: ["all", "{table.name}"] }}'
        parents = [f'${{ref("{name}")}}' for name in table.parents]
        query = (JOIN if parents else SOURCE).format(*parents, edition=edition)
        files[f"definitions/{table.name}.sqlx"] = f"{config}\n{query}"
    return files


class Shop:
    """So many tables, half as many workflows, and a tenth as many that wait for each kind of trigger."""

    def __init__(self, server: Server, size: int) -> None:
        self.server = server
        self.browser = server.browser
        self.size = size
        self.tables = projects.layered(size)
        self.last = self.tables[-1]
        self.edition = 1
        self.minute = 0  # of the workflows' schedule, which never comes in a benchmark's time
        log = f'config {{ type: "incremental", tags: ["all"] }}\nSELECT * FROM ${{ref("{self.last.name}")}}'
        self.git = server.release(
            files_of(self.tables, self.edition)
            | {
                "workflow_settings.yaml": SETTINGS + 'vars:\n  day: "2030-01-01"\n',
                "definitions/visits.sqlx": VISITS,
                "definitions/log.sqlx": log,
            }
        )
        self.apply(self.configuration())
        self.run("daily")
        self.first_run = self.run("all")

    def configuration(self) -> bytes:
        """JSON, which is also YAML."""
        workflows: dict[str, dict[str, Any]] = {tag: {"included_tags": [tag]} for tag in ("all", "daily")}
        workflows |= {name: {"included_tags": ["t0"]} for name in ("leader", "smoke")}
        for table in self.tables[: self.size // 2]:
            workflows[f"rare-{table.name}"] = {"included_tags": [table.name], "cron": self.cron}
        for table in self.tables[: self.size // 10]:
            for name, condition in (("after", {"workflow": "leader"}), ("landed", {"table": LANDING})):
                workflows[f"{name}-{table.name}"] = {"included_tags": [table.name], "start_when": [condition]}
        promoted = {"commitish": "main", "promote_from": "smoke", "overrides": {"schemaSuffix": "public"}}
        file = {
            "repository": "shop",
            "releases": {"production": {"commitish": "main"}, "public": promoted},
            "workflows": {name: each | {"release": "production"} for name, each in workflows.items()},
        }
        return json.dumps(file, indent=2).encode()

    @property
    def cron(self) -> str:
        return f"{self.minute} 0 29 2 *"

    def apply(self, content: bytes) -> Any:
        fingerprint = self.send_configuration("plan", content)["fingerprint"]
        return self.send_configuration("apply", content, fingerprint=fingerprint)

    def send_configuration(self, verb: str, content: bytes, **body: str) -> Any:
        body["content"] = base64.b64encode(content).decode()
        return self.server.api.ask("POST", f"{API}/-/config/{verb}", json=body).json()

    def commit(self, tables: list[projects.Table], branch: str = "main") -> str:
        self.edition += 1
        return self.git.commit(files_of(tables, self.edition), branch=branch)

    def deploy(self) -> str:
        """Make a commit live that changes every table."""
        commit = self.commit(self.tables)
        self.press("releases/production/compile/")
        self.server.await_compiles()
        return commit

    def run(self, workflow: str) -> int:
        number = self.post(f"workflows/{workflow}/runs")["number"]
        self.server.await_runs()
        return int(number)

    def settle(self) -> None:
        """So that what one step leaves for the workers is not timed with the next."""
        tasks = "SELECT 1 FROM scheduling_backgroundtask WHERE finished_at IS NULL"
        busy = f"{tasks} UNION ALL SELECT 1 FROM scheduling_event"
        wait_for("the workers", lambda: not self.server.formbeat.query(busy))

    def stored(self, sql: str) -> Any:
        """One value from the server's database, where asking puts no load on it."""
        rows = self.server.formbeat.query(sql)
        return rows[0][0] if rows else None

    def await_stored(self, sql: str) -> None:
        wait_for(sql, lambda: self.stored(sql), every=POLL)

    def live_commit(self, release: str) -> Any:
        releases = self.server.api.ask("GET", f"{API}/shop").json()["releases"]
        return next(each["live_commit"] for each in releases if each["name"] == release)

    def rows(self, sql: str) -> Any:
        started = self.post("queries", sql=sql)
        return self.follow(f"queries/{started['id']}", lambda query: query["finished"])["rows"]

    def open(self, path: str) -> str:
        return self.browser.open(SHOP_PAGE + path)

    def press(self, path: str) -> None:
        self.browser.submit(SHOP_PAGE + path, self.open("releases/production/"))

    def get(self, path: str, **query: str) -> Any:
        return self.server.api.ask("GET", f"{API}/shop/{path}", params=query).json()

    def post(self, path: str, **body: object) -> Any:
        return self.server.api.ask("POST", f"{API}/shop/{path}", json=body).json()

    def follow(self, path: str, until: Callable[[Any], object]) -> Any:
        return wait_for(path, lambda: found if until(found := self.get(path)) else None, every=POLL)

    def command(self, *arguments: object, status: int = 0) -> str:
        formbeat = self.server.formbeat
        token = str(self.server.api.headers["Authorization"]).removeprefix("Bearer ")
        environment = formbeat.environment | {"FORMBEAT_URL": formbeat.url, "FORMBEAT_TOKEN": token}
        command = [*formbeat.command, *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode != status:
            raise RuntimeError(f"formbeat {arguments[0]} exited with {done.returncode}: {done.stderr}")
        return done.stdout


class Feature:
    """One use of a feature. Its `page`, `api` and `command`, where it has them, return what the user sees."""

    unit = "tables"
    per_table = 1.0  # of that unit
    samples = 1

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.browser = shop.browser
        self.amount = self.amount_at(shop.size)

    @classmethod
    def amount_at(cls, size: int) -> int:
        return round(size * cls.per_table)

    def prepare(self) -> None:
        """Not timed."""

    def finish(self) -> None:
        """Timed, after the interface has answered."""

    def is_done(self, answer: str) -> bool:
        raise NotImplementedError
