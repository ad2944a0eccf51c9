"""Looking into a warehouse for a page: its tables, and the rows after a step. Nothing here writes."""

import json
import time
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from django.core.exceptions import ValidationError

from scheduling.actors import Actor
from scheduling.errors import Failure
from scheduling.graph import Json
from scheduling.models import DataPreparation, Errand, Repository, Role, ServiceAccount
from scheduling.preparations.definition import Preparation, Problem
from scheduling.preparations.lowering import Chain, with_stages
from scheduling.preparations.pipes import StepError
from scheduling.preparations.steps import Join
from scheduling.preparations.syntax import as_written
from scheduling.selectors.access import require, require_act_as
from scheduling.services.backends import warehouse_for
from scheduling.services.questions import ask
from scheduling.warehouses.base import Preview, Warehouse

SAMPLE_ROWS = 1000  # the share of NULLs is counted over these
SHOWN_ROWS, SHOWN_CELLS, SHOWN_CHARACTERS = 100, 1500, 200
SECONDS = 30  # for all the queries of one preview


def preview_ask(*, actor: Actor, preparation: DataPreparation, draft: Preparation, position: int) -> Errand:
    """The rows after the step at a position, and what is wrong in the draft, which need not be saved."""
    account_id = _account_id(actor, preparation)
    if not draft.source:
        raise ValidationError("Choose a source table to see its rows here.")
    read = Preparation(draft.source, draft.steps, load=draft.load).as_json()
    return ask(
        actor, preview_steps, preparation.repository, account_id=account_id, draft=read, position=position
    )


def sources_ask(*, actor: Actor, preparation: DataPreparation) -> Errand:
    """The tables that a preparation could read."""
    return ask(actor, list_tables, preparation.repository, account_id=_account_id(actor, preparation))


def _account_id(actor: Actor, preparation: DataPreparation) -> int | None:
    require(actor, Role.EDITOR, preparation.repository)
    if not preparation.repository.on_bigquery:
        return None
    if (account := preparation.effective_account) is None:
        raise ValidationError("Choose a service account to read BigQuery as.")
    require_act_as(actor, account)
    return account.pk


def list_tables(repository_id: int, account_id: int | None = None) -> list[list[str]]:
    tables = open_warehouse(repository_id, account_id).list_tables()
    return sorted([str(table.target), table.kind.capitalize(), table.description] for table in tables)


def preview_steps(repository_id: int, account_id: int | None, draft: Json, position: int) -> Json:
    return _Trial(open_warehouse(repository_id, account_id), Preparation.from_json(draft)).report(position)


def open_warehouse(repository_id: int, account_id: int | None = None) -> Warehouse:
    account = ServiceAccount.objects.get(pk=account_id) if account_id else None
    return warehouse_for(Repository.objects.get(pk=repository_id), service_account=account)


