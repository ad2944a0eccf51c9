"""Which claims on a table open it to a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from scheduling.core.graph import Action, Graph
from scheduling.models import CompilationResult, Purpose, ReleaseConfig, Run, TableClaim
from scheduling.releases.unit_tests import is_untested
from scheduling.tables import ownership
from scheduling.tables.ownership import Claims, Clash, TablesOwned, Writer

BRANCH_PREFIX = "refs/heads/"


def tables_to_check(run: Run, graph: Graph, actions: Sequence[Action]) -> set[str]:
    if run.purpose == Purpose.BRANCH_CHECK:  # its custom SQL has been rewritten
        return graph.tables_written(actions)
    return ownership.tables_at_stake(run.repository, graph, actions)


def clashes_of_run(run: Run, result: CompilationResult, tables: set[str]) -> list[Clash]:
    """What it would write that is not its own, and that no admin has allowed."""
    return _clashes_among(ownership.claims_by_table(run.repository, tables), run, result)


def authorize_writes(run: Run, result: CompilationResult) -> None:
    """The last word before a run begins. Raises ValidationError."""
    tables = tables_to_check(run, result.graph, result.select(run.selection))
    claims = ownership.claims_by_table(run.repository, tables)
    if clashes := _clashes_among(claims, run, result):
        raise TablesOwned(clashes)
    # Tables that another owner has let go of since. Older code of a release claims nothing.
    free = tables.difference(claims)
    writer = _writer(run, result)
    if free and writer and (run.follows_live or result.preparation_id):
        ownership.claim_free(writer, free)


def _clashes_among(claims: Claims, run: Run, result: CompilationResult) -> list[Clash]:
    allowed = set(run.allowed_tables)
    wanted = {table: each for table, each in claims.items() if table not in allowed}
    clashes = ownership.find_clashes(run.repository, wanted, opens=_opener(run, result))
    return [replace(clash, reason=_reason_for(clash, run, result)) for clash in clashes]


def _writer(run: Run, result: CompilationResult) -> Writer | None:
    if result.preparation_id:
        return Writer(run.repository, preparation_id=result.preparation_id)
    return Writer(run.repository, release_id=run.release_id) if run.release_id else None


def _opener(run: Run, result: CompilationResult) -> Callable[[TableClaim], bool]:
    # What an admin allowed once, or what was never the release's own code, is no more so for being repeated.
    is_own_rerun = (
        run.rerun_of is not None and result.release_id is not None and not run.rerun_of.allowed_tables
    )
    # A backfill's commit was live when it began, and only a pin stops it.
    is_own_piece = run.part_of_id is not None and run.release is not None and not run.release.pinned_at
    is_ad_hoc = not (run.follows_live or is_own_rerun or is_own_piece)
    if result.workspace_id or (is_ad_hoc and run.release and _why_kept_from(run.release, result)):
        return lambda claim: False
    if writer := _writer(run, result):
        return writer.holds

    @cache
    def has_code_of(release_id: int) -> bool:
        """Outside schedulers compile a release's branch for themselves, and run that."""
        release = ReleaseConfig.objects.select_related("live_result").get(pk=release_id)
        if release.repository_id != run.repository_id or _why_kept_from(release, result):
            return False
        return _has_branch(release, result) or _has_live_commit(release, result)

    return lambda claim: claim.release_id is not None and has_code_of(claim.release_id)


def _reason_for(clash: Clash, run: Run, result: CompilationResult) -> str:
    """Whoever runs a release's own code needs to hear more than that the release owns its tables."""
    if clash.release_id is None or result.workspace_id:
        return ""
    release = ReleaseConfig.objects.filter(repository=run.repository, pk=clash.release_id).first()
    if release is None:  # another repository's, of which the reader may know nothing
        return ""
    is_own_code = run.release_id == release.pk if _writer(run, result) else _has_branch(release, result)
    return _why_kept_from(release, result) if is_own_code else ""


def _why_kept_from(release: ReleaseConfig, result: CompilationResult) -> str:
    """Why a release keeps its tables from code that is not live in it. Empty if it doesn't."""
    if _has_live_commit(release, result):
        return ""
    if release.pinned_at:
        return "It is pinned to other code."
    if release.promote_from_id:
        return f"It takes only commits that are promoted from “{release.promote_from}”."
    if is_untested(release, result):
        return f"It requires unit tests to pass, and {result.revision} has not passed them."
    return ""


def _has_branch(release: ReleaseConfig, result: CompilationResult) -> bool:
    return result.commitish.removeprefix(BRANCH_PREFIX) == release.commitish.removeprefix(BRANCH_PREFIX)


def _has_live_commit(release: ReleaseConfig, result: CompilationResult) -> bool:
    live = release.live_result
    if live is None:
        return False
    # One that is still compiling may name the commit already, as a backfill does.
    return result.pk == live.pk or (live.commit != "" and live.commit == (result.commit or result.commitish))
