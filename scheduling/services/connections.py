"""Connecting a Google Cloud project, and adding its Dataform repositories."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

from django.core.exceptions import ValidationError
from django.db import transaction

from scheduling.actors import Actor
from scheduling.errors import Failure, TryLater
from scheduling.google.identity import ServiceAccountKey
from scheduling.google.records import RemoteRepository
from scheduling.graph import Json
from scheduling.models import Errand, GoogleConnection, Repository, Role
from scheduling.models.fields import seal
from scheduling.selectors.access import require
from scheduling.services.backends import catalogue_of, warehouse_for
from scheduling.services.editing import lock_stored, refuse_changes, remove, store
from scheduling.services.errands import errand_start
from scheduling.services.identities import service_account_named
from scheduling.services.repositories import repository_save

TRIAL_QUERY_SECONDS = 30


@transaction.atomic
def connection_save(
    *, actor: Actor, connection: GoogleConnection, key: ServiceAccountKey | None = None
) -> GoogleConnection:
    """Store a connection and test it. Without `key`, the stored one is kept if it is still of use."""
    require(actor, Role.OWNER)
    stored = lock_stored(connection)
    if stored and stored.repositories.filter(engine=Repository.Engine.GOOGLE).exists():
        refuse_changes(connection, stored, "project", "location")
    if connection.credentials == GoogleConnection.Credentials.DEFAULT:
        if key:
            raise ValidationError({"key": "Choose a key or the server's default credentials, not both."})
        connection.key_account = connection.key_id = connection.private_key = ""
    elif key:
        connection.key_account, connection.key_id = key.email, key.key_id
        connection.private_key = seal(key.private_key)
    elif not connection.private_key:
        raise ValidationError({"key": "Choose the service account's JSON key file."})
    connection.full_clean()
    store(actor, connection, stored)
    connection_test(actor=actor, connection=connection)
    return connection


@transaction.atomic
def connection_delete(*, actor: Actor, connection: GoogleConnection) -> None:
    require(actor, Role.OWNER)
    if names := list(connection.repositories.values_list("name", flat=True)):
        raise ValidationError(f"These repositories use {connection}: {', '.join(names)}. Delete them first.")
    remove(actor, connection)


def connection_test(*, actor: Actor, connection: GoogleConnection) -> Errand:
    require(actor, Role.OWNER)
    return errand_start(inspect_connection, user=actor.user, connection_id=connection.pk)


def inspect_connection(connection_id: int) -> Json:
    """What is wrong with a connection, and the Dataform repositories that it can see."""
    connection = GoogleConnection.objects.filter(pk=connection_id).first()
    if connection is None:
        return {}
    added = connection.repositories.filter(engine=Repository.Engine.GOOGLE).values_list("name", flat=True)
    found: list[RemoteRepository] = []
    try:
        catalogue = catalogue_of(connection)
        found = catalogue.repositories()
        dataform = catalogue.problems(list(added))
    except (Failure, TryLater) as error:  # someone is waiting for the answer, so an outage is one
        dataform = [str(error)]
    bigquery = list(dict.fromkeys(_bigquery_problems(connection)))
    return {"repositories": list(map(asdict, found)), "dataform": dataform, "bigquery": bigquery}


def _bigquery_problems(connection: GoogleConnection) -> Iterator[str]:
    """Run a free query as each account that the built-in engine uses by default."""
    repositories = connection.repositories.filter(engine=Repository.Engine.BUILTIN)
    for repository in repositories.exclude(service_account=None):
        try:
            warehouse_for(repository).preview("SELECT 1", max_rows=1, seconds=TRIAL_QUERY_SECONDS)
        except (Failure, TryLater) as error:
            yield str(error)


@transaction.atomic
def repositories_add(
    *, actor: Actor, connection: GoogleConnection, remotes: Iterable[RemoteRepository]
) -> list[Repository]:
    require(actor, Role.OWNER)
    return [repository_save(actor=actor, repository=_local(actor, connection, each)) for each in remotes]


def _local(actor: Actor, connection: GoogleConnection, remote: RemoteRepository) -> Repository:
    repository = Repository(
        connection=connection,
        project=connection.project,
        location=connection.location,
        name=remote.id,
        display_name=remote.display_name,
        engine=Repository.Engine.GOOGLE,
        warehouse=Repository.Warehouse.BIGQUERY,
        default_branch=remote.default_branch,
    )
    if remote.service_account:
        repository.service_account = service_account_named(actor, remote.service_account)
    # With none, a workspace would write over the tables of a release.
    repository.workspace_overrides = remote.workspace_overrides or repository.workspace_overrides
    return repository
