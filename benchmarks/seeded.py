"""A server with a long history. Writing that takes a while, so it is cached."""

import hashlib
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import CACHE, Bench
from benchmarks.server import Server
from tests.support.servers import free_port, postgres, postgres_url, program

FRESH_FOR = 3 * 3600  # seconds; pages dwell on the last day, so an older history would flatter them
DATABASE = "formbeat.sqlite3"
ROOT = Path(__file__).parents[1]
SOURCES = [  # what a history is made by
    "scheduling/migrations/*.py",
    *(f"benchmarks/inside/{name}.py" for name in ("history", "copies", "extras", "people")),
]


def usual_size(bench: Bench) -> dict[str, int]:
    workflows, runs = bench.size((1000, 1_000_000), quick=(100, 2000))
    bench.note("History", f"{workflows:,} workflows, {runs:,} runs")
    return {"workflows": workflows, "runs": runs}


def usual_history(bench: Bench) -> Server:
    return with_history(bench, **usual_size(bench))


def with_history(bench: Bench, *, workflows: int, runs: int) -> Server:
    """Not yet started."""

    def write(path: Path) -> None:
        writer = Server(bench.folder())
        _seed(writer, workflows, runs)
        with writer.formbeat.database() as database:
            database.execute("VACUUM INTO ?", [str(path)])

    server = Server(bench.folder())
    shutil.copy(_cached(f"{workflows}-{runs}", write), server.formbeat.home / DATABASE)
    return server


@contextmanager
def on_postgres(bench: Bench, *, workflows: int, runs: int) -> Iterator[Server]:
    """Not yet started."""
    port = free_port()
    url = postgres_url(port)

    def write(path: Path) -> None:
        with postgres(port):
            _seed(Server(bench.folder(), FORMBEAT_DATABASE_URL=url), workflows, runs)
            options = [f"--dbname={url}", f"--pgdata={path}", "--checkpoint=fast", "--no-sync"]
            subprocess.run([program("pg_basebackup"), *options], check=True)

    with postgres(port, backup=_cached(f"{workflows}-{runs}-postgres", write)):
        yield Server(bench.folder(), FORMBEAT_DATABASE_URL=url)


def _seed(server: Server, workflows: int, runs: int) -> None:
    server.formbeat.run("migrate")
    server.inside("history.seed", workflows, runs)


def _cached(name: str, write: Callable[[Path], None]) -> Path:
    sources = sorted(path for pattern in SOURCES for path in ROOT.glob(pattern))
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]
    folder = CACHE / "histories" / name
    cached = folder / digest
    if not cached.exists() or time.time() - cached.stat().st_mtime > FRESH_FOR:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write(folder / "partial")
        (folder / "partial").rename(cached)
    return cached
