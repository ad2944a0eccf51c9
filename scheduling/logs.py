"""Log lines that say which run or compile they belong to."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db.models import Model

_subject = ContextVar("subject", default="")


@contextmanager
def working_on(row: Model) -> Iterator[None]:
    token = _subject.set(f"{row._meta.model_name}={row.pk} ")
    try:
        yield
    finally:
        _subject.reset(token)


class SubjectFilter(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        record.subject = _subject.get()
        return True
