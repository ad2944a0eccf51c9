import uuid
from dataclasses import fields
from datetime import datetime, timedelta

from django.db import models
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from scheduling.core.graph import Graph, Kind
from scheduling.core.targets import Target
from scheduling.core.wording import clipped
from scheduling.engines.base import ActionReport, ActionState
from scheduling.models.fields import storable
from scheduling.models.long_lists import BLOCK
from scheduling.models.options import RunOptions
from scheduling.models.tables import Table
from scheduling.models.work import Trigger, Work

# The parts of an ActionReport that a RunAction stores unchanged.
REPORT_FIELDS = [field.name for field in fields(ActionReport) if field.name != "target"]


class Purpose(models.TextChoices):
    """What a run is for. Only a full run says whether its workflow works."""

    FULL = "full", "Full run"
    PARTIAL = "partial", "Partial run"
    BACKFILL = "backfill"
    BRANCH_CHECK = "branch_check", "Branch check"
    ONE_OFF = "one_off", "One-off run"


class Timed(models.Model):
    started_at = models.DateTimeField(null=True, editable=False)
    finished_at: "models.DateTimeField[datetime | None, datetime | None]"

    class Meta:
        abstract = True

    @property
    def duration(self) -> timedelta | None:
        return (self.finished_at or timezone.now()) - self.started_at if self.started_at else None


class Run(Work, Timed, RunOptions):
    """A workflow invocation, however it was started."""

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        CANCELING = "canceling", "Cancelling"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    # It did all of its work, though perhaps with warnings.
    PASSED = Q(state=State.SUCCEEDED) | Q(only_warnings=True)
    # What a list of runs, joined to their results, leaves unread.
    BULKY = ("engine_notes", "allowed_tables", "result__commits", "result__errors", "result__overrides")

    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    repository = models.ForeignKey("Repository", models.CASCADE, related_name="runs", db_index=False)
    title = models.CharField(max_length=200)  # what ran, which outlives a deleted configuration
    workflow = models.ForeignKey(
        "WorkflowConfig", models.SET_NULL, null=True, related_name="runs", db_index=False
    )
    release = models.ForeignKey("ReleaseConfig", models.SET_NULL, null=True, related_name="runs")
    result = models.ForeignKey("CompilationResult", models.RESTRICT, null=True, related_name="runs")
    follows_live = models.BooleanField(default=False)  # takes whichever result is live when it begins
    trigger = models.CharField(max_length=16, choices=Trigger)
    started_by = models.ForeignKey("User", models.SET_NULL, null=True, related_name="+")
    due_at = models.DateTimeField(null=True)
    purpose = models.CharField(max_length=16, choices=Purpose, default=Purpose.ONE_OFF)
    rerun_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="reruns")
    is_partial_rerun = models.BooleanField(default=False)
    # A backfill is one run with no actions. Its parts do the work, and are listed only on its page.
    has_parts = models.BooleanField(default=False)
    part_of = models.ForeignKey("self", models.CASCADE, null=True, related_name="parts", db_index=False)
    allowed_tables = models.JSONField(default=list)  # others' tables, which an admin has let this run write
    # Only for a rollback: each table to restore first, and the run that first spoilt it.
    restores = models.JSONField(null=True)
    build_everything = models.BooleanField(default=False)  # though it could have reused
    request_key = models.CharField(max_length=64, blank=True)  # makes a repeated request harmless

    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    # All that failed were assertions marked as warnings. Its state is still "failed", as it is at Google.
    only_warnings = models.BooleanField(default=False)
    reason = models.TextField(blank=True)  # why it is waiting, or why it did not succeed
    delay = models.TextField(blank=True)  # why the engine can't get on with it, or with its cancel
    notice = models.TextField(blank=True)  # what is unusual about its code
    waits_for = models.ForeignKey("self", models.SET_NULL, null=True, related_name="waiters")
    action_count = models.PositiveIntegerField(default=0)
    bytes_billed = models.BigIntegerField(null=True)
    reused_count = models.PositiveIntegerField(default=0)
    seconds_saved = models.FloatField(default=0)  # what the reused actions took when they were last built
    bytes_saved = models.BigIntegerField(null=True)
    fault = models.TextField(blank=True)  # what went wrong here, while only its jobs at Google are followed
    ended_jobs = models.JSONField(default=list)  # those that it has followed to their end after a fault
    engine_notes = models.JSONField(default=dict)
    hold_reason = models.CharField(max_length=500, blank=True)

    class Meta(Work.Meta):
        ordering = ["-id"]
        indexes = [
            *Work.Meta.indexes,
            models.Index(fields=["repository", "-id"]),
            models.Index(fields=["workflow", "-id"]),
            models.Index(fields=["workflow", "purpose", "-id"]),
            models.Index(fields=["workflow", "created_at", "state"]),  # covers the overview's timeline
            models.Index(fields=["title", "-id"]),
            models.Index(fields=["state", "-id"]),
            models.Index(fields=["trigger", "-id"]),
            models.Index(fields=["finished_at"]),
            models.Index(BLOCK, "created_at", name="run_by_time"),
            models.Index(name="run_active", fields=["repository"], condition=Q(finished_at=None)),
            models.Index(name="run_active_workflow", fields=["workflow"], condition=Q(finished_at=None)),
            models.Index(name="run_parts", fields=["part_of", "-id"], condition=Q(part_of__isnull=False)),
            models.Index(name="run_of_tests", fields=["result", "-id"], condition=Q(unit_tests_only=True)),
        ]
        constraints = [
            models.UniqueConstraint(
                name="one_run_per_request", fields=["request_key"], condition=~Q(request_key="")
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.repository_id, self.pk])

    @property
    def passed(self) -> bool:
        return self.state == self.State.SUCCEEDED or self.only_warnings

    @property
    def shown_state(self) -> str:
        return "warning" if self.only_warnings else self.state

    def get_state_display(self) -> str:  # type: ignore[no-redef]  # in place of the one that Django adds
        return "Warning" if self.only_warnings else self.State(self.state).label

    @property
    def graph(self) -> Graph:
        return self.result.graph if self.result else Graph({})

    def suspect_tables(self) -> QuerySet[Table]:
        """Those of its release that may hold wrong rows. Until they are settled, no success is a recovery."""
        if self.release_id is None:
            return Table.objects.none()
        return Table.objects.filter(repository=self.repository_id, rolled_back=self.release_id).exclude(
            suspect=""
        )

    def is_overdue(self, now: datetime) -> bool:
        return self.started_at is not None and now - self.started_at > self.time_allowed


