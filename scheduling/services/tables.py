"""Browsing and downloading a repository's DuckDB tables, and the folder that files pass through."""

import uuid
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO

from django.core.exceptions import ValidationError
from django.http import Http404

from scheduling.actors import Actor
from scheduling.graph import Json
from scheduling.loading import first_use
from scheduling.models import Errand, Repository, Role, Upload
from scheduling.selectors.access import require
from scheduling.services.audit import audit
from scheduling.services.backends import duckdb_folder, duckdb_open
from scheduling.services.previews import SAMPLE_ROWS, SECONDS, list_tables, open_warehouse, sample
from scheduling.services.questions import ask
from scheduling.targets import Target
from scheduling.warehouses.base import TRANSFERS

STAGED_FOR = timedelta(hours=1)
EXPORT_SECONDS = 600


def require_duckdb(actor: Actor, needed: Role, repository: Repository) -> None:
    require(actor, needed, repository)
    if repository.on_bigquery:
        raise Http404("This repository's tables are in BigQuery.")


def tables_ask(*, actor: Actor, repository: Repository, afresh: bool) -> Errand:
    require_duckdb(actor, Role.VIEWER, repository)
    return ask(actor, list_tables, repository, afresh=afresh)


def sample_ask(*, actor: Actor, repository: Repository, table: Target, afresh: bool) -> Errand:
    require_duckdb(actor, Role.VIEWER, repository)
    return ask(actor, sample_table, repository, afresh=afresh, table=str(table))


def sample_table(repository_id: int, table: str) -> Json:
    query = f"SELECT * FROM {Target.parse(table).sql}"
    return sample(open_warehouse(repository_id).preview(query, max_rows=SAMPLE_ROWS + 1, seconds=SECONDS))


def download_ask(*, actor: Actor, repository: Repository, table: Target, afresh: bool) -> Errand:
    """Its answer holds the `key` for `download_take`."""
    require_duckdb(actor, Role.VIEWER, repository)
    return ask(actor, export_table, repository, afresh=afresh, table=str(table))


def export_table(repository_id: int, table: str) -> Json:
    with first_use:
        from scheduling.warehouses.duckdb.transfers import export_csv

    repository, target, key = Repository.objects.get(pk=repository_id), Target.parse(table), uuid.uuid4()
    path = _export_path(repository, target, key)
    rows = export_csv(duckdb_open(repository.key.hex), target, path, seconds=EXPORT_SECONDS)
    return {"key": str(key), "rows": rows}


def download_take(*, actor: Actor, repository: Repository, table: Target, key: uuid.UUID) -> IO[bytes]:
    """Open an exported file, which is gone once it is closed."""
    require_duckdb(actor, Role.VIEWER, repository)
    path = _export_path(repository, table, key)
    try:
        file = path.open("rb")
    except FileNotFoundError:
        raise ValidationError("That download was already fetched, or has expired. Start it again.") from None
    path.unlink(missing_ok=True)
    audit(actor, "downloaded a table from", repository, new={"Table": str(table)})
    return file


def _export_path(repository: Repository, table: Target, key: uuid.UUID) -> Path:
    # The table is a part of the name, so that the audit log can't be told of another one.
    return staging_folder(repository) / f"{uuid.uuid5(key, str(table))}.csv"


def staging_folder(repository: Repository) -> Path:
    folder = duckdb_folder(repository.key.hex).resolve() / TRANSFERS
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def sweep_staging(now: datetime) -> None:
    """Delete the uploads that nobody stored, and the downloads that nobody fetched."""
    cutoff = now - STAGED_FOR
    Upload.objects.filter(created_at__lte=cutoff).delete()
    for path in duckdb_folder("").glob(f"*/{TRANSFERS}/*"):
        with suppress(FileNotFoundError):  # it was just stored or fetched
            if path.is_file() and path.stat().st_mtime <= cutoff.timestamp():
                path.unlink()
