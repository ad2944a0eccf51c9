"""When runs and results expire. An expired row is hidden at once, and deleted by the next sweep."""

from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet

from scheduling.models import CompilationResult, Installation, Run
from scheduling.models.prepared import prepared


class Expiry:
    def __init__(self, now: datetime, installation: Installation | None = None) -> None:
        self.now = now
        self.periods = installation or Installation.load()

    @property
    def history_ends(self) -> datetime:
        """Whatever finished by then has had its time."""
        return self.now - self.periods.run_life

    def runs(self) -> QuerySet[Run]:
        return Run.objects.exclude(_run_expired(self.history_ends))

    def run(self, repository_id: int, pk: int) -> Run | None:
        """With what its page shows."""
        return next(iter(_run(repository_id, pk, self.history_ends)), None)

    def expired_runs(self) -> QuerySet[Run]:
        return Run.objects.filter(_run_expired(self.history_ends))

    def results(self) -> QuerySet[CompilationResult]:
        return CompilationResult.objects.exclude(self._result_expired())

    def expired_results(self) -> QuerySet[CompilationResult]:
        return CompilationResult.objects.filter(self._result_expired())

    def of_run(self, run: Run) -> datetime | None:
        if run.part_of:
            return self.of_run(run.part_of)
        return run.finished_at + self.periods.run_life if run.finished_at and not run.hold_reason else None

    def of_result(self, result: CompilationResult) -> datetime | None:
        """None while something keeps it: it is live, or a run that is active or on hold uses it."""
        return self.of_results([result])[result.pk]

    def of_results(self, results: list[CompilationResult]) -> dict[int, datetime | None]:
        retired = [result for result in results if result.retired_at]
        usage = (
            Run.objects.filter(result__in=retired)
            .order_by()
            .values_list("result")
            .annotate(
                last=Max("finished_at"), keepers=Count("pk", filter=Q(finished_at=None) | ~Q(hold_reason=""))
            )
        )
        free_at: dict[int, Any] = {result.pk: result.retired_at for result in results}
        for pk, last_run, keepers in usage:
            free_at[pk] = None if keepers else max(free_at[pk], last_run + self.periods.run_life)
        return {pk: moment and moment + self.periods.result_life for pk, moment in free_at.items()}

    def _result_expired(self) -> Q:
        cutoff = self.now - self.periods.result_life
        keepers = Run.objects.filter(result=OuterRef("pk")).exclude(
            _run_expired(cutoff - self.periods.run_life)
        )
        return Q(~Exists(keepers), retired_at__lte=cutoff)


def _run_expired(history_ends: datetime) -> Q:
    """A backfill's parts are deleted with it."""
    return Q(finished_at__lte=history_ends, hold_reason="", part_of=None)


@prepared
def _run(repository_id: int, pk: int, history_ends: datetime) -> QuerySet[Run]:
    runs = Run.objects.exclude(_run_expired(history_ends)).filter(repository=repository_id, pk=pk)
    return runs.select_related("result", "workflow", "release", "started_by")
