"""One DuckDB transaction, which another thread may stop."""

import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import duckdb

from scheduling.errors import Failure

from .database import Database
from .googlesql.catalog import Catalog, Entry, Key
from .googlesql.refusals import Unsupported
from .googlesql.values import VOLATILE, string_sql

BATCH_ROWS = 2048


class Conflict(Exception):
    """Another transaction changed the same thing first. Nothing was committed, so the work can start over."""


class Stopped(Exception):
    """The transaction's Stop was pulled."""


class Stop:
    """Ends one call's work, whichever statement it is in or between."""

    def __init__(self) -> None:
        self.reason = Exception()
        self.pulled = threading.Event()
        self._cursor: duckdb.DuckDBPyConnection | None = None
        self._lock = threading.Lock()

    def pull(self, reason: Exception) -> None:
        if not self.pulled.is_set():
            self.reason = reason
            self.pulled.set()
            threading.Thread(target=self._interrupt, daemon=True).start()

    def _interrupt(self) -> None:
        # DuckDB forgets an interrupt that comes just before a statement starts, so this one insists.
        while True:
            with self._lock:
                if not self._cursor:
                    return
                self._cursor.interrupt()
            time.sleep(0.01)

    def check(self) -> None:
        if self.pulled.is_set():
            raise Stopped

    @contextmanager
    def watching(self, cursor: duckdb.DuckDBPyConnection) -> Iterator[None]:
        self._cursor = cursor
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._cursor = None


class Savepoint(NamedTuple):
    writes: int
    changes: dict[Key, Entry | None]


class Transaction:
    def __init__(self, database: Database, stop: Stop, *, read_only: bool = False) -> None:
        self.database = database
        self.stop = stop
        self.is_broken = False  # DuckDB accepts nothing but a rollback after an error
        self._writes: list[str] = []
        with database.lock:
            self._cursor = database.connection.cursor()
            self._begin(read_only=read_only)
            self.catalog = Catalog(database.entries)

    def _begin(self, *, read_only: bool = False) -> None:
        self._cursor.execute("BEGIN TRANSACTION READ ONLY" if read_only else "BEGIN TRANSACTION")

    def close(self) -> None:
        """Whatever was not committed is rolled back."""
        self._cursor.close()

    @contextmanager
    def _executing(self) -> Iterator[None]:
        try:
            with self.stop.watching(self._cursor):
                yield
        except duckdb.Error as error:
            self.is_broken = True
            self.stop.check()
            raise _translated(error) from error

    def read(self, sql: str, *, keep: int | None = None) -> list[tuple[Any, ...]]:
        """Run a query to its end, since any row may raise an error, and keep the first rows."""
        rows: list[tuple[Any, ...]] = []
        with self._executing():
            self._cursor.execute(sql)
            while batch := self._cursor.fetchmany(BATCH_ROWS):
                self.stop.check()
                rows += batch if keep is None else batch[: keep - len(rows)]
        return rows

    def write(self, sql: str) -> int:
        """Returns the number of rows that it changed."""
        with self._executing():
            row = self._cursor.execute(sql).fetchone()
        self._writes.append(sql)
        return row[0] if row else 0

    def savepoint(self) -> Savepoint:
        return Savepoint(len(self._writes), dict(self.catalog.changes))

    def roll_back_to(self, savepoint: Savepoint) -> None:
        """DuckDB has no savepoints, so this starts over and repeats the writes before it."""
        self.catalog.changes = dict(savepoint.changes)
        if not self.is_broken and savepoint.writes == len(self._writes):
            return
        kept = self._writes[: savepoint.writes]
        if any(VOLATILE.search(sql) for sql in kept):
            raise Unsupported("ROLLBACK or an exception handler after writing RAND() or GENERATE_UUID()")
        with self.database.lock:
            self._cursor.rollback()
            self._begin()
            self._require_unchanged(self.catalog.seen)
        self.is_broken, self._writes = False, []
        for sql in kept:
            self.write(sql)

    def _require_unchanged(self, keys: Iterable[Key]) -> None:
        if any(self.database.entries.get(key) is not self.catalog.committed.get(key) for key in keys):
            raise Conflict

    def commit(self) -> None:
        changes = {key: entry for key, entry in self.catalog.changes.items() if not key.is_temporary}
        for sql in self._catalog_writes(changes):
            self.write(sql)
        with self.database.lock:
            self._require_unchanged(changes)
            try:
                self._cursor.commit()
            except duckdb.Error as error:
                raise _translated(error) from error
            if changes:
                entries = self.database.entries.copy()
                for key, entry in changes.items():
                    if entry:
                        entries[key] = entry
                    else:
                        entries.pop(key, None)
                self.database.entries = entries

    def _catalog_writes(self, changes: dict[Key, Entry | None]) -> Iterator[str]:
        for key, entry in changes.items():
            before = self.catalog.committed.get(key)
            if entry == before:
                continue
            values = ", ".join([*map(string_sql, key.target), str(key.is_routine)])
            if before:
                yield f"DELETE FROM own.catalog WHERE (project, dataset, name, is_routine) = ({values})"
            if entry:
                yield f"INSERT INTO own.catalog VALUES ({values}, {string_sql(entry.as_json())})"


# What DuckDB's messages say, and what to say instead.
REWORDINGS = [
    (r"(?s)\n+(LINE \d+:|Candidate|At:|Possible solutions|Either add it|Stack Trace).*", ""),
    (r"^([A-Za-z ]+ Error: )+", ""),
    (r"Python exception occurred while executing the UDF: \w+: ", ""),
    (r"\[<class 'decimal\.(\w+)'>\]", r"NUMERIC error: \1"),
    (r"(?s)Division by zero in expression.*", "division by zero"),
    (r"(?s)More than one row returned by a subquery.*", "A scalar subquery produced more than one row"),
    (r"NOT NULL constraint failed: (.*)", r"The required column \1 can't be NULL"),
    (r"\b_t\d+\.|#[0-9a-f]{8}\b", ""),
]


def _translated(error: duckdb.Error) -> Exception:
    if isinstance(error, duckdb.TransactionException) and re.search(
        "[Cc]onflict|another transaction", str(error)
    ):
        return Conflict(str(error))
    message = str(error)
    for pattern, replacement in REWORDINGS:
        message = re.sub(pattern, replacement, message)
    if isinstance(error, duckdb.OutOfMemoryException):
        return Unsupported(f"a query beyond the memory limit: {message}")
    if isinstance(error, duckdb.NotImplementedException | duckdb.ParserException | duckdb.InternalException):
        return Unsupported(message)
    return Failure(message)
