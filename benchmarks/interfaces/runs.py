"""The features that start runs. Each is timed to the end of its last one."""

import json
import re
from datetime import date, timedelta
from typing import Any

from benchmarks.interfaces.changes import Upload
from benchmarks.interfaces.shop import LANDING, Feature, Shop
from benchmarks.server import SHOP_PAGE

SUCCEEDED = "SELECT COUNT(*) FROM scheduling_run WHERE state = 'succeeded' AND title LIKE '{}'"
ALL_ENDED = "SELECT COUNT(*) = 0 FROM scheduling_run WHERE finished_at IS NULL"
FIRST_DAY = date(2020, 1, 1)


def page_at_end(shop: Shop, path: str) -> str:
    shop.await_stored(ALL_ENDED)
    return shop.browser.open(path)


def status_at_end(shop: Shop, run: Any) -> Any:
    shop.await_stored(ALL_ENDED)
    return shop.get(f"runs/{run['number']}")


class Run(Feature):
    workflow = "all"

    def prepare(self) -> None:
        self.shop.deploy()

    def page(self) -> str:
        return page_at_end(self.shop, self.browser.fill_in(f"{SHOP_PAGE}workflows/{self.workflow}/run/"))

    def api(self) -> object:
        return status_at_end(self.shop, self.shop.post(f"workflows/{self.workflow}/runs"))

    def command(self) -> str:
        return self.shop.command("run", f"shop/{self.workflow}", "--wait")

    def is_done(self, answer: str) -> bool:
        return self.newest_edition() == self.shop.edition

    def newest_edition(self) -> int:
        return int(self.shop.rows("SELECT MAX(edition) AS n FROM shop.analytics.log")[0]["n"])


class Rollback(Run):
    def prepare(self) -> None:
        if self.shop.stored("SELECT COUNT(pinned_at) FROM scheduling_releaseconfig"):
            self.shop.press("releases/production/unpin/")
        self.good_edition = self.newest_edition()
        self.shop.deploy()
        self.bad_run = self.shop.run("all")
        if self.newest_edition() == self.good_edition:
            raise RuntimeError("There is nothing to roll back.")

    def page(self) -> str:
        return page_at_end(self.shop, self.browser.fill_in(f"{SHOP_PAGE}runs/{self.bad_run}/roll-back/"))

    def api(self) -> object:
        number = self.shop.get("workflows/all/rollback")["run"]
        return status_at_end(self.shop, self.shop.post(f"runs/{number}/rollback", reason="A benchmark"))

    def command(self) -> str:
        return self.shop.command("rollback", "shop/all", "--yes", "--wait")

    def is_done(self, answer: str) -> bool:
        return self.newest_edition() == self.good_edition


class Backfill(Feature):
    unit = "days"
    per_table = 0.04

    def prepare(self) -> None:
        self.days_before = self.days()
        self.first = str(FIRST_DAY + timedelta(self.days_before))
        self.last = str(FIRST_DAY + timedelta(self.days_before + self.amount - 1))
        self.choices = {"first_day": self.first, "last_day": self.last, "start_variable": "day"}

    def page(self) -> str:
        preview = self.browser.fill_in(f"{SHOP_PAGE}workflows/daily/backfill/", **self.choices)
        self.browser.await_text(preview, f"{preview}start/")
        self.browser.fill_in(f"{preview}start/", may_append="on")
        return page_at_end(self.shop, preview)

    def api(self) -> object:
        path = f"backfills/{self.shop.post('workflows/daily/backfills', **self.choices)['key']}"
        self.shop.follow(path, lambda backfill: backfill["planned"])
        return status_at_end(self.shop, self.shop.post(f"{path}/start", may_append=True)["run"])

    def command(self) -> str:
        days = ["--from", self.first, "--to", self.last, "--date-var", "day"]
        return self.shop.command("backfill", "shop/daily", *days, "--yes", "--wait")

    def is_done(self, answer: str) -> bool:
        return self.days() == self.days_before + self.amount

    def days(self) -> int:
        return int(self.shop.rows("SELECT COUNT(DISTINCT day) AS n FROM shop.analytics.visits")[0]["n"])


class Followers(Feature):
    """From what sets a trigger off, to the end of the workflows that waited for it."""

    unit = "followers"
    per_table = 0.1
    titles: str

    def prepare(self) -> None:
        self.expected = self.shop.stored(SUCCEEDED.format(self.titles)) + self.amount

    def finish(self) -> None:
        self.shop.await_stored(f"SELECT ({SUCCEEDED.format(self.titles)}) >= {self.expected}")

    def is_done(self, answer: str) -> bool:
        self.shop.settle()
        self.shop.server.await_runs()
        return bool(self.shop.stored(SUCCEEDED.format(self.titles)) == self.expected)


class UpstreamTrigger(Followers, Run):
    workflow = "leader"
    titles = "after-%"


class TableTrigger(Followers, Upload):
    table = LANDING
    titles = "landed-%"

    def prepare(self) -> None:
        Upload.prepare(self)
        Followers.prepare(self)

    def row_count(self) -> int:
        return 10


class PushTrigger(Feature):
    def prepare(self) -> None:
        self.commit = self.shop.commit(self.shop.tables)
        form = f"{SHOP_PAGE}settings/webhook/"
        shown = self.browser.send_form(form, self.browser.open(form)).text
        [self.path] = set(re.findall(r"/webhooks/[\w-]+", shown))
        [self.secret] = set(re.findall(r">([\w-]{43})<", shown))

    def api(self) -> str:
        push = json.dumps({"ref": "refs/heads/main"})
        reply = self.shop.server.api.ask(
            "POST", self.path, data=push, headers={"X-Gitlab-Token": self.secret}
        )
        self.shop.server.await_compiles()
        return reply.text

    def is_done(self, answer: str) -> bool:
        return bool(self.shop.live_commit("production") == self.commit)
