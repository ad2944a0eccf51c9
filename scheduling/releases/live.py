"""Which of a release's results is live, and which it still needs."""

from django.db.models import QuerySet
from django.utils import timezone

from scheduling.models import CompilationResult, ReleaseConfig
from scheduling.releases.unit_tests import require_tests_passed
from scheduling.tables.ownership import Writer, claim_free, clashes_of, let_go, tables_at_stake


def make_live(release: ReleaseConfig, result: CompilationResult) -> None:
    """The caller holds the release's lock. Raises ValidationError if unit tests must pass first."""
    require_tests_passed(release, result)
    release.live_result = result
    release.save(update_fields=["live_result"])
    retire_replaced(release)
    writer = Writer.of(release)
    let_go(writer, keep=tables_at_stake(release.repository, result.graph, result.graph.runnable))
    # A branch aimed at production by mistake must not claim its new tables before production can.
    if not clashes_of(writer, result.graph.tables):
        claim_free(writer, result.graph.tables)


def retire_replaced(release: ReleaseConfig) -> None:
    """Start the expiry of every result but three, which are usually one and the same.

    The live one runs. The newest tells whether the code compiles. The newest that may go live is
    what unpinning goes back to.
    """
    kept = [
        each.pk
        for each in (release.live_result, release.newest_result(), release.newest_good_result())
        if each
    ]
    release.results.filter(pk__in=kept).update(retired_at=None)
    retire(release.results.exclude(pk__in=kept))


def retire(results: QuerySet[CompilationResult]) -> None:
    results.filter(retired_at=None, finished_at__isnull=False).update(retired_at=timezone.now())
