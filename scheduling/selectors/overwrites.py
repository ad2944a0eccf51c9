"""Which tables two lines of work would both write."""

from collections.abc import Iterable

from scheduling.graph import Action
from scheduling.models import ReleaseConfig, Repository, Run, Workspace
from scheduling.overrides import naming
from scheduling.selectors.waiting import writing_any
from scheduling.targets import Target

Clashes = dict[str, list[Target]]  # another release's name: the tables that it writes too


def written(actions: Iterable[Action]) -> set[Target]:
    return {action.target for action in actions if action.writes}


def first_write_clashes(source: ReleaseConfig | Workspace, actions: list[Action]) -> Clashes:
    """What to ask about before a release or a workspace runs these actions."""
    own = source if isinstance(source, ReleaseConfig) else None
    if own and not own.live_result:
        return likely_clashes_of(own)
    tables = written(actions)
    common = {other.name: tables & tables_of(other) for other in _other_releases(source.repository, own)}
    runs = Run.objects.filter(release=own) if own else Run.objects.filter(result__workspace=source.pk)
    shared = [str(table) for tables in common.values() for table in tables]
    # Having written one of the shared tables before, it has been asked already.
    if not shared or runs.filter(writing_any(shared)).exists():
        return {}
    return {name: sorted(targets) for name, targets in common.items() if targets}


def likely_clashes_of(release: ReleaseConfig) -> Clashes:
    """Before a compile, all that can be known: releases that name their tables in the same way."""
    return {
        other.name: sorted(tables)
        for other in _other_releases(release.repository, release)
        if naming(other.overrides) == naming(release.overrides) and (tables := tables_of(other))
    }


def _other_releases(repository: Repository, own: ReleaseConfig | None) -> Iterable[ReleaseConfig]:
    releases = ReleaseConfig.objects.filter(repository=repository).select_related("live_result")
    return releases.exclude(pk=own.pk) if own and own.pk else releases


def tables_of(release: ReleaseConfig) -> set[Target]:
    return written(release.live_result.graph.runnable) if release.live_result else set()
