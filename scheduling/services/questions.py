"""Errands that only read, for a page that asks again and again until it has the answer."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.utils import timezone

from scheduling.actors import Actor
from scheduling.models import Errand, Repository
from scheduling.services.errands import errand_start

FRESH_FOR = timedelta(seconds=30)
AT_ONCE = 3  # of one kind for one user, so that fast typing on a slow table can't take every worker


def ask(
    actor: Actor,
    function: Callable[..., Any],
    repository: Repository,
    *,
    afresh: bool = False,
    **arguments: Any,
) -> Errand:
    """Start `function(repository_id, **arguments)` on the repository's warehouse, unless it is under way.

    An answer is handed over once and deleted: the next page sees fresh data, and no table's rows linger.
    With `afresh`, for a page that has just been opened, an answer that an earlier page left is no answer.
    """
    arguments = {"repository_id": repository.pk, **arguments}
    asked = Errand.objects.filter(user=actor.user, function=Errand.name_of(function))
    alike = asked.filter(arguments=arguments)
    if afresh:
        alike.exclude(finished_at=None).delete()
    errand = alike.exclude(finished_at__lt=timezone.now() - FRESH_FOR).last()
    if errand is None:
        if asked.filter(finished_at=None, arguments__repository_id=repository.pk).count() >= AT_ONCE:
            return Errand(created_at=timezone.now() - FRESH_FOR)  # not started; to be asked again, slowly
        return errand_start(function, queue=repository.warehouse_queue, user=actor.user, **arguments)
    if not errand.is_active:
        Errand.objects.filter(pk=errand.pk).delete()
    return errand
