"""Changing the configuration, the data and the code."""

from benchmarks.features.tables import orders_csv
from benchmarks.interfaces.shop import API, Feature
from benchmarks.server import SHOP_PAGE

IMPORT = f"{SHOP_PAGE}settings/import/"


class Plan(Feature):
    unit = "changed workflows"
    per_table = 0.5

    def prepare(self) -> None:
        self.shop.minute += 1
        self.content = self.shop.configuration()
        self.file = self.shop.server.folder / "formbeat.yaml"
        self.file.write_bytes(self.content)

    def page(self) -> str:
        return self.browser.send_form(IMPORT, self.browser.open(IMPORT), files={"file": self.content}).text

    def api(self) -> object:
        return self.shop.send_configuration("plan", self.content)

    def command(self) -> str:
        return self.shop.command("plan", self.file, status=1)

    def is_done(self, answer: str) -> bool:
        return answer.count(self.shop.cron) == self.amount


class Apply(Plan):
    def page(self) -> str:
        return self.browser.submit(IMPORT, super().page())

    def api(self) -> object:
        return self.shop.apply(self.content)

    def command(self) -> str:
        return self.shop.command("apply", self.file, "--yes")

    def is_done(self, answer: str) -> bool:
        changed = f"SELECT COUNT(*) FROM scheduling_configuration WHERE cron = '{self.shop.cron}'"
        return bool(self.shop.stored(changed) == self.amount)


class Upload(Feature):
    unit = "rows"
    per_table = 250.0
    table = "shop.uploads.orders"

    def prepare(self) -> None:
        self.shop.edition += 1
        self.rows = self.row_count() + self.shop.edition  # so that the last upload can't pass for this one
        self.file = self.shop.server.folder / "orders.csv"
        self.file.write_bytes(orders_csv(self.rows))

    def row_count(self) -> int:
        return self.amount

    def page(self) -> str:
        file = (self.file.name, self.file.read_bytes())
        review = self.browser.fill_in(f"{SHOP_PAGE}tables/+upload/", files={"file": file})
        preview = self.browser.await_text(review, f"{self.rows:,} rows")
        storing = self.browser.submit(review, preview, do="store", table=self.table, replace="on")
        return self.browser.await_text(storing, "Stored orders.csv")

    def api(self) -> object:
        file = (self.file.name, self.file.read_bytes())
        key = self.shop.server.api.ask("POST", f"{API}/shop/uploads", files={"file": file}).json()["key"]
        self.shop.follow(f"uploads/{key}", lambda upload: upload["state"] != "reading")
        self.shop.post(f"uploads/{key}/store", table=self.table, mode="replace")
        return self.shop.follow(f"uploads/{key}", lambda upload: upload["state"] != "storing")

    def command(self) -> str:
        return self.shop.command("upload", "shop", self.file, self.table, "--replace")

    def is_done(self, answer: str) -> bool:
        return bool(self.shop.rows(f"SELECT COUNT(*) AS n FROM {self.table}") == [{"n": self.rows}])


class CheckBranch(Feature):
    unit = "changed tables"
    per_table = 0.1
    LATEST = "FROM scheduling_branchcheck ORDER BY id DESC LIMIT 1"

    def prepare(self) -> None:
        self.branch = f"change-{self.shop.edition}"
        self.shop.commit(self.shop.tables[-self.amount :], self.branch)

    def page(self) -> str:
        check = self.browser.fill_in(f"{SHOP_PAGE}checks/new/", branch=self.branch, release="production")
        self.shop.await_stored(f"SELECT state != 'comparing' {self.LATEST}")
        self.browser.fill_in(f"{check}build/")
        self.shop.await_stored(f"SELECT finished_at {self.LATEST}")
        return self.browser.open(check)

    def api(self) -> object:
        number = self.shop.post("checks", branch=self.branch, against="production")["number"]
        return self.shop.follow(f"checks/{number}", lambda check: check["finished"])

    def command(self) -> str:
        return self.shop.command("check-branch", "shop", self.branch, "--against", "production")

    def is_done(self, answer: str) -> bool:
        check = self.shop.get(f"checks/{self.shop.stored(f'SELECT id {self.LATEST}')}")
        compared = {table["name"] for table in check["tables"] if table["rows_after"]}
        changed = {f"shop.analytics.{table.name}" for table in self.shop.tables[-self.amount :]}
        return check["state"] == "passed" and self.branch in answer and changed <= compared


class Promote(Feature):
    unit = "changed tables"

    def prepare(self) -> None:
        self.commit = self.shop.deploy()
        self.shop.run("smoke")

    def page(self) -> str:
        release = self.browser.fill_in(f"{SHOP_PAGE}releases/public/promote/")
        self.shop.server.await_compiles()
        return self.browser.open(release)

    def api(self) -> object:
        path = "releases/public/promotions"
        commit = self.shop.get(f"{path}/plan", workflow="smoke")["commit"]
        number = self.shop.post(path, workflow="smoke", commit=commit)["number"]
        return self.shop.follow(f"{path}/{number}", lambda promotion: promotion["state"] != "compiling")

    def command(self) -> str:
        return self.shop.command("promote", "shop/public", "--from", "smoke", "--yes")

    def is_done(self, answer: str) -> bool:
        return self.commit[:7] in answer and self.shop.live_commit("public") == self.commit
