"""Compiling on a push."""

import secrets

from django.db import transaction
from django.utils import timezone

from scheduling.actors import Actor
from scheduling.models import Channel, Freeze, ReleaseConfig, Repository, Role
from scheduling.models.fields import seal
from scheduling.selectors.access import require
from scheduling.selectors.waiting import active_compiles
from scheduling.services.editing import change, lock
from scheduling.services.results import release_compile

PUSH = Actor(None, Channel.WEBHOOK)
REF_PREFIXES = ("refs/heads/", "refs/tags/")


def webhook_renew(*, actor: Actor, repository: Repository) -> str:
    """Returns the new secret. Any earlier one stops working."""
    secret = secrets.token_urlsafe(32)
    _set_secret(actor, repository, secret)
    return secret


def webhook_remove(*, actor: Actor, repository: Repository) -> None:
    _set_secret(actor, repository, "")


@transaction.atomic
def _set_secret(actor: Actor, repository: Repository, secret: str) -> None:
    require(actor, Role.ADMIN, repository)
    change(actor, repository, webhook_secret=seal(secret))


@transaction.atomic
def push_receive(*, repository: Repository, ref: str) -> dict[str, str]:
    """Compile the releases that follow a branch or tag. Returns what came of each, by name."""
    names = [ref.removeprefix(prefix) for prefix in REF_PREFIXES if ref.startswith(prefix)]
    if not names:
        return {}
    lock(repository)
    frozen = Freeze.objects.in_force(timezone.now()).covering(repository.pk).exists()
    releases = ReleaseConfig.objects.filter(repository=repository, commitish__in=[ref, *names])
    return {release.name: "frozen" if frozen else _compile(release) for release in releases}


def _compile(release: ReleaseConfig) -> str:
    if release.paused:
        return "paused"
    if release.workflows.exclude(run_as_user=None).exists():
        return "held: a workflow runs it with a person's credentials, so only they can change its code"
    # A compile that no worker has begun will fetch this push too, so a burst of pushes can't pile up.
    waiting = active_compiles(release).filter(
        lease=None, commitish=release.commitish, overrides=release.overrides
    )
    if not waiting.exists():
        release_compile(actor=PUSH, release=release)
    return "compiling"
