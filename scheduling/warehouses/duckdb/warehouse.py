"""The Warehouse protocol on one DuckDB file."""

import json
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from sqlglot import exp

from scheduling.errors import Abandoned, Failure
from scheduling.targets import Target
from scheduling.warehouses.base import (
    MAX_JOB_ROWS,
    Column,
    Job,
    JobResult,
    Metadata,
    Preview,
    Row,
    Table,
    TableKind,
)

from . import ddl
from .database import Database
from .googlesql.catalog import Entry, Key, Kind
from .googlesql.scope import Scope
from .googlesql.scripts import read_script
from .googlesql.values import string_sql
from .interpreter import Interpreter
from .results import Result
from .storage import stored_query
from .transaction import Conflict, Stop, Stopped, Transaction

Outcome = TypeVar("Outcome")
LONGEST_PAUSE_SECONDS = 2  # between two tries of a job that conflicts with another


class DuckDBWarehouse:
    """Raises TryLater if another process has the folder's file open."""

    def __init__(self, folder: Path, *, memory_limit: str = "2GB") -> None:
        self._database = Database.acquire(folder, memory_limit)
        self._calls: dict[object, Stop] = {}  # a job's under its ID
        self._calls_changed = threading.Condition()
        self._closed = False

    def query(self, script: str) -> list[Row]:
        """Run a script, and return all of its last statement's rows as Python values."""
        with self._call() as stop:
            return self._commit(
                stop, lambda transaction: Interpreter(transaction, "").run(script)
            ).as_python()

    def run(self, job: Job) -> JobResult:
        with self._call(job.id) as stop:
            self._database.prune_outcomes()
            try:
                outcome = self._commit(stop, lambda transaction: _run_once(job, transaction))
            except Failure as failure:
                outcome = {"error": str(failure)}
                self._commit(Stop(), lambda transaction: _record(job, outcome, transaction))
        if "error" in outcome:
            raise Failure(outcome["error"])
        return JobResult(outcome["rows"])

    def cancel(self, job_id: str) -> None:
        if stop := self._calls.get(job_id):
            stop.pull(Failure("The job was cancelled."))

    def preview(self, query: str, *, max_rows: int, seconds: float) -> Preview:
        with self._call() as stop:
            timer = threading.Timer(
                seconds, stop.pull, [Failure(f"The preview took more than {seconds:g} seconds.")]
            )
            timer.start()
            try:
                result = self._commit(
                    stop, lambda transaction: _preview(query, max_rows, transaction), read_only=True
                )
            finally:
                timer.cancel()
        return Preview(result.described(), result.as_json())

    def describe(self, target: Target) -> Table | None:
        entry = self._entries().get(Key(target))
        if not entry or entry.kind == Kind.DATASET:
            return None
        columns = tuple(Column(field.name, str(field.type), field.description) for field in entry.fields)
        return Table(target, TableKind(entry.kind), columns, entry.description)

    def list_tables(self) -> list[Table]:
        return [
            Table(key.target, TableKind(entry.kind), description=entry.description)
            for key, entry in sorted(self._entries().items())
            if key.target.name and not key.is_routine
        ]

    def create_datasets(self, targets: Iterable[Target], *, location: str) -> None:
        missing = {Key(target).dataset for target in targets} - self._entries().keys()

        def create(transaction: Transaction) -> None:
            for key in missing:
                if ddl.make_room(key, Kind.DATASET, exp.Create(exists=True), Scope(transaction.catalog, "")):
                    transaction.catalog.changes[key] = Entry(Kind.DATASET)

        if missing:
            with self._call() as stop:
                self._commit(stop, create)

    def set_metadata(self, target: Target, metadata: Metadata) -> None:
        """Keeps the descriptions of the table and of its top-level columns."""

        def update(transaction: Transaction) -> None:
            entry = transaction.catalog.require(Key(target))
            texts = {path[0].lower(): text for path, text in metadata.columns.items() if len(path) == 1}
            fields = (f._replace(description=texts.get(f.name.lower(), f.description)) for f in entry.fields)
            description = metadata.description or entry.description
            transaction.catalog.changes[Key(target)] = replace(
                entry, description=description, fields=tuple(fields)
            )

        with self._call() as stop:
            self._commit(stop, update)

    def close(self) -> None:
        with self._calls_changed:
            if self._closed:
                return
            self._closed = True
            for stop in self._calls.values():
                stop.pull(Abandoned("The warehouse was closed."))
            self._calls_changed.notify_all()
            self._calls_changed.wait_for(lambda: not self._calls)
        self._database.release()

    def _entries(self) -> dict[Key, Entry]:
        if self._closed:
            raise Abandoned("The warehouse was closed.")
        return self._database.entries

    @contextmanager
    def _call(self, job_id: str | None = None) -> Iterator[Stop]:
        """Make a call known to `cancel` and `close`. A job that is already running is waited for."""
        stop = Stop()
        key = stop if job_id is None else job_id
        with self._calls_changed:
            self._calls_changed.wait_for(lambda: self._closed or key not in self._calls)
            if self._closed:
                raise Abandoned("The warehouse was closed.")
            self._calls[key] = stop
        try:
            yield stop
        finally:
            with self._calls_changed:
                del self._calls[key]
                self._calls_changed.notify_all()

    def _commit(
        self, stop: Stop, work: Callable[[Transaction], Outcome], *, read_only: bool = False
    ) -> Outcome:
        """Do the work in one transaction, starting over for as long as others get in its way."""
        pause = 0.005
        while True:
            try:
                with closing(Transaction(self._database, stop, read_only=read_only)) as transaction:
                    outcome = work(transaction)
                    transaction.commit()
                    return outcome
            except Conflict:
                stop.pulled.wait(random.uniform(0, pause))
                pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
            except Stopped:
                raise stop.reason from None
            except RecursionError:
                raise Failure("The SQL is nested too deeply.") from None


def _run_once(job: Job, transaction: Transaction) -> dict[str, Any]:
    if recorded := transaction.read(f"SELECT outcome FROM own.outcomes WHERE job = {string_sql(job.id)}"):
        return json.loads(recorded[0][0])
    result = Interpreter(transaction, job.default_database, keep_rows=MAX_JOB_ROWS).run(job.script)
    outcome = {"rows": result.as_json()}
    _record(job, outcome, transaction)
    return outcome


def _record(job: Job, outcome: dict[str, Any], transaction: Transaction) -> None:
    values = f"{string_sql(job.id)}, {string_sql(json.dumps(outcome))}, {time.time()}"
    transaction.write(f"INSERT INTO own.outcomes VALUES ({values})")


def _preview(text: str, max_rows: int, transaction: Transaction) -> Result:
    statements = read_script(text)
    if [statement.kind for statement in statements] != ["SQL"] or not isinstance(
        node := statements[0].expressions[0], exp.Query
    ):
        raise Failure("A preview runs one query, and nothing that could write.")
    scope = Scope(transaction.catalog, "")
    query = stored_query(scope.query(node), scope)
    return Result(query.columns, transaction.read(f"SELECT * FROM ({query.sql}) LIMIT {max_rows}"))
