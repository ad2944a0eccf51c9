"""The engine and the warehouse that serve a repository. Their libraries load on first use."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from django.conf import settings

from scheduling.engines.base import Engine
from scheduling.engines.builtin.git import GitRemote
from scheduling.errors import Failure
from scheduling.google.connection import Connection, Endpoints
from scheduling.google.identity import Identity, OAuthClient, UserGrant
from scheduling.loading import first_use
from scheduling.models import GoogleConnection, GoogleGrant, Repository, Run, ServiceAccount, User
from scheduling.models.fields import unseal
from scheduling.services.quotas import throttle
from scheduling.warehouses.base import Warehouse

if TYPE_CHECKING:
    from scheduling.engines.google.catalogue import Catalogue
    from scheduling.warehouses.duckdb import DuckDBWarehouse

# A process opens each DuckDB file once, and all of its threads share that.
_open_files: dict[str, "DuckDBWarehouse"] = {}
_lock = threading.Lock()
# Each caller gets a BigQuery client of its own, which goes when the caller lets go of it.
_open_clients: WeakSet[Warehouse] = WeakSet()


def engine_for(repository: Repository, run: Run | None = None) -> Engine:
    """The engine that compiles for a repository or, given a run, carries that run out."""
    # Google can run only what it has compiled, and so not a data preparation made in the editor.
    if repository.on_google and not (run and run.result and not run.result.remote_name):
        return _google_engine(repository, run.run_as_user if run else None)
    return _builtin_engine(repository, run)


def warehouse_for(
    repository: Repository, *, service_account: ServiceAccount | None = None, user: User | None = None
) -> Warehouse:
    """To be called only by a worker, on the repository's `warehouse_queue`.

    BigQuery is used as `user`, or else as `service_account` or the repository's default one. The caller
    has checked that whoever asks may act as it.
    """
    if repository.on_bigquery:
        return _bigquery(repository, service_account or repository.service_account, user)
    return duckdb_open(repository.key.hex)


def catalogue_for(repository: Repository) -> "Catalogue":
    """What Google holds beside a `google` repository, which its methods know by `repository.name`."""
    return catalogue_of(_stored_connection(repository))


def catalogue_of(stored: GoogleConnection) -> "Catalogue":
    with first_use:
        from scheduling.engines.google.catalogue import Catalogue

    return Catalogue(_connect(stored), location=stored.location, throttle=throttle)


def google_endpoints() -> Endpoints:
    return Endpoints(**settings.GOOGLE_ENDPOINTS)


def oauth_client() -> OAuthClient | None:
    client_id = settings.GOOGLE_OAUTH_CLIENT_ID
    return OAuthClient(client_id, settings.GOOGLE_OAUTH_CLIENT_SECRET) if client_id else None


def _builtin_engine(repository: Repository, run: Run | None) -> Engine:
    with first_use:
        from scheduling.engines.builtin.engine import BuiltinEngine

    if not repository.git_url and run is None:
        raise Failure("This repository has no git URL yet. A platform owner can set one.")
    remote = GitRemote(
        repository.git_url, unseal(repository.git_token), unseal(repository.ssh_key), repository.known_host
    )

    def open_warehouse() -> Warehouse:
        assert run is not None  # compiling needs no warehouse
        return warehouse_for(repository, service_account=run.service_account, user=run.run_as_user)

    return BuiltinEngine(remote, repository.subfolder, settings.CACHE_FOLDER, open_warehouse)


def _google_engine(repository: Repository, user: User | None) -> Engine:
    with first_use:
        from scheduling.engines.google.engine import GoogleEngine

    stored = _stored_connection(repository)
    return GoogleEngine(
        _connect(stored),
        location=stored.location,
        repository=repository.name,
        throttle=throttle,
        user=partial(_grant_of, user) if user else None,
    )


def _bigquery(repository: Repository, account: ServiceAccount | None, user: User | None) -> Warehouse:
    with first_use:
        from scheduling.warehouses.bigquery import BigQueryWarehouse

    connection = _connect(_stored_connection(repository))
    if user:
        identity = Identity(_grant_of(user))
    elif account:
        identity = connection.identity.acting_as(account.email)
    else:
        raise Failure("Choose a service account: the repository has no default.")
    warehouse = BigQueryWarehouse(
        replace(connection, identity=identity),
        location=repository.bigquery_location,
        max_bytes_billed=repository.max_bytes_billed,
    )
    with _lock:
        _open_clients.add(warehouse)
    return warehouse


def _stored_connection(repository: Repository) -> GoogleConnection:
    if repository.connection is None:
        raise Failure("This repository has no Google Cloud connection. A platform owner can set one.")
    return repository.connection


def _connect(stored: GoogleConnection) -> Connection:
    return Connection(stored.identity(), stored.project, google_endpoints())


def _grant_of(user: User) -> UserGrant:
    instead = "an admin must attach their own credentials or a service account to the workflow"
    grant = GoogleGrant.objects.filter(user=user, revoked=False).first()
    if not user.is_active:
        raise Failure(f"This runs with the credentials of {user}, whose account is deactivated: {instead}.")
    if grant is None:
        raise Failure(
            f"This runs with the credentials of {user}, who has revoked or never gave access to BigQuery. "
            f"{user} must authorise it on their profile page, or {instead}."
        )
    if (client := oauth_client()) is None:
        raise Failure(f"A platform owner must set FORMBEAT_GOOGLE_OAUTH_CLIENT_ID again, or {instead}.")
    return UserGrant(user.username, client, unseal(grant.refresh_token))


def duckdb_open(key: str) -> "DuckDBWarehouse":
    with first_use:
        from scheduling.warehouses.duckdb import DuckDBWarehouse

    with _lock:
        if key not in _open_files:
            _open_files[key] = DuckDBWarehouse(duckdb_folder(key), memory_limit=settings.DUCKDB_MEMORY)
        return _open_files[key]


def duckdb_folder(key: str) -> Path:
    return settings.DATA_FOLDER / "warehouses" / key


def duckdb_delete(key: str) -> None:
    with _lock:
        if warehouse := _open_files.pop(key, None):
            warehouse.close()
        shutil.rmtree(duckdb_folder(key), ignore_errors=True)


def close_warehouses() -> None:
    with _lock:
        while _open_files:
            _open_files.popitem()[1].close()
        while _open_clients:
            _open_clients.pop().close()
