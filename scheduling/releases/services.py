from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from scheduling.access.identities import require_release_identities
from scheduling.access.roles import require
from scheduling.audit.actors import Actor
from scheduling.audit.editing import lock, remove, require_present
from scheduling.audit.log import audit
from scheduling.models import Channel, CompilationResult, ReleaseConfig, Role
from scheduling.releases.endings import requirement_dropped
from scheduling.releases.live import make_live, retire
from scheduling.releases.promoted import check_source, drop_open, note_going_back, refuse_untested
from scheduling.releases.results import release_compile
from scheduling.releases.status import known_variables, no_such_variable
from scheduling.releases.unit_tests import require_account_for_tests
from scheduling.schedules.configurations import begin_edit, finish_edit
from scheduling.schedules.stranding import refuse_stranding
from scheduling.tables import ownership


class UnknownVariables(ValidationError):
    """A mistyped name would change nothing, and every run would quietly have the usual value."""


@transaction.atomic
def release_save(
    *, actor: Actor, release: ReleaseConfig, check_variables: bool = False, may_compile: bool = True
) -> ReleaseConfig:
    """Ask for `check_variables` wherever a person can say that a new name is meant."""
    stored = begin_edit(actor, release)
    if stored:
        require_release_identities(actor, stored)
    if check_variables:
        _refuse_unknown_variables(release, stored)
    check_source(actor, release, stored)
    require_account_for_tests(actor, release)
    finish_edit(actor, release, stored)
    if stored and stored.require_unit_tests and not release.require_unit_tests:
        requirement_dropped(lock(release))
    if stored and stored.promote_from_id != release.promote_from_id:
        drop_open(release, "The release is no longer promoted from that workflow.")
    is_due = stored is None or stored.live_result_id is None or _takes_effect_now(actor, release, stored)
    if is_due and may_compile and release.commitish_to_compile:
        release_compile(actor=actor, release=release)
    return release


def _refuse_unknown_variables(release: ReleaseConfig, stored: ReleaseConfig | None) -> None:
    new = set(release.overrides.get("vars", ())) - set(stored.overrides.get("vars", ()) if stored else ())
    known = known_variables(release.repository) if new else None
    if known is not None and (unknown := sorted(new - known)):
        raise UnknownVariables([no_such_variable(name, known) for name in unknown])


def _takes_effect_now(actor: Actor, release: ReleaseConfig, stored: ReleaseConfig) -> bool:
    """People expect an edit to take effect. Google's clients expect it to wait for the next compile."""
    if actor.channel not in (Channel.PAGE, Channel.ADMIN) or stored.pinned_at or stored.is_held_by_google:
        return False
    if release.overrides != stored.overrides:
        return True
    return not release.promote_from_id and release.commitish != stored.commitish_to_compile


@transaction.atomic
def release_settle_tables(*, actor: Actor, release: ReleaseConfig, alone: bool) -> None:
    """Let a release write all the tables of its live result: `alone`, or beside their present writers."""
    require(actor, Role.ADMIN, release.repository)
    lock(release.repository)
    stored = lock(release)
    tables = ownership.tables_at_stake(stored.repository, stored.graph, stored.graph.runnable)
    if alone:
        ownership.take(actor, stored, tables)
    else:
        ownership.share(actor, stored, tables, confirmed=True)
        ownership.claim_free(ownership.Writer.of(stored), tables)


@transaction.atomic
def release_delete(*, actor: Actor, release: ReleaseConfig, leave_off_at_google: bool = False) -> None:
    require(actor, Role.ADMIN, release.repository)
    lock(release.repository)
    stored = lock(release)
    if names := list(stored.workflows.values_list("name", flat=True)):
        raise ValidationError(
            f"These workflows use “{release}”: {', '.join(names)}. Move or delete them first."
        )
    if names := list(stored.promises.values_list("name", flat=True)):
        raise ValidationError(
            f"These freshness promises use “{release}”: {', '.join(names)}. Change or delete them first."
        )
    if not leave_off_at_google:
        refuse_stranding(release)
    retire(stored.results.all())
    stored.results.filter(is_held=True).update(is_held=False)
    remove(actor, stored)


@transaction.atomic
def release_set_live(
    *,
    actor: Actor,
    release: ReleaseConfig,
    result: CompilationResult,
    pin_reason: str = "",
    needed: Role = Role.ADMIN,
) -> None:
    """Make one of a release's results live. With a reason it is pinned, and later compiles leave it there."""
    stored = lock_to_move(actor, release, needed)
    require_present(result)
    if result.release_id != stored.pk:
        raise ValidationError(f"Result {result} was not compiled from “{release}”.")
    if not result.succeeded:
        raise ValidationError(f"Result {result} has errors, or is unfinished, so it can't go live.")
    if stored.is_held_by_google:
        raise ValidationError(
            f"Google holds “{release}”, and would go on with its own code. Take it over first."
        )
    if stored.pinned_at and not pin_reason:
        raise ValidationError(f"“{release}” is pinned: {stored.pin_reason}. Unpin it first.")
    refuse_untested(stored, result)
    note_going_back(stored, result, pin_reason)
    old = {"Live result": str(stored.live_result or "")}
    make_live(stored, result)
    if pin_reason:
        _set_pin(stored, pin_reason=pin_reason, pinned_by=actor.user, pinned_at=timezone.now())
    audit(
        actor,
        "pinned" if pin_reason else "released",
        stored,
        old,
        {"Live result": str(result), "Reason": pin_reason},
    )


@transaction.atomic
def release_unpin(*, actor: Actor, release: ReleaseConfig) -> None:
    """Go back to the newest result without errors."""
    stored = lock_to_move(actor, release, Role.ADMIN)
    if not stored.pinned_at:
        return
    old = {"Live result": str(stored.live_result), "Reason": stored.pin_reason}
    _set_pin(stored, pin_reason="", pinned_by=None, pinned_at=None)
    if newest := stored.newest_good_result():
        make_live(stored, newest)
    audit(actor, "unpinned", stored, old, {"Live result": str(stored.live_result)})


def lock_to_move(actor: Actor, release: ReleaseConfig, needed: Role) -> ReleaseConfig:
    """For changing which result is live. Returns the release as it is stored."""
    require(actor, needed, release.repository)
    lock(release.repository)
    require_release_identities(actor, release)
    return lock(release)


def _set_pin(release: ReleaseConfig, **pin: object) -> None:
    ReleaseConfig.objects.filter(pk=release.pk).update(**pin)
