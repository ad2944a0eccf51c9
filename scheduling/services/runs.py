"""Asking for runs, and looking after them. `running` carries them out."""

import hashlib
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from scheduling.actors import Actor
from scheduling.graph import Json
from scheduling.models import CompilationResult, Repository, Role, Run, Trigger, WorkflowConfig
from scheduling.overrides import layered
from scheduling.selectors.access import require
from scheduling.selectors.waiting import compile_is_coming
from scheduling.services.audit import audit
from scheduling.services.backends import engine_for
from scheduling.services.editing import lock
from scheduling.services.errands import errand_start
from scheduling.services.identities import check_identity, effective_account
from scheduling.services.leases import wake
from scheduling.services.plans import plan
from scheduling.services.prompts import prompt
from scheduling.services.results import release_compile, result_create

Options = Mapping[str, Any]  # values for the fields of RunOptions


class NoLiveResult(ValidationError):
    pass


def workflow_run(
    *,
    actor: Actor,
    workflow: WorkflowConfig,
    options: Options | None = None,
    compile_afresh: bool = False,
    variables: Mapping[str, str] | None = None,
    request_key: str = "",
) -> Run:
    """Run now. Options and variables apply to this run alone, and what it compiles never goes live."""

    def start() -> Run:
        lock(workflow.configuration_ptr)  # so that a tick's overlap check can't miss this run
        run = new_run(workflow, options)
        if compile_afresh or variables:
            run.result = _one_off(actor, workflow, compile_afresh, variables or {})
            changes = [f"{name} = {value}" for name, value in (variables or {}).items()]
            run.notice = f"Compiled for this run only{', with ' if changes else ''}{', '.join(changes)}."
        else:
            follow_live(actor, run, workflow)
        return run

    return start_once(actor, workflow.repository, request_key, start)


def result_run(*, actor: Actor, result: CompilationResult, options: Options, request_key: str = "") -> Run:
    """Run a given result, outside any workflow."""
    source = result.release or result.workspace or result.preparation or result.commitish
    run = Run(
        repository=result.repository,
        title=str(source)[:200],
        release=result.release,
        result=result,
        **options,
    )
    return start_once(actor, result.repository, request_key, lambda: run)


def new_run(workflow: WorkflowConfig, options: Options | None = None) -> Run:
    return Run(
        repository=workflow.repository,
        title=workflow.name,
        workflow=workflow,
        release=workflow.release,
        **{**workflow.options, **(options or {})},
    )


def follow_live(actor: Actor, run: Run, workflow: WorkflowConfig) -> None:
    """Have a run take whichever result is live when it begins."""
    release = workflow.release
    run.follows_live = release is not None or actor.trigger == Trigger.SCHEDULE
    run.result = workflow.live_result
    if release and workflow.compile_first and not release.pinned_at:
        release_compile(actor=actor, release=release, for_run=True)
    elif not run.result and not (release and compile_is_coming(release, asked_by=timezone.now())):
        raise NoLiveResult(no_live_result(run) if release else f"“{workflow.preparation}” is not deployed.")


def no_live_result(run: Run) -> str:
    if run.release is None:
        return "The release was deleted before this run began."
    newest = run.release.newest_result()
    cause = f" Its last compile failed: {newest.first_error}" if newest and newest.errors else ""
    return f"Release “{run.release}” has no live result.{cause}"


def enqueue(actor: Actor, run: Run, *, trigger: Trigger, due_at: datetime | None = None) -> Run:
    check_identity(actor, run)
    run.service_account = effective_account(run)
    run.queue = run.repository.warehouse_queue
    run.trigger, run.started_by, run.due_at = trigger, actor.user, due_at
    run.speaks_for_workflow = _speaks_for_workflow(run)
    run.created_at = run.wake_at = timezone.now()
    run.save()
    audit(
        actor,
        "started",
        run.workflow or run,
        new={"Run": str(run), "Service account": str(run.service_account or "")},
    )
    return run


def _speaks_for_workflow(run: Run) -> bool:
    if run.workflow is None:
        return False
    if run.selection.is_same_as(run.workflow.selection) and (run.follows_live or _has_live_result(run)):
        return True
    # A rerun finishes what the workflow's latest word left undone.
    latest = run.workflow.runs.filter(speaks_for_workflow=True).first() if run.rerun_of else None
    return latest is not None and latest == run.rerun_of and latest.state != Run.State.SUCCEEDED


