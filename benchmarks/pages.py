import os
import time
from http import HTTPStatus
from statistics import median

from benchmarks.clients import Client
from benchmarks.harness import Bench, duration
from benchmarks.measuring import percentile, timed
from benchmarks.seeded import on_postgres, usual_history, usual_size, with_history
from benchmarks.server import OWNER, SHOP_PAGE, VIEWER, Server

LIMIT = 0.1
SECONDS_PER_PAGE = 2  # a slow page gets fewer samples
SPARE_QUERIES = 3  # a list that is empty in the small history needs no query for its rows


def measure(bench: Bench) -> None:
    """every page and API list, as an owner and as a viewer, and its queries against a tiny history"""
    _measure_routes(bench, usual_history(bench))
    if bench.only in "catalogue":
        _measure_catalogue(bench)


def measure_on_postgres(bench: Bench) -> None:
    """the same, on PostgreSQL"""
    with on_postgres(bench, **usual_size(bench)) as server:
        _measure_routes(bench, server)


def _measure_routes(bench: Bench, server: Server) -> None:
    tiny = with_history(bench, workflows=10, runs=60)
    os.sync()  # or the first pages would wait for the history's copy to reach the disk
    routes: dict[str, bool] = {}
    for username in (OWNER, VIEWER):
        with tiny.serving():  # some routes answer in full only once a worker has looked at the warehouse
            before = tiny.inside("routes.survey", username, bench.only)
        with server.serving():
            found = server.inside("routes.survey", username, bench.only)
            [(browser, api)] = server.sign_in(username)
            for route, page in found.items():
                label, status = f"{username} {route}", page["status"]
                routes[route] = routes.get(route, False) or status != HTTPStatus.NOT_FOUND
                if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                    bench.judge(label, f"status {status}", target="no error", met=False)
                elif status == HTTPStatus.OK:
                    client = api if route.startswith("API") else browser
                    times = page_times(client, page["path"], bench.size(20, quick=2))
                    _judge(bench, label, times, before.get(route, page)["queries"], page["queries"])
    if absent := [route for route, seen in routes.items() if not seen]:
        bench.note("Not measured, for want of a row to show", " ".join(absent))


def _measure_catalogue(bench: Bench) -> None:
    tables = bench.size(5000, quick=100)
    server = Server(bench.folder())
    server.formbeat.run("migrate")
    name = server.inside("catalogue.seed", tables)
    with server.serving():
        [(browser, _)] = server.sign_in(OWNER)
        searches = ["tables/", "tables/?page=40", "tables/?q=table_1"]
        for path in (*searches, f"tables/{name}/", "workflows/w0/", "insights/"):
            # With `task`, the list takes its records as they are. The warehouse itself is empty.
            query = ("&task=0" if "?" in path else "?task=0") if path in searches else ""
            times = page_times(browser, f"{SHOP_PAGE}{path}{query}", bench.size(20, quick=2))
            p95 = percentile(times, 95)
            figure = f"{duration(median(times))}, p95 {duration(p95)}"
            bench.judge(
                f"{tables:,} tables: {path}", figure, target=f"under {duration(LIMIT)}", met=p95 < LIMIT
            )


def page_times(client: Client, path: str, count: int) -> list[float]:
    client.ask("GET", path)  # compiles its templates
    stop_at, times = time.monotonic() + SECONDS_PER_PAGE, [timed(client.ask, "GET", path)]
    while len(times) < count and time.monotonic() < stop_at:
        times.append(timed(client.ask, "GET", path))
    return times


def _judge(bench: Bench, label: str, times: list[float], few: int, many: int) -> None:
    p95 = percentile(times, 95)
    figure = f"{duration(median(times))}, p95 {duration(p95)}, queries {few} → {many}"
    met = p95 < LIMIT and many <= few + SPARE_QUERIES
    bench.judge(label, figure, target=f"under {duration(LIMIT)}, no growth", met=met)
