"""What the pages about Google Cloud show."""

from collections.abc import Callable
from typing import Any

from scheduling.models import Errand, ReleaseConfig, Repository, Run, User, WorkflowConfig
from scheduling.selectors.expiry import Expiry

TREND_RUNS = 30


def last_errand(function: Callable[..., Any], user: User, **arguments: int) -> Errand | None:
    """The newest call that this user asked for, which a page polls until it has its answer."""
    errands = Errand.objects.filter(function=Errand.name_of(function), user=user)
    return errands.filter(**{f"arguments__{name}": value for name, value in arguments.items()}).last()


def imported(repository: Repository) -> list[ReleaseConfig | WorkflowConfig]:
    """Releases, then workflows, each with its `handover`."""
    wanted = {"repository": repository, "handover__isnull": False}
    related = ("handover", "repository")
    return [
        *ReleaseConfig.objects.filter(**wanted).select_related(*related),
        *WorkflowConfig.objects.filter(**wanted).select_related(*related),
    ]


def billed_runs(workflow: WorkflowConfig, expiry: Expiry) -> list[Run]:
    """Those of a workflow's latest runs whose cost is known, oldest first."""
    latest = expiry.runs().filter(workflow=workflow).only("repository", "created_at", "state", "bytes_billed")
    return [run for run in reversed(latest[:TREND_RUNS]) if run.bytes_billed is not None]
