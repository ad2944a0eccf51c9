from datetime import datetime
from typing import Any, NoReturn

from django.db import models
from django.utils import timezone


class Channel(models.TextChoices):
    PAGE = "page"
    API = "api", "API"
    ADMIN = "admin"
    SCHEDULE = "schedule"
    WEBHOOK = "webhook"
    COMMAND = "command", "Command line"


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError("The audit log is append-only.")


class AuditQuerySet(models.QuerySet["AuditEntry"]):
    update = delete = _refuse

    def about(self, subject: models.Model) -> "AuditQuerySet":
        return self.filter(subject_type=subject._meta.verbose_name, subject_id=subject.pk)

    def expire_scheduled(self, *, before: datetime, limit: int) -> int:
        """What a schedule did expires with its runs. What a person did is kept for ever."""
        expired = self.filter(channel=Channel.SCHEDULE, at__lt=before).order_by("at")[:limit]
        return models.QuerySet.delete(self.filter(pk__in=expired))[0]


class AuditEntry(models.Model):
    """Names are copied, not linked, so that an entry outlives whatever it speaks of."""

    at = models.DateTimeField("time", default=timezone.now)
    username = models.CharField(max_length=150, blank=True)
    channel = models.CharField(max_length=16, choices=Channel)
    verb = models.CharField(max_length=32)
    repository_name = models.CharField("repository", max_length=100, blank=True)
    subject_type = models.CharField(max_length=64)
    subject_id = models.BigIntegerField()
    subject_name = models.TextField()
    changes = models.JSONField(default=dict)  # {label: [old, new]}

    objects = AuditQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "audit log entries"
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["subject_type", "subject_id", "verb"]),
            models.Index(fields=["channel", "at"]),
        ]

    def __str__(self) -> str:
        return f"{self.username or self.get_channel_display()} {self.verb} {self.subject_name}"

    def save(self, **kwargs: Any) -> None:
        if not self._state.adding:
            _refuse()
        super().save(**kwargs)

    delete = _refuse