def _has_live_result(run: Run) -> bool:
    """Asks the database, since a rollback moves the live result just before its rerun starts."""
    live = Q(release__live_result=run.result) | Q(preparation__live_result=run.result)
    return WorkflowConfig.objects.filter(live, pk=run.workflow_id or 0).exists()


def _one_off(
    actor: Actor, workflow: WorkflowConfig, afresh: bool, variables: Mapping[str, str]
) -> CompilationResult:
    """A result that belongs to no release, so that it can never be made live."""
    release, live = workflow.release, workflow.live_result
    if release is None:
        raise ValidationError("A data preparation has nothing to compile.")
    # Changing a variable must not also bring in code that was never released.
    code = live.source if live and not afresh else release
    overrides = live.overrides if live and not afresh else release.overrides
    return result_create(
        actor=actor,
        repository=workflow.repository,
        commitish=code.commitish,
        overrides=layered(overrides, {"vars": variables}),
    )


def start_once(actor: Actor, repository: Repository, request_key: str, build: Callable[[], Run]) -> Run:
    """Start a run that someone asked for. Asking again with the same key gives the same run."""
    require(actor, Role.EDITOR, repository)
    scope = f"{actor.user and actor.user.pk} {repository.pk} {request_key}"
    digest = request_key and hashlib.sha256(scope.encode()).hexdigest()
    earlier = Run.objects.filter(request_key=digest).exclude(request_key="").order_by()
    try:
        with transaction.atomic():
            if digest and (found := list(earlier)):
                return found[0]
            run = build()
            run.request_key = digest
            run.clean_fields(exclude={field.name for field in Run._meta.fields} - set(run.options))
            enqueue(actor, run, trigger=actor.trigger)
            # Planned at once, so that a bad selection is refused and the actions can be listed.
            if run.result and not run.result.is_active:
                plan(run, run.result)
            prompt(Run, run.queue)
            return run
    except IntegrityError:
        if digest and (found := list(earlier.all())):  # the twin request won the race
            return found[0]
        raise


@transaction.atomic
def run_cancel(*, actor: Actor, run: Run) -> None:
    require(actor, Role.EDITOR, run.repository)
    this_run = Run.objects.filter(pk=run.pk)
    reason = f"Cancelled by {actor.user or 'Formbeat'}."
    if not this_run.filter(finished_at=None).update(state=Run.State.CANCELING, reason=reason):
        raise ValidationError(f"Run {run} has already finished.")
    wake(this_run, run.queue)
    audit(actor, "cancelled", run)


@transaction.atomic
def run_hold(*, actor: Actor, run: Run, reason: str) -> None:
    """Keep a run from expiring or being deleted. An empty reason lifts the hold."""
    require(actor, Role.ADMIN, run.repository)
    Run.objects.filter(pk=run.pk).update(hold_reason=reason)
    audit(
        actor,
        "held" if reason else "lifted the hold on",
        run,
        {"Reason": run.hold_reason},
        {"Reason": reason},
    )


@transaction.atomic
def run_delete(*, actor: Actor, run: Run) -> None:
    require(actor, Role.ADMIN, run.repository)
    this_run = Run.objects.filter(pk=run.pk)
    for stored in this_run.select_for_update():
        if stored.is_active:
            raise ValidationError(f"Run {run} is unfinished. Cancel it first.")
        if stored.hold_reason:
            raise ValidationError(f"Run {run} is on hold: {stored.hold_reason}")
        if stored.engine_notes:
            errand_start(discard_remote, repository_id=run.repository_id, notes=stored.engine_notes)
        audit(actor, "deleted", stored, {"Ran": stored.title, "State": stored.state})
        forget_runs(this_run, ended_at=timezone.now())


def forget_runs(runs: QuerySet[Run], *, ended_at: datetime) -> None:
    """Delete runs. Their results get their usual time from the end of these runs' life."""
    CompilationResult.objects.filter(pk__in=runs.values("result"), retired_at__lt=ended_at).update(
        retired_at=ended_at
    )
    runs.delete()


def discard_remote(repository_id: int, notes: Json) -> None:
    for repository in Repository.objects.filter(pk=repository_id):
        engine_for(repository).discard(notes)
