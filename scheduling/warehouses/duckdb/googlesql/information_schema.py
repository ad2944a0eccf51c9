"""The INFORMATION_SCHEMA views of one dataset, with the columns that can be answered exactly."""

from collections.abc import Callable, Iterator

from .catalog import Entry, Kind
from .refusals import Unsupported
from .scope import Query, Scope, select_list
from .types import INT64, STRING, Type
from .values import literal, null

Rows = Callable[[Entry], Iterator[tuple[str | int, ...]]]


def _tables(entry: Entry) -> Iterator[tuple[str, ...]]:
    is_table = entry.kind == Kind.TABLE
    yield "BASE TABLE" if is_table else entry.kind.value, "YES" if is_table else "NO", "NO"


def _columns(entry: Entry) -> Iterator[tuple[str | int, ...]]:
    for position, field in enumerate(entry.fields, start=1):
        nullable = "NO" if field.required or field.type.is_array else "YES"
        yield field.name, position, nullable, str(field.type), "NO"


VIEWS: dict[str, tuple[dict[str, Type], Rows]] = {
    "TABLES": ({"table_type": STRING, "is_insertable_into": STRING, "is_typed": STRING}, _tables),
    "COLUMNS": (
        {
            "column_name": STRING,
            "ordinal_position": INT64,
            "is_nullable": STRING,
            "data_type": STRING,
            "is_hidden": STRING,
        },
        _columns,
    ),
}


def information_schema(name: str, scope: Scope) -> Query:
    dataset, _, view = name.rsplit(".", 2) if name.count(".") > 1 else ("", "", "")
    if view.upper() not in VIEWS or dataset.rpartition(".")[2].lower().startswith("region-"):
        raise Unsupported(f"{name}; only a dataset's TABLES and COLUMNS views exist")
    own_columns, rows = VIEWS[view.upper()]
    kinds = {"table_catalog": STRING, "table_schema": STRING, "table_name": STRING, **own_columns}
    columns = [null(kind).named(column) for column, kind in kinds.items()]
    members = scope.catalog.members(scope.catalog.key(f"{dataset}.", scope.project))
    listed = ", ".join(
        f"({', '.join(literal(item).sql for item in (*key.target, *row))})"
        for key, entry in members.items()
        if not key.is_routine
        for row in rows(entry)
    )
    sql = f"SELECT {select_list(columns)} WHERE FALSE"
    return Query(f"{sql} UNION ALL VALUES {listed}" if listed else sql, columns)
