"""How much, and how often, a caller may send."""

import logging
import time
from http import HTTPStatus

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest

from dashboard.api.errors import ApiError, Status
from scheduling.models import User

logger = logging.getLogger(__name__)

MINUTE = 60


def read_body(request: HttpRequest, *, megabytes: int) -> bytes:
    limit = megabytes * 2**20
    body = request.read(limit + 1)
    if len(body) > limit:
        message = f"A request's body can take at most {megabytes} MB."
        raise ApiError(Status.INVALID_ARGUMENT, message, code=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    return body


def count_request(user: User) -> None:
    minute, second = divmod(int(time.time()), MINUTE)
    key = f"api-requests:{user.pk}:{minute}"
    try:
        cache.add(key, 0, timeout=2 * MINUTE)
        count = cache.incr(key)
    except Exception as error:  # the rest of Formbeat works without Redis for a while, so the API does too
        logger.warning("API requests are not being counted: %s", error)
        return
    if count > settings.API_RATE:
        message = f"Each user may send {settings.API_RATE:,} requests a minute."
        raise ApiError(Status.RESOURCE_EXHAUSTED, message, headers={"Retry-After": str(MINUTE - second)})
