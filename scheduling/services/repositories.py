from django.core.exceptions import ValidationError
from django.db import transaction

from scheduling.actors import Actor
from scheduling.models import Membership, Queue, Repository, Role
from scheduling.selectors.access import require
from scheduling.services.backends import duckdb_delete
from scheduling.services.editing import lock_repository, lock_stored, refuse_changes, remove, store
from scheduling.services.errands import errand_start
from scheduling.services.results import result_create

GIT_SETTINGS = ("git_url", "default_branch", "subfolder", "git_token", "ssh_key", "known_host")


@transaction.atomic
def repository_save(*, actor: Actor, repository: Repository) -> Repository:
    require(actor, Role.OWNER)
    stored = lock_stored(repository)
    refuse_changes(repository, stored, "name", "project", "location", "engine", "warehouse")
    repository.full_clean()
    if stored and stored.git_url != repository.git_url and stored.git_token == repository.git_token != "":
        # Otherwise the stored token would be sent to whichever host the new URL names.
        raise ValidationError("The git URL has changed. Enter the access token again, or remove it.")
    store(actor, repository, stored)
    if not stored or any(getattr(stored, name) != getattr(repository, name) for name in GIT_SETTINGS):
        repository_try(actor=actor, repository=repository)
    return repository


@transaction.atomic
def repository_try(*, actor: Actor, repository: Repository) -> None:
    """Compile the default branch once, which tests the git settings and fills the caches."""
    if repository.git_url:
        repository.trial = result_create(
            actor=actor, repository=repository, commitish=repository.default_branch
        )
        repository.save(update_fields=["trial"])


@transaction.atomic
def repository_delete(*, actor: Actor, repository: Repository) -> None:
    require(actor, Role.OWNER)
    lock_repository(repository)
    if run := repository.runs.filter(finished_at=None).first():
        raise ValidationError(f"Run {run} is unfinished. Cancel it, or wait for it.")
    if run := repository.runs.exclude(hold_reason="").first():
        raise ValidationError(f"Run {run} is on hold. Lift the hold first.")
    if not repository.on_bigquery:
        errand_start(duckdb_delete, queue=Queue.DUCKDB, key=repository.key.hex)
    remove(actor, repository)


@transaction.atomic
def member_save(*, actor: Actor, membership: Membership) -> Membership:
    stored = lock_stored(membership)
    refuse_changes(membership, stored, "repository", "user", "group")
    require(actor, Role.ADMIN, membership.repository)
    membership.full_clean()
    store(actor, membership, stored)
    return membership


@transaction.atomic
def member_delete(*, actor: Actor, membership: Membership) -> None:
    require(actor, Role.ADMIN, membership.repository)
    remove(actor, membership)
