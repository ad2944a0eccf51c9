"""Runs a graph's selected actions on a warehouse, in order and in parallel.

Worker threads perform the actions. The calling thread alone decides what starts and writes the recorder.
"""

import logging
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from queue import Empty, SimpleQueue
from threading import Event

from scheduling.core.errors import Abandoned, Failure, TryLater
from scheduling.core.graph import Action, Kind
from scheduling.core.targets import Target
from scheduling.engines.base import ActionReport, ActionState, Recorder, RunPlan
from scheduling.engines.builtin.actions import perform
from scheduling.engines.builtin.attempt import CANCELLED, Attempt, Context
from scheduling.warehouses.base import Warehouse

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.025
RECORD_SECONDS = 0.1  # reports gather for this long, to share a transaction
INTERRUPT_SECONDS = 0.5  # a cancel that overtakes its job does nothing, so it is repeated


def advance(run: RunPlan, warehouse: Warehouse, recorder: Recorder) -> None:
    """Take a run from wherever it stands to its end, or until the warehouse says to try later."""
    _Runner(run, warehouse, recorder).advance()


class _Runner:
    def __init__(self, run: RunPlan, warehouse: Warehouse, recorder: Recorder) -> None:
        self.run = run
        self.recorder = recorder
        # From the workers: a report with an event to set once it is stored, or why an attempt broke off.
        self.inbox: SimpleQueue[tuple[ActionReport, Event | Exception | None]] = SimpleQueue()
        self.context = Context(run, warehouse, lambda report, stored: self.inbox.put((report, stored)))
        self.pool = ThreadPoolExecutor(run.max_parallel, thread_name_prefix=f"run-{run.key}")
        self.actions = {
            action.target: action for action in run.actions if action.kind is not Kind.DECLARATION
        }
        self.reports = {target: run.reports.get(target, ActionReport(target)) for target in self.actions}
        # Actions that aren't selected stay in the order, so that a failure is felt through them.
        self.dependencies = {
            target: run.graph.dependencies_of(target)
            for target in [*self.actions, *run.graph.upstream(self.actions)]
        }
        self.order = TopologicalSorter(self.dependencies)
        self.blockers: dict[Target, Target] = {}  # the action at the root of each one's lack of success
        self.ready: deque[Action] = deque()
        self.running: dict[Target, Attempt] = {}
        self.unrecorded: dict[Target, ActionReport] = {}
        self.awaiting_record: list[Event] = []
        self.next_record = time.monotonic() + RECORD_SECONDS
        self.next_interrupt = 0.0
        self.try_later: TryLater | None = None
        self.datasets_exist = False

    def advance(self) -> None:
        try:
            self.order.prepare()
        except CycleError as error:
            raise Failure(
                f"These actions depend on each other: {' → '.join(map(str, error.args[1]))}"
            ) from None
        try:
            self._watch_for_cancel()
            self._create_datasets()
            self._start_what_is_ready()
            while self.running:
                self._record(force=False)
                self._receive()
                self._watch_for_cancel()
                self._start_what_is_ready()
            self._record(force=True)
        finally:
            self.context.abandoned.set()
            self.pool.shutdown(wait=False)
        if self.try_later:
            raise self.try_later

    def _create_datasets(self) -> None:
        targets = [target for target, report in self.reports.items() if not report.state.finished]
        if targets and not self.context.cancelled.is_set():
            # If one can't be made, each action tries for its own, and only those that lack it fail.
            with suppress(Failure):
                self.context.warehouse.create_datasets(targets, location=self.context.location)
                self.datasets_exist = True

    def _start_what_is_ready(self) -> None:
        while True:
            if targets := self.order.get_ready():
                for target in targets:
                    self._consider(target)
            elif self.ready and len(self.running) < self.run.max_parallel and not self.try_later:
                self._start(self.ready.popleft())
            else:
                return

    def _consider(self, target: Target) -> None:
        """Settle or queue an action whose dependencies are all over."""
        blocked = (self.blockers[each] for each in self.dependencies[target] if each in self.blockers)
        if blocker := next(blocked, None):
            self.blockers[target] = blocker
        report = self.reports.get(target)
        if report is None:
            self.order.done(target)
        elif report.state.finished:
            self._release_dependents(report)
        elif report.state is ActionState.RUNNING:
            self.ready.appendleft(self.actions[target])
        elif self.actions[target].disabled:
            self._finish(replace(report, state=ActionState.DISABLED))
        elif blocker:
            outcome = self.reports[blocker].state
            reason = "failed" if outcome is ActionState.FAILED else f"was {outcome}"
            self._finish(
                replace(report, state=ActionState.SKIPPED, error=f"Skipped because {blocker} {reason}.")
            )
        else:
            self.ready.append(self.actions[target])

    def _start(self, action: Action) -> None:
        report = self.reports[action.target]
        if self.context.cancelled.is_set() and report.state is ActionState.PENDING:
            self._finish(replace(report, state=ActionState.CANCELLED, error=CANCELLED))
            return
        attempt = Attempt(self.context, action, report)
        if attempt.resumed:
            attempt.update(bytes_billed=None)  # its jobs report their bytes again
        else:
            now = datetime.now(UTC)
            attempt.report = ActionReport(action.target, ActionState.RUNNING, report.attempt, started_at=now)
        self.running[action.target] = attempt
        self.unrecorded[action.target] = attempt.report
        self.pool.submit(copy_context().run, self._work, attempt)  # so that its log lines name the run

    def _work(self, attempt: Attempt) -> None:
        """The one method that runs in a worker thread."""
        try:
            with attempt.followed():
                if not self.datasets_exist and not attempt.resumed:
                    attempt.warehouse.create_datasets([attempt.action.target], location=self.context.location)
                perform(attempt)
            attempt.update(state=ActionState.SUCCEEDED)
        except Failure as failure:
            attempt.fail(failure)
        except (TryLater, Abandoned) as interruption:
            self.inbox.put((attempt.report, interruption))
            return
        except Exception as error:
            if attempt.may_have_job_running:  # to call it failed would let it start again
                self.inbox.put((attempt.report, error))
                return
            logger.exception("Could not perform %s", attempt.action.target)
            reason = (
                f"Formbeat hit an internal error ({type(error).__name__}). The server's log has the details."
            )
            attempt.update(state=ActionState.FAILED, error=reason)
        self.inbox.put((replace(attempt.report, finished_at=datetime.now(UTC)), None))

    def _receive(self) -> None:
        try:
            messages = [self.inbox.get(timeout=POLL_SECONDS)]
        except Empty:
            return
        messages += [self.inbox.get() for _ in range(self.inbox.qsize())]
        for report, signal in messages:
            self.unrecorded[report.target] = report
            match signal:
                case TryLater():
                    self.try_later = signal
                    del self.running[report.target]
                case Exception():
                    raise signal
                case Event():
                    self.awaiting_record.append(signal)
                case None if report.state.finished:
                    del self.running[report.target]
                    self._finish(report)

    def _finish(self, report: ActionReport) -> None:
        self.reports[report.target] = self.unrecorded[report.target] = report
        self._release_dependents(report)

    def _release_dependents(self, report: ActionReport) -> None:
        if report.state is ActionState.SUCCEEDED:
            self.blockers.pop(report.target, None)
        elif report.state is not ActionState.DISABLED:
            self.blockers.setdefault(report.target, report.target)
        self.order.done(report.target)

    def _record(self, *, force: bool) -> None:
        if self.unrecorded and (force or self.awaiting_record or time.monotonic() >= self.next_record):
            self.recorder.record(list(self.unrecorded.values()))
            self.unrecorded.clear()
            self.next_record = time.monotonic() + RECORD_SECONDS
            while self.awaiting_record:
                self.awaiting_record.pop().set()

    def _watch_for_cancel(self) -> None:
        if self.recorder.cancel_requested():
            self.context.cancelled.set()
        if self.context.cancelled.is_set() and self.running and time.monotonic() >= self.next_interrupt:
            for attempt in self.running.values():
                if attempt.report.job_id:
                    with suppress(Failure, TryLater):
                        self.context.warehouse.cancel(attempt.report.job_id)
            self.next_interrupt = time.monotonic() + INTERRUPT_SECONDS
