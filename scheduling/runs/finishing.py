"""What happens when an engine has done all that it can: a retry, or the run's verdict."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from scheduling.alerts.warnings import flag_warnings
from scheduling.core.errors import Abandoned
from scheduling.engines.base import ActionState
from scheduling.models import BranchCheck, Event, Purpose, Run, RunAction
from scheduling.models.prepared import prepared
from scheduling.releases.endings import tests_ended
from scheduling.tables.suspects import review_suspects
from scheduling.work.leases import Lease, wake
from scheduling.work.locks import lock_warehouse, repository_locked

logger = logging.getLogger(__name__)

State = Run.State

FIRST_RETRY_AFTER = 30  # seconds, doubling with each attempt


@contextmanager
def exclusively(lease: Lease[Run]) -> Iterator[None]:
    """Lock the repository and the run's row, having seen any cancellation that came first."""
    with repository_locked(lease.row.repository_id):
        seen = _lock_if_held(lease.row.pk, lease.token)
        if not seen:
            raise Abandoned
        lease.row.state, lease.row.reason = seen[0]
        yield


@prepared
def _lock_if_held(run_id: int, token: UUID | None) -> QuerySet[Run, tuple[str, str]]:
    return Run.objects.filter(pk=run_id, lease=token).select_for_update().values_list("state", "reason")


def finish_run(lease: Lease[Run], *, failure: str = "") -> None:
    """`failure` is why the engine could not go on, where that is no single action's fault."""
    run = lease.row
    with exclusively(lease):
        _close_actions(run, failure)
        billed_by_state = dict(_billed_by_state(run.pk))
        state, reason = _verdict(run, set(billed_by_state), failure)
        if state == State.FAILED and not failure and _retry(lease):
            return
        only_warnings = False
        if state == State.FAILED and not failure:
            only_warnings = flag_warnings(run)
            state, reason = _verdict(run, set(billed_by_state), failure)  # so that no warning comes first
        billed = [int(total) for total in billed_by_state.values() if total is not None]
        lease.finish(
            state=state,
            reason=reason,
            only_warnings=only_warnings,
            waits_for=None,
            bytes_billed=sum(billed) if billed else None,
        )
        if run.restores is not None:  # whoever waits for a rollback reads at once what is still suspect
            review_suspects(run)
        if run.unit_tests_only:
            tests_ended(run)
        _announce(run)
        lock_warehouse(run.repository)
        if _waiters(run.pk):
            wake(Run.objects.filter(waits_for=run), run.queue)
    logger.info("%s %s", run.title, state)


@prepared
def _billed_by_state(run_id: int) -> QuerySet[RunAction, tuple[str, int | None]]:
    return RunAction.objects.filter(run=run_id).values_list("state").annotate(Sum("bytes_billed"))


@prepared
def _waiters(run_id: int) -> QuerySet[Run, tuple[int]]:
    return Run.objects.filter(waits_for=run_id).order_by().values_list("pk")


def _announce(run: Run) -> None:
    """A branch check's run is news to its check alone: it raises no alert, and records no build."""
    if run.purpose == Purpose.BRANCH_CHECK:
        wake(BranchCheck.objects.filter(result=run.result_id), run.queue)
    else:
        Event.objects.create(kind=Event.Kind.RUN_ENDED, repository=run.repository, run=run)


def _close_actions(run: Run, failure: str) -> None:
    if failure or run.started_at is None:
        run.actions.filter(state=ActionState.RUNNING).update(
            state=ActionState.FAILED, finished_at=timezone.now(), error=f"The outcome is unknown. {failure}"
        )
        run.actions.filter(state=ActionState.PENDING).update(state=ActionState.SKIPPED)


def _verdict(run: Run, states: set[str], failure: str) -> tuple[State, str]:
    if failure:
        return State.FAILED, failure
    if run.started_at and states and states <= {ActionState.SUCCEEDED, ActionState.DISABLED}:
        return State.SUCCEEDED, ""
    if run.state == State.CANCELING:
        return State.CANCELLED, run.reason
    if run.is_overdue(timezone.now()):
        return State.FAILED, f"Stopped at its time limit of {run.time_limit} min."
    if first := run.actions.filter(state=ActionState.FAILED).order_by("is_warning", "finished_at").first():
        skipped = first.is_warning and ActionState.SKIPPED in states
        consequence = " It is a warning, but actions that depend on it were skipped." if skipped else ""
        return State.FAILED, f"{first.parsed_target.name}: {first.error}"[:1000] + consequence
    return State.CANCELLED, "Cancelled outside Formbeat."


def _retry(lease: Lease[Run]) -> bool:
    """Put failed actions back in line where that is allowed and safe, with what only they blocked."""
    run = lease.row
    if not run.retries or run.is_overdue(timezone.now()):
        return False
    failed = list(run.actions.filter(state=ActionState.FAILED))
    again = [action for action in failed if action.retryable and action.attempt <= run.retries]
    if not again:
        return False
    lost = run.graph.downstream(action.parsed_target for action in failed if action not in again)
    freed = run.graph.downstream(action.parsed_target for action in again) - lost
    blank = {"state": ActionState.PENDING, "started_at": None, "finished_at": None, "error": ""}
    run.actions.filter(state=ActionState.SKIPPED, target__in=map(str, freed)).update(**blank)
    run.actions.filter(pk__in=[action.pk for action in again]).update(attempt=F("attempt") + 1, **blank)
    attempt = max(action.attempt for action in again)
    seconds = FIRST_RETRY_AFTER * 2 ** (attempt - 1)
    cause = f"{again[0].parsed_target.name}: {again[0].error}"[:1000]
    lease.release(
        seconds=seconds, reason=f"Retry {attempt} of {run.retries} follows after {seconds} s. {cause}"
    )
    return True
