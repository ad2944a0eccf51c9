"""Updates whose SQL is built once, for what every run writes. Elsewhere, use a queryset."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from django.db import transaction
from django.db.models import Model

Values = Mapping[str, object]  # by the name of a field in the model's own table; no expressions


def save_fields(row: Model, *names: str) -> None:
    """As `save(update_fields=names)`, but silent if the row is gone."""
    update(type(row), {name: getattr(row, name) for name in names}, id=row.pk)


def update(model: type[Model], values: Values, **keys: object) -> int:
    """As `filter(**keys).update(**values)`, except that a key of None matches nothing."""
    return update_many(model, [(values, keys)])


def update_many(model: type[Model], changes: Sequence[tuple[Values, Values]]) -> int:
    """Each change is some values, and the keys of the rows that get them. All name the same fields."""
    if not changes:
        return 0
    connection = transaction.get_connection()
    sql, fields = _statement(model, *map(tuple, changes[0]))
    parameters = []
    for values, keys in changes:
        pairs = zip(fields, [*values.values(), *keys.values()], strict=True)
        parameters.append([field.get_db_prep_save(_plain(value), connection) for field, value in pairs])
    with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
        cursor.executemany(sql, parameters)
        return cursor.rowcount


def _plain(value: object) -> object:
    return value.pk if isinstance(value, Model) else value


@cache
def _statement(model: type[Model], values: tuple[str, ...], keys: tuple[str, ...]) -> tuple[str, list[Any]]:
    quote = transaction.get_connection().ops.quote_name
    fields: list[Any] = [model._meta.get_field(name) for name in (*values, *keys)]
    terms = [f"{quote(field.column)} = %s" for field in fields]
    assignments = ", ".join(terms[: len(values)])
    conditions = " AND ".join(terms[len(values) :])
    return f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE {conditions}", fields
