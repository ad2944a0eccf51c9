"""Run Formbeat and its peers in turn on the same generated work. docs/benchmarks.md has the method."""

import argparse
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import (
    backfill,
    big_run,
    checks,
    compiling,
    features,
    idle,
    interfaces,
    isolation,
    pages,
    reuse,
    run_now,
    running,
    schedules,
    sql,
    start,
    watchers,
    workers,
)
from benchmarks.harness import Bench

BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "run-now": run_now.measure,
    "lag": schedules.measure_lag,
    "burst": schedules.measure_burst,
    "memory": schedules.measure_memory,
    "workers": workers.measure,
    "compile": compiling.measure,
    "run": running.measure,
    "backfill": backfill.measure,
    "reuse": reuse.measure,
    "check": checks.measure,
    "start": start.measure,
    "idle": idle.measure,
    "load": isolation.measure_load,
    "rest": isolation.measure_rest,
    "releases": isolation.measure_releases,
    "pages": pages.measure,
    "pages-postgres": pages.measure_on_postgres,
    "big-run": big_run.measure,
    "watchers": watchers.measure,
    "features": features.measure,
    "interfaces": interfaces.measure,
    "functions": sql.measure_functions,
    "pipeline": sql.measure_pipeline,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"{', '.join(BENCHMARKS)}; by default, all")
    parser.add_argument("--no-peers", action="store_true", help="measure Formbeat alone")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the cases that have this text")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark called {', '.join(sorted(unknown))}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped then too
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}")
    if options.quick:
        print("These sizes are far below the targets', so the verdicts mean nothing.")
    outcomes = {name: _perform(name, options) for name in options.names or BENCHMARKS}
    print("", *(f"{name:16}{outcome}" for name, outcome in outcomes.items()), sep="\n")
    sys.exit(any(outcome.startswith("broke") for outcome in outcomes.values()))


def _perform(name: str, options: argparse.Namespace) -> str:
    print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
    began = time.monotonic()
    with TemporaryDirectory(prefix="formbeat-benchmark-") as folder:
        bench = Bench(Path(folder), quick=options.quick, peers=not options.no_peers, only=options.only)
        try:
            BENCHMARKS[name](bench)
            outcome = ", ".join(f"{count} {verdict}" for verdict, count in bench.verdicts.items())
        except Exception:  # the other benchmarks are still worth having
            traceback.print_exc()
            outcome = "broke"
    return f"{outcome} ({time.monotonic() - began:.0f} s)"


if __name__ == "__main__":
    main()
