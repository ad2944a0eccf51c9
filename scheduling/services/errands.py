"""Slow calls that a page, or the scheduler, hands to a worker."""

import logging
from collections.abc import Callable
from typing import Any

from django.utils.module_loading import import_string

from scheduling.errors import TryLater
from scheduling.models import Errand, Queue, User
from scheduling.models.fields import storable
from scheduling.services.leases import Lease
from scheduling.services.prompts import prompt

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 12
LONGEST_PAUSE = 3600  # seconds


def errand_start(
    function: Callable[..., Any], *, queue: str = Queue.DEFAULT, user: User | None = None, **arguments: Any
) -> Errand:
    """Have a worker call a module-level function, whose arguments and answer are JSON.

    The call is repeated after a crash or a TryLater, so it must be safe to repeat. Only `user` may
    read the answer.
    """
    errand = Errand.objects.create(
        function=Errand.name_of(function), arguments=arguments, queue=queue, user=user
    )
    prompt(Errand, queue)
    return errand


def perform(lease: Lease[Errand]) -> None:
    lease.finish(answer=storable(import_string(lease.row.function)(**lease.row.arguments)), error="")


def postpone(lease: Lease[Errand], delay: TryLater) -> None:
    attempts = lease.row.attempts + 1
    if attempts >= MAX_ATTEMPTS:
        fail(lease, str(delay))
    else:
        seconds = min(delay.seconds * 2 ** (attempts - 1), LONGEST_PAUSE)
        lease.release(seconds=seconds, attempts=attempts, error=str(delay))


def fail(lease: Lease[Errand], reason: str) -> None:
    logger.info("%s failed: %s", lease.row.function, reason)
    lease.finish(error=storable(reason))
