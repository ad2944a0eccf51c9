from collections import Counter
from typing import Any

from django.db.models import Case, Count, F, QuerySet, When
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST

from dashboard.pages.runs.action_rows import COLUMNS, action_rows
from dashboard.pages.runs.timeline_chart import Timeline
from dashboard.pages.shell.forms import ReasonForm
from dashboard.pages.shell.sharing import for_anyone_alike
from dashboard.pages.shell.views import (
    Request,
    act,
    actor_of,
    confirm,
    form_pane,
    in_repository,
    page,
    paginate,
    pane,
    posted,
    repository_context,
    search_text,
)
from scheduling.core.graph import Kind
from scheduling.core.targets import Target
from scheduling.core.wording import counted
from scheduling.engines.base import ActionState
from scheduling.models import Backfill, Event, Repository, Role, Run, RunAction
from scheduling.models.expiry import Expiry
from scheduling.models.prepared import prepared
from scheduling.rollbacks.plans import has_earlier_code
from scheduling.runs.changes import Changes
from scheduling.runs.services import run_cancel, run_delete, run_hold
from scheduling.tables.builds import is_counting

REUSED = "reused"  # listed apart from the other actions that succeeded
# What needs attention comes first.
STATE_ORDER = [
    ActionState.FAILED,
    ActionState.RUNNING,
    ActionState.CANCELLED,
    ActionState.SKIPPED,
    ActionState.PENDING,
    ActionState.SUCCEEDED,
    REUSED,
    ActionState.DISABLED,
]
FAILURES_SHOWN = 3


def run_numbered(repository: Repository, pk: int, expiry: Expiry | None = None) -> Run:
    expiry = expiry or Expiry(timezone.now())
    if run := expiry.run(repository.pk, pk):
        return run
    raise Http404


def run_frame(repository: Repository, pk: int) -> tuple[Run, dict[str, Any]]:
    """A run, and what each of its tabs shows at the top."""
    expiry = Expiry(timezone.now())
    run = run_numbered(repository, pk, expiry)
    changes = None if run.is_active else Changes.since_last_good(run, expiry)
    context = {
        "run": run,
        "expires_at": expiry.of_run(run),
        "changes": changes,
        "has_earlier_code": lambda: has_earlier_code(run),
    }
    return run, context | {"reruns": [] if run.is_active else expiry.runs().filter(rerun_of=run)[:5]}


@in_repository(Role.VIEWER)
def detail(request: Request, repository: Repository, pk: int) -> HttpResponse:
    summary = for_anyone_alike(request, lambda anyone: _summary(anyone, pk))
    if isinstance(summary, Backfill):
        return redirect(summary)
    return page(request, "runs/detail.html", {"number": pk, "summary": summary})


def _summary(request: Request, pk: int) -> SafeString | Backfill:
    run, context = run_frame(request.repository, pk)
    if run.has_parts:
        return run.backfill
    counts: Counter[str] = Counter()
    for state, is_reused, count in _counts(run.pk):
        counts[REUSED if is_reused else state] += count
    actions = paginate(request, _listed_actions(request, run), size=100)
    failures = _failures(run) if ActionState.FAILED in counts else []
    preparations = [action.id for action in actions if action.kind == Kind.DATA_PREPARATION]
    context |= {
        "is_counting": not run.is_active and _is_counting(run),
        "failures": failures,
        "explained_below": any(run.reason.startswith(f"{each.parsed_target.name}: ") for each, _ in failures),
        "counts": [(state, counts[state]) for state in STATE_ORDER if state in counts],
        "done": sum(
            count for state, count in counts.items() if state == REUSED or ActionState(state).finished
        ),
        "actions": actions,
        "action_rows": action_rows(request.repository, run, actions),
        "preparations": run.actions.filter(pk__in=preparations).order_by("pk") if preparations else [],
    }
    return render_to_string("runs/summary.html", repository_context(request) | context, request)


@prepared
def _counts(run_id: int) -> QuerySet[RunAction, tuple[str, bool, int]]:
    return RunAction.objects.filter(run=run_id).values_list("state", "is_reused").annotate(Count("pk"))


