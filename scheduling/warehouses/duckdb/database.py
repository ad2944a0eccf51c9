"""The DuckDB file: its settings, what it holds besides tables, and its transactions."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import duckdb

from scheduling.errors import Failure, TryLater
from scheduling.targets import Target

from .googlesql.catalog import Entry, Key
from .googlesql.signatures import PYTHON, PythonFunction

FILE_NAME = "warehouse.duckdb"
OUTCOME_SECONDS = 30 * 24 * 3600
PRUNE_EVERY_SECONDS = 24 * 3600

# The translator emits nothing that reaches outside. These settings hold even if it should.
SANDBOX: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "immediate_transaction_mode": True,  # BEGIN takes the snapshot, and not the first read
}
# A project's tables are all in the schema main, so its SQL has no name for these.
SETUP = """
SET GLOBAL TimeZone = 'UTC';
SET GLOBAL ieee_floating_point_ops = false;
SET GLOBAL catalog_error_max_schemas = 0;
SET GLOBAL lock_configuration = true;
CREATE SCHEMA IF NOT EXISTS own;
CREATE TABLE IF NOT EXISTS own.outcomes (job TEXT PRIMARY KEY, outcome TEXT, finished DOUBLE);
CREATE TABLE IF NOT EXISTS own.catalog (project TEXT, dataset TEXT, name TEXT, is_routine BOOL, entry TEXT);
"""


class Database:
    """One for each file in a process, however many warehouses have it open."""

    _open: ClassVar[dict[Path, "Database"]] = {}
    _opening: ClassVar = threading.Lock()

    def __init__(self, folder: Path, memory_limit: str) -> None:
        self.folder = folder
        self.users = 0
        self.connection = _connect(folder, memory_limit)
        rows = self.connection.execute("SELECT * FROM own.catalog").fetchall()
        # A copy of own.catalog. It is replaced and never changed, so a transaction can keep the one it saw.
        self.entries = {Key(Target(*row[:3]), row[3]): Entry.from_json(row[4]) for row in rows}
        self.lock = threading.Lock()  # makes a transaction's start and its commit agree with `entries`
        self._pruned = 0.0

    @classmethod
    def acquire(cls, folder: Path, memory_limit: str) -> "Database":
        folder = folder.resolve()
        with cls._opening:
            if folder not in cls._open:
                cls._open[folder] = cls(folder, memory_limit)
            cls._open[folder].users += 1
            return cls._open[folder]

    def release(self) -> None:
        with self._opening:
            self.users -= 1
            if not self.users:
                del self._open[self.folder]
                self.connection.close()

    def prune_outcomes(self) -> None:
        now = time.time()
        if now - self._pruned > PRUNE_EVERY_SECONDS:
            with self.lock:
                self._pruned = now
                self.connection.execute(f"DELETE FROM own.outcomes WHERE finished < {now - OUTCOME_SECONDS}")


def _connect(folder: Path, memory_limit: str) -> duckdb.DuckDBPyConnection:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        connection = duckdb.connect(folder / FILE_NAME, config={**SANDBOX, "memory_limit": memory_limit})
    except (duckdb.Error, OSError) as error:
        if "lock" in str(error).lower().split() or "used by another process" in str(error):
            raise TryLater("Another process has this repository's DuckDB file open.", seconds=2) from error
        raise Failure(f"The DuckDB file can't be opened: {error}") from error
    for name, declared in PYTHON.items():
        # The translator has checked the arguments' types, so DuckDB is told to pass any.
        register: Callable[..., object] = connection.create_function
        register(name, _callable(declared), None, declared.result.sql, null_handling="special")
    connection.execute(SETUP)
    return connection


def _callable(declared: PythonFunction) -> Callable[..., Any]:
    function, _, sees_nulls = declared

    def call(*arguments: Any) -> Any:
        return function(*arguments) if sees_nulls or None not in arguments else None

    return call
