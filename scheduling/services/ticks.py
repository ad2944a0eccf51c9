"""Beat's tick: settle what is due, and prompt workers for whatever is waiting."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from scheduling.models import Configuration, Freeze, Installation, ReleaseConfig, WorkflowConfig
from scheduling.services.due_times import settle
from scheduling.services.workers import LANES

BATCH = 25  # schedules per transaction, so that workers and pages get their turn during a burst
PULSE_EVERY = timedelta(seconds=5)


def tick(now: datetime) -> None:
    installation = Installation.load()
    if installation.last_tick_at is None or abs(now - installation.last_tick_at) >= PULSE_EVERY:
        Installation.objects.update(last_tick_at=now)
    if Configuration.objects.filter(next_due_at__lte=now).exists():
        releases = ReleaseConfig.objects.select_related("repository")
        workflows = WorkflowConfig.objects.select_related(
            "repository__service_account",
            "service_account",
            "release__live_result",
            "preparation__live_result",
        )
        # Releases first, so that a workflow that is due at the same moment waits for the compile.
        for configurations in (releases, workflows):
            while _settle_batch(configurations, now, installation.catch_up_window):
                pass
    for lane in LANES.values():
        lane.prompt_if_due()


@transaction.atomic
def _settle_batch(configurations: QuerySet[Any], now: datetime, catch_up: timedelta) -> int:
    # Rows that another tick holds are its to settle. SQLite ignores the clause, and has one writer.
    due = Configuration.objects.filter(kind=configurations.model.KIND, next_due_at__lte=now)
    locked = due.select_for_update(no_key=True, skip_locked=True).order_by("next_due_at")
    batch = list(locked.values_list("pk", flat=True)[:BATCH])
    freezes = list(Freeze.objects.in_force(now)) if batch else []
    for configuration in configurations.filter(pk__in=batch):
        settle(configuration, now, catch_up, freezes)
    return len(batch)
