import time
from collections import defaultdict

from benchmarks import projects
from benchmarks.harness import Bench
from benchmarks.measuring import percentile, timed
from benchmarks.pages import page_times
from benchmarks.server import SHOP_PAGE, Server

LIMIT = 0.3
PAUSE = 0.1  # seconds between pages, so that the run has most of the machine
LONGEST_WATCH = 120  # seconds


def measure(bench: Bench) -> None:
    """p95 of the pages of a 5,000-action run, and of other pages while it executes"""
    with Server(bench.folder()).serving() as server:
        server.release(projects.for_dataform(projects.layered(bench.size(5000, quick=300))))
        server.add_workflow("all")
        others = {"overview": "/", "history": "/runs/", "workflow": f"{SHOP_PAGE}workflows/all/"}
        others["repository"] = SHOP_PAGE
        for path in others.values():
            server.browser.open(path)
        server.start_run("all")
        run = server.newest_run_page()
        own = {"run": run, "run, searched": f"{run}?q=t1", "run, last page": f"{run}?page=50"}
        own |= {f"run's {tab}": f"{run}{tab}/" for tab in ("graph", "timeline", "changes")}
        for label, times in _while_it_executes(server, own | others).items():
            bench.under(f"Executing: {label} ({len(times)} samples)", percentile(times, 95), limit=LIMIT)
        server.await_runs()
        for label, path in own.items():
            times = page_times(server.browser, path, bench.size(20, quick=2))
            bench.under(f"Finished: {label}", percentile(times, 95), limit=LIMIT)


def _while_it_executes(server: Server, paths: dict[str, str]) -> dict[str, list[float]]:
    times, stop_at = defaultdict(list), time.monotonic() + LONGEST_WATCH
    while server.is_running() and time.monotonic() < stop_at:
        for label, path in paths.items():
            if server.is_running():
                times[label].append(timed(server.browser.open, path))
                time.sleep(PAUSE)
    return times
