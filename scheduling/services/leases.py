"""Claiming work so that exactly one worker has it, and another gets it if that one dies."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, Generic, TypeVar

from django.db import DatabaseError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from scheduling.errors import Abandoned
from scheduling.models import Installation, Work

logger = logging.getLogger(__name__)

W = TypeVar("W", bound=Work)

TERM = timedelta(seconds=20)
RENEW_EVERY = 4  # seconds
CANDIDATES = 16  # rows to try for, since other workers are after the same ones

# Set when this process is shutting down: its workers let go of what they hold.
stopping = threading.Event()


def due(model: type[W]) -> QuerySet[W]:
    return model._default_manager.filter(wake_at__lte=timezone.now()).order_by("wake_at")


def wake(rows: QuerySet[W]) -> int:
    """Make sleeping rows due now. A row that a worker holds is left to that worker."""
    return rows.filter(finished_at=None, lease=None).update(wake_at=timezone.now())


@contextmanager
def turnstile() -> Iterator[None]:
    """A transaction that no other turnstile overlaps, to be entered before any other lock is taken.

    Deciding to wait and waking the waiters both happen in one, so that no wake-up is lost, and
    two runs can't each find the other not yet started.
    """
    with transaction.atomic():
        if connection.features.has_select_for_update:  # on SQLite, every transaction is alone anyway
            Installation.load(lock=True)
        yield


class Lease(Generic[W]):
    def __init__(self, row: W) -> None:
        self.row = row
        self.held = type(row)._default_manager.filter(pk=row.pk, lease=row.lease)

    @classmethod
    def claim(cls, rows: QuerySet[W], queue: str) -> "Lease[W] | None":
        """Take the row that has been due the longest. The count of updated rows picks the winner."""
        token = uuid.uuid4()
        while candidates := list(
            due(rows.model).filter(queue=queue).values_list("pk", flat=True)[:CANDIDATES]
        ):
            for pk in candidates:
                if due(rows.model).filter(pk=pk).update(lease=token, wake_at=timezone.now() + TERM):
                    return cls(rows.get(pk=pk, lease=token))
        return None

    def update(self, **values: Any) -> None:
        """Write to the row and renew the lease, unless another worker has taken over."""
        values = {"wake_at": timezone.now() + TERM} | values
        if not self.held.update(**values):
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
        done = threading.Event()
        threading.Thread(target=self._renew_until, args=[done], name="lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(RENEW_EVERY):
            try:
                self.held.update(wake_at=timezone.now() + TERM)
            except DatabaseError as error:
                logger.warning("Could not renew the lease on %s: %s", self.row, error)
            finally:
                connection.close()
