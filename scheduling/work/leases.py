"""Claiming work so that exactly one worker has it, and another gets it if that one dies."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

from django.db import Error, InterfaceError, InternalError, OperationalError, connection, transaction
from django.db.models import Count, QuerySet
from django.utils import timezone

from scheduling.core.errors import Abandoned
from scheduling.models import Work
from scheduling.models.prepared import prepared
from scheduling.models.updates import save_fields, update
from scheduling.work.messages import notify_workers

logger = logging.getLogger(__name__)

W = TypeVar("W", bound=Work)
Tokens = list[uuid.UUID | None]

TERM = timedelta(seconds=20)
RENEW_EVERY = 4  # seconds
# The database went away, or ended a transaction that had stalled. That is not the work's fault.
DATABASE_TROUBLE = (OperationalError, InterfaceError, InternalError)

# Set when this process is shutting down: its workers let go of what they hold.
stopping = threading.Event()
_in_use: dict[uuid.UUID | None, "Lease[Any]"] = {}  # by token: what this process's threads are working on


def due(rows: QuerySet[W]) -> QuerySet[W]:
    return _due(rows, timezone.now(), list(_in_use))


def count_due(model: type[Work]) -> dict[str, int]:
    """By queue."""
    return dict(_counts(model, timezone.now(), list(_in_use)))


def _due(rows: QuerySet[W], now: datetime, in_use: Tokens) -> QuerySet[W]:
    """A process never takes over from itself, though a long write or a laptop's sleep outlasts a lease."""
    return rows.filter(wake_at__lte=now).exclude(lease__in=in_use).order_by("wake_at")


@prepared
def _counts(model: type[Work], now: datetime, in_use: Tokens) -> QuerySet[Work, tuple[str, int]]:
    return (
        _due(model._default_manager.all(), now, in_use).order_by().values_list("queue").annotate(Count("pk"))
    )


def _longest_due(
    rows: QuerySet[W], queue: str, now: datetime, in_use: Tokens, *, lock: bool
) -> QuerySet[Any, Any]:
    rows = _due(rows.filter(queue=queue), now, in_use)
    if lock:
        return rows.select_for_update(skip_locked=True, no_key=True, of=["self"])[:1]
    return rows.values_list("pk")[:1]


def wake(rows: QuerySet[W], queue: str) -> None:
    """Make sleeping rows due now, and notify a worker. A row that a worker holds is left to that worker."""
    if rows.filter(finished_at=None, lease=None).update(wake_at=timezone.now()):
        notify_workers(rows.model, queue)


class Lease(Generic[W]):
    def __init__(self, row: W) -> None:
        self.row = row
        self.token = row.lease

    @cached_property
    def held(self) -> QuerySet[W]:
        return type(self.row)._default_manager.filter(pk=self.row.pk, lease=self.token)

    def update(self, **values: Any) -> None:
        """Write to the row and renew the lease, unless another worker has taken over."""
        values = {"wake_at": timezone.now() + TERM} | values
        if not update(type(self.row), values, id=self.row.pk, lease=self.token):
            raise Abandoned
        for name, value in values.items():
            setattr(self.row, name, value)

    @contextmanager
    def fence(self) -> Iterator[None]:
        """A transaction that only the holder can enter, and during which nobody can take over."""
        with transaction.atomic():
            self.update()
            yield

    def release(self, *, seconds: float, **values: Any) -> None:
        self.update(lease=None, wake_at=timezone.now() + timedelta(seconds=seconds), **values)

    def finish(self, **values: Any) -> None:
        self.update(lease=None, wake_at=None, finished_at=timezone.now(), **values)

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        _in_use[self.token] = self
        try:
            yield
        finally:
            del _in_use[self.token]


class Claimer(Generic[W]):
    """Hands out leases on these rows."""

    def __init__(self, rows: QuerySet[W]) -> None:
        self._longest_due = prepared(partial(_longest_due, rows))

    def claim(self, queue: str) -> Lease[W] | None:
        """Take the row that has been due the longest."""
        longest_due = partial(self._longest_due, queue, timezone.now(), list(_in_use))
        if not longest_due(lock=False):  # looking needs no turn at SQLite's one write lock
            return None
        with transaction.atomic():
            if not (found := longest_due(lock=True)):
                return None
            [row] = found
            row.takeovers = row.takeovers + 1 if row.lease else 0
            row.lease = uuid.uuid4()
            row.wake_at = timezone.now() + TERM
            save_fields(row, "takeovers", "lease", "wake_at")
        return Lease(row)


def keep_renewing() -> None:
    """One thread, with one connection, renews all of a worker's leases."""
    while True:
        time.sleep(RENEW_EVERY)
        try:
            renew()
        except Error as error:
            logger.warning("Could not renew the leases: %s", error)
            connection.close()


def renew() -> None:
    leases = _in_use.copy()
    for model in {type(lease.row) for lease in leases.values()}:
        rows = model._default_manager
        # A locked row is being written by its holder, which renews it too.
        held = rows.filter(wake_at__isnull=False, lease__in=leases).select_for_update(
            skip_locked=True, no_key=True
        )
        with transaction.atomic():
            rows.filter(pk__in=held.values("pk")).update(wake_at=timezone.now() + TERM)


def release_all() -> None:
    """For a process about to exit, so that nobody has to wait for its leases to run out."""
    for lease in _in_use.copy().values():
        with suppress(Abandoned, Error):
            lease.release(seconds=0)
