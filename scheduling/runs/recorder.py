"""The database as an engine sees it."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

from django.utils import timezone

from scheduling.backends.google import has_grant
from scheduling.core.errors import Abandoned
from scheduling.engines.base import ActionReport, ActionState
from scheduling.models import CompilationResult, Run, RunAction
from scheduling.models.runs import stored_values
from scheduling.models.updates import update_many
from scheduling.work import leases

logger = logging.getLogger(__name__)

LOOK_EVERY = 0.25  # seconds between looks for a cancellation, a takeover or a revocation


class DatabaseRecorder:
    def __init__(self, lease: leases.Lease[Run]) -> None:
        self.lease = lease
        self.run = lease.row
        self.looked_at = time.monotonic()
        self.had_grant = self._has_grant()

    def record(self, reports: Sequence[ActionReport]) -> None:
        run_id = self.run.pk
        changes = [(stored_values(each), {"run": run_id, "target": str(each.target)}) for each in reports]
        with self.lease.fence():
            update_many(RunAction, changes)
        self.clear_delay()
        for report in reports:
            if report.state is ActionState.FAILED:
                logger.info("%s failed", report.target)

    def clear_delay(self) -> None:
        """Only once the engine is moving again, so that the reason stays on the page between its tries."""
        if self.run.delay:
            self.lease.update(delay="")
        if self.run.reason and self.lease.held.filter(state=Run.State.RUNNING).update(reason=""):
            self.run.reason = ""

    def note(self, notes: Mapping[str, Any]) -> None:
        self.lease.update(engine_notes=notes)

    def replace_compilation(self, remote_name: str) -> None:
        with self.lease.fence():
            CompilationResult.objects.filter(runs=self.run).update(remote_name=remote_name)

    def cancel_requested(self) -> bool:
        if leases.stopping.is_set():
            raise Abandoned
        if time.monotonic() - self.looked_at > LOOK_EVERY:
            self.looked_at = time.monotonic()
            if (state := self.lease.held.values_list("state", flat=True).first()) is None:
                raise Abandoned
            self.run.state = state
            if self.had_grant and not self._has_grant():
                raise Abandoned  # this engine holds the user's token, and the next will be opened without it
        return self.run.state == Run.State.CANCELING or self.run.is_overdue(timezone.now())

    def _has_grant(self) -> bool:
        return self.run.run_as_user_id is not None and has_grant(self.run.run_as_user_id)
