from django.db.models import Case, Count, F, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard.forms.base import PaneForm
from dashboard.forms.releases import ReasonForm
from dashboard.views.base import (
    Request,
    act,
    actor_of,
    form_pane,
    in_repository,
    page,
    paginate,
    pane,
    posted,
    search_text,
)
from scheduling.engines.base import ActionState
from scheduling.models import Repository, Role, Run
from scheduling.selectors.expiry import Expiry
from scheduling.services.runs import run_cancel, run_delete, run_hold

# What needs attention comes first.
STATE_ORDER = [
    ActionState.FAILED,
    ActionState.RUNNING,
    ActionState.CANCELLED,
    ActionState.SKIPPED,
    ActionState.PENDING,
    ActionState.SUCCEEDED,
    ActionState.DISABLED,
]
FAILURES_SHOWN = 3


def run_numbered(repository: Repository, pk: int, expiry: Expiry | None = None) -> Run:
    runs = (
        (expiry or Expiry(timezone.now()))
        .runs()
        .select_related("result", "workflow", "release", "started_by")
    )
    return get_object_or_404(runs, repository=repository, pk=pk)


@in_repository(Role.VIEWER)
def detail(request: Request, repository: Repository, pk: int) -> HttpResponse:
    expiry = Expiry(timezone.now())
    run = run_numbered(repository, pk, expiry)
    counts = dict(run.actions.values_list("state").annotate(Count("pk")))
    actions = run.actions.filter(target__icontains=search_text(request)).defer("sql")
    if (state := request.GET.get("state")) in STATE_ORDER:
        actions = actions.filter(state=state)
    rank = Case(*(When(state=state, then=place) for place, state in enumerate(STATE_ORDER)))
    context = {
        "run": run,
        "expires_at": expiry.of_run(run),
        "counts": [(state, counts[state]) for state in STATE_ORDER if state in counts],
        "done": sum(count for state, count in counts.items() if ActionState(state).finished),
        "failures": run.actions.filter(state=ActionState.FAILED).order_by("finished_at")[:FAILURES_SHOWN],
        "actions": paginate(
            request, actions.order_by(rank, F("started_at").asc(nulls_last=True), "pk"), size=100
        ),
    }
    return page(request, "runs/detail.html", context)


@in_repository(Role.VIEWER)
def action(request: Request, repository: Repository, pk: int, action_id: int) -> HttpResponse:
    run = run_numbered(repository, pk)
    action = get_object_or_404(run.actions, pk=action_id)
    planned = run.result.graph.actions.get(action.parsed_target) if run.result else None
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
        request, lambda: run_cancel(actor=actor_of(request), run=run), done=f"Cancelling run {run}.", back=run
    )


@in_repository(Role.ADMIN)
def delete(request: Request, repository: Repository, pk: int) -> HttpResponse:
    run = run_numbered(repository, pk)

    def save() -> str:
        run_delete(actor=actor_of(request), run=run)
        return reverse("history", args=[repository.pk])

    intro = "It leaves the history for good. The tables that it wrote stay as they are."
    return form_pane(
        request,
        PaneForm(posted(request)),
        save,
        title=f"Delete run {run}?",
        intro=intro,
        submit="Delete",
        danger=True,
    )


@in_repository(Role.ADMIN)
def hold(request: Request, repository: Repository, pk: int) -> HttpResponse:
    run, form = run_numbered(repository, pk), ReasonForm(posted(request))

    def save() -> Run:
        run_hold(actor=actor_of(request), run=run, reason=form.cleaned_data["reason"])
        return run

    intro = "A run on hold, and its compilation result, neither expire nor can be deleted."
    return form_pane(request, form, save, title=f"Hold run {run}", intro=intro, submit="Put on hold")


@require_POST
@in_repository(Role.ADMIN)
def lift_hold(request: Request, repository: Repository, pk: int) -> HttpResponse:
    run = run_numbered(repository, pk)
    return act(
        request,
        lambda: run_hold(actor=actor_of(request), run=run, reason=""),
        done="Lifted the hold.",
        back=run,
    )
