"""How a release's live result stands to its branch and settings. Pages and runs all say it from here."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from scheduling.core.side_effects import changed_by_custom_sql
from scheduling.core.wording import did_you_mean
from scheduling.models import CompilationResult, ReleaseConfig, Repository
from scheduling.models.results import load_graph
from scheduling.tables.ownership import Clash, Writer, claim_counts, clashes_of, owned_by_releases, shared_by


def why_behind(release: ReleaseConfig, newest: CompilationResult | None) -> list[str]:
    """Why a run of the live result has older code or settings. `newest` is the latest finished compile."""
    live = release.live_result
    if live is None:
        return []
    reasons = []
    if newest and newest.errors and newest.pk > live.pk:
        reasons.append(
            f"This run has older code: the latest compile of “{release}” failed. {newest.first_error}"
        )
    if newest and newest.is_held and newest.pk > live.pk:
        reasons.append(
            f"This run has older code: the latest result of “{release}” is not live. {newest.tests_in_words}"
        )
    if release.is_behind_its_settings:
        was = f"{live.commitish} and its overrides" if release.has_other_commitish else "its overrides"
        reasons.append(
            f"This run has the old settings of “{release}”: {was}, as they were before the last edit."
        )
    return reasons


def known_variables(repository: Repository) -> set[str] | None:
    """Those that the project declares, or that a release already sets. None before anything has compiled."""
    releases = ReleaseConfig.objects.filter(repository=repository).select_related("live_result")
    candidates = [repository.trial, *(release.live_result for release in releases)]
    results = [result for result in candidates if result and result.succeeded]
    return {name for result in results for name in result.variables} if results else None


def no_such_variable(name: str, known: Collection[str]) -> str:
    return f"The project has no variable “{name}”.{did_you_mean(name, known)}"


class TableStatus(NamedTuple):
    refused: list[Clash]  # others' tables that the live result would write
    shared: list[Clash]  # its own tables, which others may write too


def table_status(release: ReleaseConfig) -> TableStatus:
    return table_statuses(release.repository, [release])[0]


def table_statuses(repository: Repository, releases: list[ReleaseConfig]) -> list[TableStatus]:
    counts = claim_counts(repository)
    statuses = []
    for release in releases:
        digest = release.live_result and release.live_result.stored_graph_id
        count, named = _outline(digest) if digest else (0, frozenset())
        foreign = owned_by_releases(repository, named)
        # Beside those, a release claims only its own tables, so a count tells that it has them all to itself.
        if not foreign and counts.get(release.pk, 0) == count:
            statuses.append(TableStatus([], []))
        else:
            writer = Writer.of(release)
            refused = clashes_of(writer, _tables(digest) | foreign) if digest else []
            statuses.append(TableStatus(refused, shared_by(writer)))
    return statuses


# A stored graph never changes. These are kept apart from it, so that a page need not load each release's.


@lru_cache(maxsize=1024)
def _outline(digest: str) -> tuple[int, frozenset[str]]:
    """How many tables it has, and which others its custom SQL changes."""
    graph = load_graph(digest)
    return len(graph.tables), frozenset(changed_by_custom_sql(graph.runnable, graph) - graph.tables)


@lru_cache(maxsize=64)
def _tables(digest: str) -> frozenset[str]:
    return frozenset(load_graph(digest).tables)