class RunAction(Timed):
    run = models.ForeignKey(Run, models.CASCADE, related_name="actions", db_index=False)
    # Its run's, repeated so that the index of a table's builds can keep repositories apart.
    repository = models.ForeignKey(
        "Repository", models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    target = models.TextField()
    kind = models.CharField(max_length=32)
    writes = models.BooleanField(default=False)
    state = models.CharField(
        max_length=16, choices=[(state.value, state.title()) for state in ActionState], default="pending"
    )
    attempt = models.PositiveSmallIntegerField(default=1)
    finished_at = models.DateTimeField(null=True)
    sql = models.TextField(blank=True)
    error = models.TextField(blank=True)
    is_warning = models.BooleanField(default=False)  # a marked assertion that found rows
    is_reused = models.BooleanField(default=False)  # it succeeded, but is no build
    reason = models.TextField(blank=True)  # why it was built or reused
    retryable = models.BooleanField(default=False)
    job_id = models.TextField(blank=True)
    job_url = models.TextField(blank=True)
    bytes_billed = models.BigIntegerField(null=True)
    details = models.JSONField(default=dict)
    # Of its table, counted just after the run. Empty for a view, or if another run came first.
    rows = models.BigIntegerField(null=True)
    rows_before = models.BigIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(name="action_once_per_run", fields=["run", "target"])]
        indexes = [models.Index(name="builds_of_a_table", fields=["repository", "target", "-run"])]

    def __str__(self) -> str:
        return self.target

    @property
    def shown_state(self) -> str:
        return "warning" if self.is_warning else self.state

    @property
    def parsed_target(self) -> Target:
        return Target.parse(self.target)

    @property
    def rows_gained(self) -> int | None:
        """For an incremental table: how far its count of rows moved, which an updated row does not."""
        if self.kind != Kind.INCREMENTAL or self.rows is None or self.rows_before is None:
            return None
        return self.rows - self.rows_before

    @classmethod
    def from_report(cls, run: Run, report: ActionReport) -> "RunAction":
        return cls(
            run=run, repository_id=run.repository_id, target=str(report.target), **stored_values(report)
        )

    def as_report(self, target: Target) -> ActionReport:
        stored = {name: getattr(self, name) for name in REPORT_FIELDS}
        stored["state"] = ActionState(self.state)
        return ActionReport(target, **stored)


def stored_values(report: ActionReport) -> dict[str, object]:
    """As fields of a RunAction."""
    values = {name: getattr(report, name) for name in REPORT_FIELDS}
    return storable(values | {"error": clipped(report.error)})
