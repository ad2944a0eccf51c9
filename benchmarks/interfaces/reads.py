"""The features that change nothing."""

import re

from benchmarks.interfaces.shop import API, Feature
from benchmarks.server import SHOP_PAGE


class Read(Feature):
    samples = 3

    def expected(self) -> list[str]:
        raise NotImplementedError

    def is_done(self, answer: str) -> bool:
        return set(self.expected()) <= set(re.findall(r"[\w-]+", answer))


class Status(Read):
    unit = "workflows"
    per_table = 0.7

    def page(self) -> str:
        return self.shop.open("")

    def api(self) -> str:
        return self.shop.server.api.ask("GET", f"{API}/shop").text

    def command(self) -> str:
        return self.shop.command("status", "shop")

    def expected(self) -> list[str]:
        return ["production", "public", "after-t0"]


class Export(Status):
    def page(self) -> str:
        return self.shop.open("settings/export/")

    def api(self) -> str:
        return str(self.shop.get("config")["yaml"])

    def command(self) -> str:
        return self.shop.command("export", "shop")

    def expected(self) -> list[str]:
        return [f"rare-t{number}" for number in range(self.shop.size // 2)]


class Logs(Read):
    def page(self) -> str:
        return self.shop.open(f"runs/{self.shop.first_run}/")

    def api(self) -> object:
        return self.shop.get(f"runs/{self.shop.first_run}/actions")

    def command(self) -> str:
        return self.shop.command("logs", "shop", self.shop.first_run)

    def expected(self) -> list[str]:
        return ["t0", "t1", "succeeded"]


class Table(Read):
    def prepare(self) -> None:
        self.name = f"shop.analytics.{self.shop.last.name}"

    def page(self) -> str:
        return self.shop.open(f"tables/{self.name}/")

    def api(self) -> object:
        return self.shop.follow(f"tables/{self.name}", lambda table: table["settled"])

    def command(self) -> str:
        return self.shop.command("table", "shop", self.name)

    def expected(self) -> list[str]:
        return [*self.shop.last.parents, "log", "edition"]


class Query(Read):
    unit = "rows"
    per_table = 15

    def prepare(self) -> None:
        self.sql = f"""SELECT id, DATE '2024-01-01' + id AS day, FORMAT('row-%d', id) AS label
            FROM UNNEST(GENERATE_ARRAY(1, {self.amount})) AS id ORDER BY id DESC"""

    def page(self) -> str:
        answer = self.browser.fill_in(f"{SHOP_PAGE}tables/+query/", sql=self.sql)
        return self.browser.await_text(answer, f"row-{self.amount}")

    def api(self) -> object:
        return self.shop.rows(self.sql)

    def command(self) -> str:
        return self.shop.command("query", "shop", self.sql)

    def expected(self) -> list[str]:
        return [f"row-{self.amount}"]


class Lineage(Read):
    def page(self) -> str:
        return self.shop.open(f"releases/production/graph/?focus=shop.analytics.{self.shop.last.name}")

    def expected(self) -> list[str]:
        return [*self.shop.last.parents, "log"]


class Search(Read):
    def page(self) -> str:
        return self.browser.open(f"/search/?q={self.shop.last.name}+edit")

    def expected(self) -> list[str]:
        return [self.shop.last.name, "edition"]
