"""Celery messages. Each only says "look now": the rows hold the work, so losing one costs a tick."""

import logging
from functools import partial

from celery import current_app
from django.db import transaction
from kombu.exceptions import OperationalError

from scheduling.models import Work

logger = logging.getLogger(__name__)

STALE_AFTER = 10  # seconds; by then a later tick has sent another


def prompt(model: type[Work], queue: str) -> None:
    """Ask a worker to look for due rows of this kind, once the current transaction has committed."""
    transaction.on_commit(partial(_send, model.__name__, queue))


def _send(kind: str, queue: str) -> None:
    try:
        current_app.send_task("scheduling.tasks.work", (kind, queue), queue=queue, expires=STALE_AFTER)
    except OperationalError as error:
        logger.warning("The broker is away, so work waits for a later tick: %s", error)