def sample(preview: Preview) -> Json:
    """Rows as tables/sample.html shows them. In lists, since PostgreSQL reorders an object's keys."""
    rows, names = preview.rows[:SAMPLE_ROWS], [column.name for column in preview.columns]
    shown = rows[: min(SHOWN_ROWS, max(5, SHOWN_CELLS // max(1, len(names))))]
    return {
        "columns": [
            {
                "name": column.name,
                "type": column.type,
                "nulls": 100 * sum(row[column.name] is None for row in rows) / max(1, len(rows)),
            }
            for column in preview.columns
        ],
        "rows": [[_text(row[name]) for name in names] for row in shown],
        "count": len(rows),
        "more": len(preview.rows) > SAMPLE_ROWS,
    }


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text[:SHOWN_CHARACTERS].replace("\0", "␀") + "…" * (len(text) > SHOWN_CHARACTERS)


class _OutOfTime(Exception):
    """No step is to blame, so this is no Failure."""


class _Trial:
    """Tries a draft on a warehouse, and pins each failure on the first step that brings it about."""

    def __init__(self, warehouse: Warehouse, draft: Preparation) -> None:
        self.warehouse, self.draft = warehouse, draft
        self.deadline = time.monotonic() + SECONDS
        self.problems: list[Problem] = []
        self.read, self.chain = cache(self._read), cache(self._chain)

    def report(self, position: int) -> Json:
        report: dict[str, Any] = {"problems": self.problems}
        try:
            sound = self._sound_steps(len(self.draft.steps), self._columns)
            report["choices"] = self._choices(position, sound)
            if sound == len(self.draft.steps):
                self._check_load()
            if sound >= 0 and (shown := self._sound_steps(min(position, sound), self._rows)) >= 0:
                report |= {"steps": shown, "sample": sample(self._rows(shown))}
                if shown == position > 0:
                    report["rejected"] = self._rejected(position)
        except _OutOfTime:
            report["trouble"] = f"The preview took more than {SECONDS} seconds. A run has no such limit."
        except Failure as failure:
            report["trouble"] = str(failure)
        return report

    def _sound_steps(self, steps: int, attempt: Callable[[int], object]) -> int:
        """How many of these steps the attempt gets through: -1 if not even the source."""
        failures: dict[int, Failure] = {}

        def fails(count: int) -> bool:
            try:
                attempt(count)
            except Failure as failure:
                failures[count] = failure
            return count in failures

        if not fails(steps):
            return steps
        first = bisect_left(range(steps), True, key=fails)
        failure = failures[first]
        if first == 0 and attempt == self._rows:
            raise failure  # the table is there, so this is one of the preview's own limits
        message = failure.reason if isinstance(failure, StepError) else str(failure)
        self.problems.append(Problem("steps", message, first - 1) if first else Problem("source", message))
        return first - 1

    def _choices(self, position: int, sound: int) -> Json:
        """The columns that a step's form can offer, each with its spelling in SQL."""
        before = min(position - 1, sound)
        ours = self.chain(before).columns if before >= 0 else []
        theirs: list[str] = []
        match self.draft.steps[position - 1 : position]:
            case [Join(table=table)]:
                with suppress(Failure):  # the step itself shows this
                    theirs = Preparation(table).chain(self._columns_of).columns
        groups = {"ours": ours, "theirs": theirs}
        return {group: [[name, as_written(name)] for name in names] for group, names in groups.items()}

    def _check_load(self) -> None:
        known = {name.lower() for name in self._columns(len(self.draft.steps))}
        if missing := [name for name in self.draft.load.columns if name.lower() not in known]:
            self.problems.append(Problem("load", f"There is no column “{missing[0]}” after the last step."))

    def _chain(self, steps: int) -> Chain:
        return self.draft.chain(self._columns_of, steps=steps)

    def _columns(self, steps: int) -> list[str]:
        return self._columns_of(self.chain(steps).query)

    def _columns_of(self, query: str) -> list[str]:
        return [column.name for column in self.read(query, 0).columns]  # which BigQuery does not bill

    def _rows(self, steps: int) -> Preview:
        return self.read(self.chain(steps).query, SAMPLE_ROWS + 1)

    def _rejected(self, steps: int) -> Json | None:
        """The rows that the last of these steps rejects, if it is of a kind that can."""
        before, stages = self.chain(steps - 1).stages, self.chain(steps).stages
        for stage in stages[len(before) :]:
            if stage.rule:
                return sample(self.read(with_stages(stages, stage.rejected), SAMPLE_ROWS + 1))
        return None

    def _read(self, query: str, rows: int) -> Preview:
        try:
            if (seconds := self.deadline - time.monotonic()) <= 0:
                raise _OutOfTime
            return self.warehouse.preview(f"{query}\nLIMIT {rows}", max_rows=max(1, rows), seconds=seconds)
        except Failure:
            if time.monotonic() >= self.deadline:
                raise _OutOfTime from None
            raise
