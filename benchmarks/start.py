import time
from statistics import median

from benchmarks.harness import Bench
from benchmarks.measuring import timed, wait_for
from benchmarks.peers.environments import answers
from benchmarks.peers.prefect import Prefect
from benchmarks.seeded import usual_history
from benchmarks.server import Server


def measure(bench: Bench) -> None:
    """from the command to a signed-in user's first page, with existing data"""
    repeats, server = bench.size(3, quick=1), usual_history(bench)
    ours = median(_formbeat(server) for _ in range(repeats))
    theirs = bench.peer("Prefect", lambda: median(_prefect(bench, repeats)))
    bench.faster("Median", ours, theirs, peer="Prefect", times=2)


def _formbeat(server: Server) -> float:
    browser, formbeat = server.browser, server.formbeat

    def start() -> None:
        formbeat.process = formbeat.spawn("serve", "--port", str(formbeat.port))
        wait_for("the first page", lambda: answers(lambda: browser.open("/")), every=0.02)

    try:
        return timed(start)
    finally:
        server.stop()


def _prefect(bench: Bench, repeats: int) -> list[float]:
    prefect, times = Prefect(bench.folder()), []
    with prefect.started():
        prefect.run_flows(bench.size(10, quick=1))
    for _ in range(repeats):
        began = time.perf_counter()
        with prefect.started():
            times.append(time.perf_counter() - began)
    return times
