"""What grows with the number of rows in a table."""

import random
import re
from datetime import date, timedelta
from html import unescape

from benchmarks import projects
from benchmarks.harness import Bench
from benchmarks.measuring import Cost, cost
from benchmarks.server import SHOP_PAGE, Server

TABLE = "shop.uploads.orders"
CITIES = ["Zürich", '"Portland, OR"', "東京", ""]


def costs(bench: Bench, rows: int) -> dict[str, Cost]:
    with Server(bench.folder()).serving() as server:
        server.release(projects.clocks(["unused"]))
        _upload(server, 5, "shop.uploads.warm_up")
        found = _upload(server, rows, TABLE)
        table, download = f"{SHOP_PAGE}tables/{TABLE}/", f"{SHOP_PAGE}tables/{TABLE}/download/"
        editor = server.browser.fill_in(f"{SHOP_PAGE}preparations/+create/", name="orders", source=TABLE)
        return found | {
            "preview the table": cost(server.pid, lambda: server.browser.await_text(table, "% null")),
            "preview a preparation": cost(server.pid, lambda: server.browser.await_text(editor, "% null")),
            "download the table": cost(server.pid, lambda: _download(server, download)),
        }


def _upload(server: Server, rows: int, table: str) -> dict[str, Cost]:
    browser, path, file = server.browser, f"{SHOP_PAGE}tables/+upload/", ("orders.csv", orders_csv(rows))
    form, review, preview = browser.open(path), "", ""

    def send() -> None:
        nonlocal review, preview
        review = browser.submit(path, form, files={"file": file})
        preview = server.browser.await_text(review, f"{rows:,} rows")

    def store() -> None:
        browser.await_text(browser.submit(review, preview, do="store", table=table), "Stored orders.csv")

    return {"upload a CSV file, to its preview": cost(server.pid, send), "store it": cost(server.pid, store)}


def _download(server: Server, path: str) -> None:
    [link] = re.findall(r'href="([^"]+)"\s+data-start', server.browser.await_text(path, "data-start"))
    server.browser.ask("GET", unescape(link))


def orders_csv(rows: int) -> bytes:
    choose, first_day = random.Random(rows), date(2024, 1, 1)
    lines = (
        f"{number},{first_day + timedelta(number % 900)},{choose.choice(CITIES)},"
        f"{choose.uniform(0, 500):.2f},{choose.randbytes(12).hex()}\n"
        for number in range(rows)
    )
    return f"id,day,city,amount,reference\n{''.join(lines)}".encode()
