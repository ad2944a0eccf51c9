"""Starting whatever is due by the clock."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from scheduling.audit.actors import SCHEDULER
from scheduling.audit.restores import may_have_forgotten
from scheduling.models import Configuration, DueTime, Freeze, ReleaseConfig, Trigger, WorkflowConfig
from scheduling.models.prepared import prepared
from scheduling.models.updates import update
from scheduling.schedules.due_times import passed_and_upcoming, record, record_missed
from scheduling.triggers.conditions import schedule_is_due
from scheduling.triggers.firing import Triggered, TriggerType, fire

CRON = TriggerType(Trigger.SCHEDULE, SCHEDULER, recurs=True)
RESTORED = "A backup was restored. This may have run before that, so it was not run again."
BATCH = 25  # schedules per transaction, so that workers and pages get their turn during a burst


def fire_due(now: datetime, catch_up: timedelta) -> None:
    if not Configuration.objects.filter(next_due_at__lte=now).exists():
        return
    releases = ReleaseConfig.objects.select_related("repository")
    workflows = WorkflowConfig.objects.select_related(
        "repository__service_account", "service_account", "release__live_result", "preparation__live_result"
    )
    # Releases first, so that a workflow that is due at the same moment waits for the compile.
    for configurations in (releases, workflows):
        while _settle_batch(configurations, now, catch_up):
            pass


@transaction.atomic
def _settle_batch(configurations: QuerySet[Any], now: datetime, catch_up: timedelta) -> int:
    # Rows that another tick holds are its to settle. SQLite ignores the clause, and has one writer.
    due = Configuration.objects.filter(kind=configurations.model.KIND, next_due_at__lte=now)
    locked = due.select_for_update(no_key=True, skip_locked=True).order_by("next_due_at")
    batch = list(locked.values_list("pk", flat=True)[:BATCH])
    freezes = list(Freeze.objects.in_force(now)) if batch else []
    for configuration in configurations.filter(pk__in=batch):
        _settle(configuration, now, catch_up, freezes)
    return len(batch)


def _settle(configuration: Triggered, now: datetime, catch_up: timedelta, freezes: list[Freeze]) -> None:
    """Account for every due time up to now."""
    passed = _advance(configuration, now)
    latest = passed.pop() if passed and now - passed[-1] <= catch_up else None
    record_missed(configuration, passed, "The scheduler was not running.", freezes)
    if latest is None:
        return
    if isinstance(configuration, ReleaseConfig):
        fire(CRON, configuration, latest, freezes)
    elif may_have_forgotten(configuration.repository, since=latest):
        record_missed(configuration, [latest], RESTORED, freezes)
    elif configuration.wait_from_schedule:
        schedule_is_due(configuration, latest, freezes)
    else:
        fire(CRON, configuration, latest, freezes)


def _advance(configuration: Triggered, now: datetime) -> list[datetime]:
    """Move the next due time past now, and return the ones that this leaves to be settled."""
    try:
        passed, upcoming = passed_and_upcoming(configuration, now)
    except ValueError as error:
        # Stored past the checks. It stops here, and holds up no other schedule.
        due_at = configuration.next_due_at or now
        record(configuration, [due_at], CRON.trigger, DueTime.Outcome.FAILED_TO_START, str(error))
        update(Configuration, {"next_due_at": None}, id=configuration.pk)
        return []
    update(Configuration, {"next_due_at": upcoming}, id=configuration.pk)
    # An edit made by a slow clock can bring back a due time that is already settled.
    settled = {each.due_at for each in _settled_since(configuration.pk, passed[0])}
    return [moment for moment in passed if moment not in settled]


@prepared
def _settled_since(configuration_id: int, moment: datetime) -> QuerySet[DueTime]:
    return DueTime.objects.filter(configuration=configuration_id, due_at__gte=moment).only("due_at")
