"""The Warehouse protocol on one DuckDB file."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import sqlglot
from sqlglot import exp

from scheduling.errors import Abandoned, Failure, TryLater
from scheduling.targets import Target
from scheduling.warehouses.base import (
    MAX_JOB_ROWS,
    Column,
    Job,
    JobResult,
    Metadata,
    Preview,
    Row,
    Table,
    TableKind,
)


class DuckDBWarehouse:
    def __init__(self, folder: Path, *, memory_limit: str = "2GB") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        config: dict[str, Any] = {"memory_limit": memory_limit, "enable_external_access": False}
        try:
            self._database = duckdb.connect(folder / "warehouse.duckdb", config=config)
        except duckdb.IOException as error:
            raise TryLater("Another process has the DuckDB file open.", seconds=2) from error
        self._database.execute("CREATE SCHEMA IF NOT EXISTS own")
        self._database.execute("CREATE TABLE IF NOT EXISTS own.jobs (id TEXT PRIMARY KEY, result TEXT)")
        self._running: dict[str, duckdb.DuckDBPyConnection] = {}
        self._closed = False

    @contextmanager
    def _transaction(self, job_id: str = "") -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self._database.cursor() as cursor:
                self._running[job_id] = cursor
                cursor.begin()
                yield cursor
                cursor.commit()
        except (duckdb.Error, sqlglot.errors.SqlglotError) as error:
            raise Abandoned() if self._closed else Failure(str(error)) from error
        finally:
            self._running.pop(job_id, None)

    def query(self, script: str) -> list[Row]:
        with self._transaction() as cursor:
            return _run(cursor, script, "")

    def run(self, job: Job) -> JobResult:
        with self._transaction(job.id) as cursor:
            if stored := cursor.execute("SELECT result FROM own.jobs WHERE id = ?", [job.id]).fetchone():
                return JobResult(json.loads(stored[0]))
            result = json.dumps(_run(cursor, job.script, job.default_database)[:MAX_JOB_ROWS], default=str)
            cursor.execute("INSERT INTO own.jobs VALUES (?, ?)", [job.id, result])
            return JobResult(json.loads(result))

    def cancel(self, job_id: str) -> None:
        if cursor := self._running.get(job_id):
            cursor.interrupt()

    def preview(self, query: str, *, max_rows: int, seconds: float) -> Preview:
        with self._transaction() as cursor:
            tree = sqlglot.parse_one(query, "bigquery")
            if not isinstance(tree, exp.Query):
                raise Failure("A preview is one query.")
            timer = threading.Timer(seconds, cursor.interrupt)
            timer.start()
            try:
                rows = _run(cursor, f"SELECT * FROM ({tree.sql('bigquery')}) LIMIT {max_rows}", "")
            finally:
                timer.cancel()
            return Preview(_columns(cursor), json.loads(json.dumps(rows, default=str)))

    def describe(self, target: Target) -> Table | None:
        for table in self.list_tables():
            if table.target == target:
                with self._transaction() as cursor:
                    _run(cursor, f"SELECT * FROM {target.sql} LIMIT 0", "")
                    return Table(target, table.kind, _columns(cursor))
        return None

    def list_tables(self) -> list[Table]:
        with self._transaction() as cursor:
            found = cursor.execute(
                "SELECT table_name, 'TABLE' FROM duckdb_tables() WHERE schema_name = 'main' AND NOT temporary"
                " UNION ALL SELECT view_name, coalesce(comment, 'VIEW') FROM duckdb_views() WHERE NOT internal"
            ).fetchall()
        return [Table(Target.parse(name), TableKind(kind)) for name, kind in found]

    def create_datasets(self, targets: Iterable[Target], *, location: str) -> None:
        """A dataset is only a part of a table's name here."""

    def set_metadata(self, target: Target, metadata: Metadata) -> None:
        """There is no place for documentation here."""

    def close(self) -> None:
        self._closed = True
        for cursor in list(self._running.values()):
            cursor.interrupt()
        self._database.close()


def _columns(cursor: duckdb.DuckDBPyConnection) -> tuple[Column, ...]:
    return tuple(
        Column(name, exp.DataType.build(str(kind), dialect="duckdb").sql("bigquery"))
        for name, kind, *_ in cursor.description
    )


def _run(cursor: duckdb.DuckDBPyConnection, script: str, project: str) -> list[Row]:
    rows: list[Row] = []
    variables: set[str] = set()

    def translate(tree: exp.Expr) -> str:
        for table in tree.find_all(exp.Table):
            if table.db:
                name = f"{table.catalog or project}.{table.db}.{table.name}"
                if not table.alias and isinstance(table.parent, exp.From | exp.Join):
                    table.set("alias", exp.TableAlias(this=table.this))
                table.args.update(catalog=None, db=None)
                table.set("this", exp.to_identifier(name, quoted=True))
        for column in list(tree.find_all(exp.Column)):
            if not column.table and column.name.lower() in variables:
                column.replace(exp.func("getvariable", exp.Literal.string(column.name.lower())))
        return re.sub(r"\bINSERT ROW\b", "INSERT", tree.sql("duckdb"))

    for tree in sqlglot.parse(script, "bigquery"):
        if tree is None:
            continue
        rows = []
        if isinstance(tree, exp.Transaction | exp.Commit) or tree.args.get("kind") == "SCHEMA":
            continue
        if isinstance(tree, exp.Declare | exp.Set):
            item = tree.expressions[0]
            declared = isinstance(tree, exp.Declare)
            name = (item.this[0] if declared else item.this.this).name.lower()
            value = (item.args.get("default") or exp.null()) if declared else item.this.expression
            cursor.execute(f'SET VARIABLE "{name}" = {translate(exp.paren(value))}')
            variables.add(name)
            continue
        materialized = tree.find(exp.MaterializedProperty)
        for option in list(tree.find_all(exp.Property)):
            if not isinstance(option, exp.TemporaryProperty):
                option.pop()
        if isinstance(tree, exp.Drop):
            tree.set("materialized", False)
        cursor.execute(translate(tree))
        if materialized:
            cursor.execute(f"COMMENT ON VIEW {tree.this.sql('duckdb')} IS 'MATERIALIZED VIEW'")
        if isinstance(tree, exp.Query):
            names = [column[0] for column in cursor.description]
            rows = [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
    return rows
