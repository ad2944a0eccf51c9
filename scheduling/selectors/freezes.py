from typing import Any

from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Subquery, Sum

from scheduling.models import CompilationResult, Configuration, DueTime, Freeze, Run, User
from scheduling.selectors.access import repositories_for, visible_to


def freezes_for(user: User) -> QuerySet[Freeze]:
    theirs = Q(repository=None) | Q(repository__in=repositories_for(user))
    return Freeze.objects.filter(theirs).select_related("repository", "created_by")


def held_by(freeze: Freeze, user: User) -> QuerySet[Any]:
    """What a freeze skipped: each with `skipped`, `last_skipped_at`, and whether it has `caught_up` since."""
    since = {"created_at__gt": OuterRef("last_skipped_at")}
    ran = Exists(Run.objects.filter(workflow=OuterRef("pk"), **since))
    compiled = Exists(CompilationResult.objects.filter(release=OuterRef("pk"), goes_live=True, **since))
    rows = (
        DueTime.objects.filter(freeze=freeze, configuration=OuterRef("pk")).order_by().values("configuration")
    )
    return (
        visible_to(user, Configuration.objects.filter(pk__in=freeze.due_times.values("configuration")))
        .annotate(
            is_preparation=Q(workflowconfig__preparation__isnull=False),
            skipped=Subquery(rows.values(total=Sum("count"))),
            last_skipped_at=Subquery(rows.values(last=Max("last_due_at"))),
            caught_up=ran | compiled,
        )
        .select_related("repository")
        .order_by("caught_up", "kind", "name")
    )
