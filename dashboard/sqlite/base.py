"""A process's threads line up to write.

SQLite has no queue: a writer that finds the file locked sleeps, for up to 100 ms, and tries again. In a burst
of runs, an unlucky one would lose every time.
"""

import threading
from collections.abc import Callable
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

WRITES = ("BEGIN", "INSERT", "UPDATE", "DELETE")

_turns: dict[object, threading.Lock] = {}  # by file


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._turn: threading.Lock | None = None  # while this connection has it
        self.execute_wrappers.append(self._execute_in_turn)

    def _execute_in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if not self._turn and sql.startswith(WRITES):
            self._wait_for_turn()
        try:
            return execute(sql, *rest)
        finally:
            self._pass_turn_if_done()

    def _wait_for_turn(self) -> None:
        turn = _turns.setdefault(self.settings_dict["NAME"], threading.Lock())
        if not turn.acquire(timeout=self.settings_dict["OPTIONS"]["timeout"]):
            raise OperationalError("database is locked")
        self._turn = turn

    def _pass_turn_if_done(self) -> None:
        if self._turn and not self.connection.in_transaction:
            self._pass_turn()

    def _pass_turn(self) -> None:
        if self._turn:
            self._turn.release()
            self._turn = None

    def commit(self) -> None:
        super().commit()  # if this fails, Django rolls back
        self._pass_turn()

    def rollback(self) -> None:
        super().rollback()  # if this fails, Django closes
        self._pass_turn()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._pass_turn()
