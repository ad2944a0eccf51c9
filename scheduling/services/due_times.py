"""Settling due times: each one starts its work or not, and leaves a row that says which."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from scheduling import cron
from scheduling.actors import SCHEDULER
from scheduling.models import Configuration, DueTime, Freeze, ReleaseConfig, Run, Trigger, WorkflowConfig
from scheduling.selectors.waiting import active_compiles
from scheduling.services import alerts
from scheduling.services.editing import reason_of
from scheduling.services.prompts import prompt
from scheduling.services.results import release_compile
from scheduling.services.runs import NoLiveResult, enqueue, follow_live, new_run

logger = logging.getLogger(__name__)

Outcome = DueTime.Outcome

SUMMED_UP = {Outcome.PAUSED, Outcome.FROZEN, Outcome.MISSED}  # consecutive ones share a row


def settle(
    configuration: ReleaseConfig | WorkflowConfig, now: datetime, catch_up: timedelta, freezes: list[Freeze]
) -> None:
    """Account for every due time up to now. The caller holds the configuration's lock."""
    try:
        passed, upcoming = _passed(configuration, now)
    except ValueError as error:
        # Stored past the checks. It stops here, and holds up no other schedule.
        _record(configuration, [configuration.next_due_at or now], Outcome.FAILED_TO_START, str(error))
        passed, upcoming = [], None
    Configuration.objects.filter(pk=configuration.pk).update(next_due_at=upcoming)
    if passed:  # an edit made by a slow clock can bring back a due time that is already settled
        settled = set(configuration.due_times.filter(due_at__gte=passed[0]).values_list("due_at", flat=True))
        passed = [moment for moment in passed if moment not in settled]
    if not passed or _held(configuration, passed, freezes):
        return
    missed = passed if now - passed[-1] > catch_up else passed[:-1]
    _record(configuration, missed, Outcome.MISSED, "The scheduler was not running.")
    if missed is not passed:
        _fire(configuration, passed[-1], Trigger.SCHEDULE)


def restart_schedule(edited: Configuration, stored: Configuration | None, now: datetime) -> datetime | None:
    """The next due time, counted from now. Any that the tick has not reached yet are recorded, not run."""
    if stored and stored.next_due_at and stored.next_due_at <= now:
        with suppress(ValueError):
            passed, _ = _passed(stored, now)
            if not _held(stored, passed, []):
                _record(
                    stored, passed, Outcome.MISSED, "The schedule was changed before the scheduler got to it."
                )
    return cron.next_run(edited.cron, edited.time_zone, now) if edited.cron else None


def start_followers(run: Run) -> None:
    """A successful run is a due time for each workflow that starts after its own."""
    now, followers = timezone.now(), WorkflowConfig.objects.filter(after=run.workflow_id or 0)
    if not followers.exists():  # far cheaper than the query that locks and loads them
        return
    for follower in followers.select_for_update(no_key=True):
        if not _held(follower, [now], list(Freeze.objects.in_force(now))):
            _fire(follower, now, Trigger.UPSTREAM)
            prompt(Run, run.queue)


def _passed(configuration: Configuration, now: datetime) -> tuple[list[datetime], datetime]:
    assert configuration.next_due_at is not None
    passed = [configuration.next_due_at]
    later = cron.due_times(configuration.cron, configuration.time_zone, configuration.next_due_at)
    while (upcoming := next(later)) <= now:
        passed.append(upcoming)
    return passed, upcoming


def _held(configuration: Configuration, times: list[datetime], freezes: list[Freeze]) -> bool:
    freeze = next(
        (each for each in freezes if each.repository_id in (None, configuration.repository_id)), None
    )
    if configuration.paused:
        _record(configuration, times, Outcome.PAUSED)
    elif freeze:
        _record(configuration, times, Outcome.FROZEN, freeze.reason, freeze=freeze)
    return configuration.paused or freeze is not None


def _fire(configuration: ReleaseConfig | WorkflowConfig, due_at: datetime, trigger: Trigger) -> None:
    try:
        with transaction.atomic():
            _start_unless_overlapping(configuration, due_at, trigger)
    except NoLiveResult as error:
        _record(configuration, [due_at], Outcome.NO_LIVE_RESULT, reason_of(error))
    except ValidationError as error:
        _record(configuration, [due_at], Outcome.FAILED_TO_START, reason_of(error))
    except (OperationalError, InterfaceError):
        raise  # nothing is stored, so the next tick tries again
    except Exception as error:
        logger.exception("Could not start %s", configuration)
        _record(configuration, [due_at], Outcome.FAILED_TO_START, f"Unexpected {type(error).__name__}.")


def _start_unless_overlapping(
    configuration: ReleaseConfig | WorkflowConfig, due_at: datetime, trigger: Trigger
) -> None:
    if isinstance(configuration, ReleaseConfig):
        unfinished = [f"compile {result}" for result in active_compiles(configuration)]
    else:
        active = Run.objects.filter(workflow=configuration, finished_at=None).order_by()
        unfinished = [f"run #{pk}" for pk in sorted(active.values_list("pk", flat=True))]
    reason = f"Still unfinished: {', '.join(unfinished)}." if unfinished else ""
    if len(unfinished) > configuration.queue_overlap:
        _record(configuration, [due_at], Outcome.SKIPPED, reason)
        return
    outcome = Outcome.QUEUED if unfinished else Outcome.RAN
    if isinstance(configuration, ReleaseConfig):
        result = release_compile(actor=SCHEDULER, release=configuration, due_at=due_at)
        _record(configuration, [due_at], outcome, reason, result=result)
    else:
        run = new_run(configuration)
        follow_live(SCHEDULER, run, configuration)
        enqueue(SCHEDULER, run, trigger=trigger, due_at=due_at)
        _record(configuration, [due_at], outcome, reason, run=run)


def _record(
    configuration: Configuration, times: list[datetime], outcome: Outcome, reason: str = "", **links: Any
) -> None:
    if not times:
        return
    # A release that is skipped is compiling already, so nothing is amiss.
    is_compiling = outcome == Outcome.SKIPPED and configuration.kind == Configuration.Kind.RELEASE
    if outcome in DueTime.WENT_WRONG and not is_compiling:
        alerts.did_not_start(configuration, times[-1], f"{outcome.label}. {reason}")
    previous = configuration.due_times.first() if outcome in SUMMED_UP else None
    cause = (outcome, reason, links.get("freeze"))
    if previous and (previous.outcome, previous.reason, previous.freeze) == cause:
        previous.count += len(times)
        previous.last_due_at = times[-1]
        previous.save(update_fields=["count", "last_due_at"])
    else:
        configuration.due_times.create(
            due_at=times[0], last_due_at=times[-1], count=len(times), outcome=outcome, reason=reason, **links
        )