def _listed_actions(request: Request, run: Run) -> QuerySet[RunAction, Any]:
    actions = run.actions.filter(target__icontains=search_text(request))
    if (state := request.GET.get("state")) == REUSED:
        actions = actions.filter(is_reused=True)
    elif state in STATE_ORDER:
        actions = actions.filter(state=state, is_reused=False)
    rank = Case(*(When(state=state, then=place) for place, state in enumerate(STATE_ORDER)))
    in_order = actions.order_by(rank, "is_reused", F("started_at").asc(nulls_last=True), "pk")
    return in_order.values_list(*COLUMNS, named=True)


def _is_counting(run: Run) -> bool:
    """Its tables' rows are counted just after its end."""
    return Event.objects.filter(run=run).exists() or is_counting(run.repository, run=run)


def _failures(run: Run) -> list[tuple[RunAction, list[Target]]]:
    """The first few failures, each with the actions that it blocked."""
    skipped = set(
        map(Target.parse, run.actions.filter(state=ActionState.SKIPPED).values_list("target", flat=True))
    )
    failed = run.actions.filter(state=ActionState.FAILED).order_by("is_warning", "finished_at")
    first = failed[:FAILURES_SHOWN]
    return [(action, sorted(run.graph.downstream([action.parsed_target]) & skipped)) for action in first]


@in_repository(Role.VIEWER)
def timeline(request: Request, repository: Repository, pk: int) -> HttpResponse:
    run, context = run_frame(repository, pk)
    actions = list(run.actions.only("run", "target", "state", "is_warning", "started_at", "finished_at"))
    chart = Timeline(run.graph, actions, timezone.now())
    bars = paginate(request, chart.bars(), size=100)
    return page(request, "runs/timeline.html", context | {"chart": chart, "bars": bars})


@in_repository(Role.VIEWER)
def changes(request: Request, repository: Repository, pk: int) -> HttpResponse:
    _, context = run_frame(repository, pk)
    diffs = paginate(request, context["changes"].actions if context["changes"] else [], size=20)
    return page(request, "runs/changes.html", context | {"diffs": diffs})


@in_repository(Role.VIEWER)
def action(request: Request, repository: Repository, pk: int, action_id: int) -> HttpResponse:
    run = run_numbered(repository, pk)
    action = get_object_or_404(run.actions, pk=action_id)
    planned = run.graph.part_for(run.selection).actions.get(action.parsed_target)
    context = {
        "action": action,
        "planned": planned,
        "title": action.parsed_target.name,
        "back": run.get_absolute_url(),
    }
    return pane(request, "runs/action.html", context)


@require_POST
@in_repository(Role.EDITOR)
def cancel(request: Request, repository: Repository, pk: int) -> HttpResponse:
    run = run_numbered(repository, pk)
    return act(
        request,
        lambda: run_cancel(actor=actor_of(request), run=run),
        done=f"Asked to cancel run {run}.",
        back=run,
    )


@in_repository(Role.ADMIN)
def delete(request: Request, repository: Repository, pk: int) -> HttpResponse:
    run = run_numbered(repository, pk)
    also = ", and its invocation is deleted at Google" if run.engine_notes else ""
    return confirm(
        request,
        lambda: run_delete(actor=actor_of(request), run=run),
        then=reverse("history", args=[repository.pk]),
        title=f"Delete run {run}?",
        intro=f"It leaves the history for good{also}. The tables that it wrote stay as they are.",
    )


@in_repository(Role.ADMIN)
def hold(request: Request, repository: Repository, pk: int) -> HttpResponse:
    run = run_numbered(repository, pk)
    form = ReasonForm(posted(request))
    return form_pane(
        request,
        form,
        lambda: run_hold(actor=actor_of(request), run=run, reason=form.cleaned_data["reason"]),
        then=run,
        title=f"Hold run {run}",
        intro="A run on hold, and its compilation result, neither expire nor can be deleted.",
        submit="Put on hold",
    )


@in_repository(Role.ADMIN)
def lift_hold(request: Request, repository: Repository, pk: int) -> HttpResponse:
    expiry = Expiry(timezone.now())
    run = run_numbered(repository, pk, expiry)
    is_outlived = run.finished_at and run.finished_at <= expiry.history_ends
    fate = "so it is deleted at once" if is_outlived else "and then it is deleted"
    return confirm(
        request,
        lambda: run_hold(actor=actor_of(request), run=run, reason=""),
        then=reverse("history", args=[repository.pk]) if is_outlived else run,
        title=f"Lift the hold on run {run}?",
        intro=f"A run is kept for {counted(expiry.periods.run_days, 'day')}, {fate}.",
        submit="Lift hold",
        back=run.get_absolute_url(),
    )
