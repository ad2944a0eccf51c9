"""Queries whose SQL is built once. The ORM takes ten times as long to build a small one as SQLite to answer.

It is worth it only for what every run asks. Elsewhere, use a queryset.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from itertools import count
from typing import Any, ParamSpec, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import transaction
from django.db.models import Model, QuerySet, Value
from django.db.models.query import get_related_populators  # type: ignore[attr-defined]

P = ParamSpec("P")
Row = TypeVar("Row")

# Each length needs SQL of its own, so a list is padded to one of these. A longer one gets an ordinary query.
LIST_LENGTHS = (0, 1, 8, 64)
LONGEST_LIST = LIST_LENGTHS[-1]


def prepared(build: Callable[P, QuerySet[Any, Row]]) -> Callable[P, list[Row]]:
    """Have a function that builds a queryset return its rows.

    Its arguments are plain values, or lists for `in`. It may branch on None, a boolean or a class, but can
    only compare fields with any other value. Those passed by keyword get SQL of their own, and must be few.
    It gives rows without annotations, or else tuples.
    """
    statements: dict[tuple[object, ...], Statement] = {}

    @wraps(build)
    def fetch(*arguments: Any, **flags: Any) -> list[Row]:
        if any(map(_is_too_large, arguments)):
            return list(build(*arguments, **flags))
        arguments = tuple(map(_padded, arguments))
        shape = (*map(_shape, arguments), *flags.items())
        if shape not in statements:
            places = count()
            slots: Any = [_with_slots(argument, places) for argument in arguments]
            statements[shape] = Statement(build(*slots, **flags))
        return statements[shape].fetch(list(_values(arguments)))

    return fetch


class Slot(Value):
    """Stands in the SQL's parameters for one of the values."""

    def __init__(self, example: object, place: int) -> None:
        super().__init__(example)
        self.place = place

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]

    def filled(self, values: list[object], connection: Any) -> object:
        return self.output_field.get_db_prep_value(values[self.place], connection)


class Statement:
    """All that a queryset works out before and after it asks the database."""

    def __init__(self, rows: QuerySet[Any, Any]) -> None:
        self.compiler: Any = rows.query.get_compiler(rows.db)
        try:
            self.sql, self.parameters = self.compiler.as_sql()
        except EmptyResultSet:
            self.sql = ""
            return
        columns = [column for column, *_ in self.compiler.select]
        self.converters = self.compiler.get_converters(columns)
        self.build = _instance_builder(self.compiler) if rows.query.default_cols else tuple

    def fetch(self, values: list[object]) -> list[Any]:
        if not self.sql:
            return []
        connection = transaction.get_connection()
        parameters: list[Any] = [
            each.filled(values, connection) if isinstance(each, Slot) else each for each in self.parameters
        ]
        with connection.cursor() as cursor:
            cursor.execute(self.sql, parameters)
            rows = cursor.fetchall()
        return [self.build(row) for row in self.compiler.apply_converters(rows, self.converters)]


def _instance_builder(compiler: Any) -> Callable[[list[Any]], Model]:
    model = compiler.klass_info["model"]
    places = compiler.klass_info["select_fields"]
    names = [compiler.select[place][0].target.attname for place in places]
    related = get_related_populators(compiler.klass_info, compiler.select, compiler.using)

    def build(row: list[Any]) -> Model:
        instance = model.from_db(compiler.using, names, [row[place] for place in places])
        for each in related:
            each.populate(row, instance)
        return instance

    return build


def _is_too_large(argument: object) -> bool:
    """An ordinary query knows that no column holds a number past 64 bits, where SQLite would raise."""
    if isinstance(argument, list):
        return len(argument) > LONGEST_LIST or any(map(_is_too_large, argument))
    return isinstance(argument, int) and argument.bit_length() > 63


def _is_literal(argument: object) -> bool:
    return argument is None or isinstance(argument, bool | type)


def _padded(argument: object) -> object:
    if not isinstance(argument, list):
        return argument
    length = next(each for each in LIST_LENGTHS if each >= len(argument))
    return argument + argument[:1] * (length - len(argument))


def _shape(argument: object) -> object:
    """Calls whose arguments have the same shapes share their SQL."""
    if isinstance(argument, list):
        return tuple(map(_shape, argument))
    return argument if _is_literal(argument) else type(argument)


def _with_slots(argument: object, places: Iterator[int]) -> object:
    if isinstance(argument, list):
        return [_with_slots(item, places) for item in argument]
    return argument if _is_literal(argument) else Slot(argument, next(places))


def _values(arguments: Any) -> Iterator[object]:
    """In the order of their slots."""
    for argument in arguments:
        if isinstance(argument, list):
            yield from _values(argument)
        elif not _is_literal(argument):
            yield argument
