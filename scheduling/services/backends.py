"""The engine and the warehouse that serve a repository. Their libraries load on first use."""

import shutil
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from scheduling.engines.base import Engine
from scheduling.engines.builtin.git import GitRemote
from scheduling.errors import Failure
from scheduling.models import Repository, Run
from scheduling.models.fields import unseal
from scheduling.warehouses.base import Warehouse

if TYPE_CHECKING:
    from scheduling.warehouses.duckdb import DuckDBWarehouse

# A process opens each DuckDB file once, and all of its threads share that.
_open_files: dict[str, "DuckDBWarehouse"] = {}
_open_files_lock = threading.Lock()


def engine_for(repository: Repository, run: Run | None = None) -> Engine:
    """The engine that compiles for a repository or, given a run, carries that run out."""
    from scheduling.engines.builtin.engine import BuiltinEngine

    if not repository.git_url and run is None:
        raise Failure("This repository has no git URL yet. A platform owner can set one.")
    remote = GitRemote(
        repository.git_url, unseal(repository.git_token), unseal(repository.ssh_key), repository.known_host
    )
    return BuiltinEngine(
        remote, repository.subfolder, settings.CACHE_FOLDER, lambda: warehouse_for(repository)
    )


def warehouse_for(repository: Repository) -> Warehouse:
    """To be called only by a worker, on the repository's `warehouse_queue`."""
    from scheduling.warehouses.duckdb import DuckDBWarehouse

    key = repository.key.hex
    with _open_files_lock:
        if key not in _open_files:
            _open_files[key] = DuckDBWarehouse(duckdb_folder(key), memory_limit=settings.DUCKDB_MEMORY)
        return _open_files[key]


def duckdb_folder(key: str) -> Path:
    return settings.DATA_FOLDER / "warehouses" / key


def duckdb_delete(key: str) -> None:
    with _open_files_lock:
        if warehouse := _open_files.pop(key, None):
            warehouse.close()
        shutil.rmtree(duckdb_folder(key), ignore_errors=True)


def close_warehouses() -> None:
    with _open_files_lock:
        while _open_files:
            _open_files.popitem()[1].close()
