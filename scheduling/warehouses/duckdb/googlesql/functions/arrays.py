"""Functions of arrays."""

import math
from decimal import Decimal, localcontext
from typing import Any, AnyStr

from ..decimals import EXACT
from ..signatures import define, in_python
from ..values import Value
from .strings import concatenation

MAX_GENERATED = 1_048_575  # elements, as in BigQuery
TOO_LONG = f"Cannot generate arrays with more than {MAX_GENERATED} elements"


def _element(first: int, otherwise: str) -> str:
    inside = f"$1 >= {first} AND $1 - {first} < len($0)"
    return (
        f"CASE WHEN {inside} THEN list_extract($0, $1 + {1 - first})"
        f" WHEN NOT ({inside}) AND $0 IS NOT NULL THEN {otherwise} END"
    )


def _end(position: int) -> str:
    return f"CASE WHEN len($0) = 0 THEN fail('The array is empty') ELSE list_extract($0, {position}) END"


def series(step: str, steps: str, expression: str) -> str:
    return (
        f"CASE WHEN {step} = 0 THEN fail('Sequence step cannot be 0')"
        f" WHEN {steps} >= {MAX_GENERATED} THEN fail('{TOO_LONG}')"
        f" ELSE {expression} END"
    )


def joined(items: str, item_text: str, separator: str = "") -> str:
    """The text of each `item` of an array, in order. An empty array gives NULL."""
    return f"list_aggregate(list_transform({items}, lambda item: {item_text}), 'string_agg', '{separator}')"


def bracketed(items: str, item_text: str, separator: str) -> str:
    """An array as text, given the text of an `item`."""
    return f"CASE WHEN {items} IS NOT NULL THEN concat('[', {joined(items, item_text, separator)}, ']') END"


OUT_OF_BOUNDS = "fail('Array index is out of bounds')"

define(
    {
        "OFFSET[](ARRAY<T>, INT64) T": _element(0, OUT_OF_BOUNDS),
        "ORDINAL[](ARRAY<T>, INT64) T": _element(1, OUT_OF_BOUNDS),
        "SAFE_OFFSET[](ARRAY<T>, INT64) T": _element(0, "NULL"),
        "SAFE_ORDINAL[](ARRAY<T>, INT64) T": _element(1, "NULL"),
        "ARRAY_FIRST(ARRAY<T>) T": _end(1),
        "ARRAY_LAST(ARRAY<T>) T": _end(-1),
        "ARRAY_LENGTH(ARRAY<T>) INT64": "len($0)",
        "ARRAY_REVERSE(ARRAY<T>) ARRAY<T>": "list_slice($0, -1, 1, -1)",
        "||(ARRAY<T>, ARRAY<T>) ARRAY<T>": concatenation,
        "ARRAY_CONCAT(ARRAY<T>, ARRAY<T>...) ARRAY<T>": concatenation,
        "ARRAY_SLICE(ARRAY<T>, INT64, INT64) ARRAY<T>": "list_slice($0,"
        " CASE WHEN $1 < -len($0) THEN 1 WHEN $1 < 0 THEN $1 ELSE $1 + 1 END,"
        " CASE WHEN $2 < -len($0) THEN 0 WHEN $2 < 0 THEN $2 ELSE $2 + 1 END)",
        "GENERATE_ARRAY(INT64, INT64, INT64=1) ARRAY<INT64>": series(
            "$2", "($1::HUGEINT - $0) // $2", "generate_series($0, $1, $2)"
        ),
        "RANGE_BUCKET(T, ARRAY<T>) INT64": "CASE"
        " WHEN list_count($1) < len($1) THEN fail('The boundaries of RANGE_BUCKET must not hold NULL')"
        " WHEN list_sort($1) != $1 THEN fail('The boundaries of RANGE_BUCKET must be in ascending order')"
        " WHEN $0 IS NOT NULL AND NOT (typeof($0) = 'DOUBLE' AND $0::VARCHAR LIKE '%nan')"
        " THEN len(list_filter($1, lambda bound: bound <= $0)) END",
    }
)


@in_python("GENERATE_ARRAY(NUMERIC, NUMERIC, NUMERIC=1) ARRAY<NUMERIC>")
def _generate_exactly(start: Decimal, end: Decimal, step: Decimal) -> list[Decimal]:
    with localcontext(EXACT):
        return _generate(start, end, step)


@in_python("GENERATE_ARRAY(FLOAT64, FLOAT64, FLOAT64=1) ARRAY<FLOAT64>")
def _generate(start: Any, end: Any, step: Any) -> list[Any]:
    if not step or not math.isfinite(step) or math.isnan(start) or math.isnan(end):
        raise ValueError("Sequence step cannot be 0 or infinite, and no argument can be NaN")
    items = []
    while start <= end if step > 0 else start >= end:
        items.append(start)
        start += step
        if len(items) > MAX_GENERATED:
            raise ValueError(TOO_LONG)
    return items


@in_python(
    "join_texts(ARRAY<STRING>, STRING, STRING) STRING",
    "ARRAY_TO_STRING(ARRAY<BYTES>, BYTES) BYTES",
    "ARRAY_TO_STRING(ARRAY<BYTES>, BYTES, BYTES) BYTES",
)
def _join(items: list[AnyStr | None], delimiter: AnyStr, null_text: AnyStr | None = None) -> AnyStr:
    texts = (null_text if item is None else item for item in items)
    return delimiter.join(text for text in texts if text is not None)


def _to_string(items: Value, delimiter: Value, null_text: Value | None = None) -> str:
    if delimiter.constant is None or (null_text and null_text.constant is None):
        return "join_texts($*)"  # DuckDB's own takes only a constant delimiter
    texts = "list_transform($0, lambda item: coalesce(item, $2))" if null_text else "$0"
    return f"CASE WHEN $0 IS NOT NULL THEN coalesce(list_aggregate({texts}, 'string_agg', $1), '') END"


define({f"ARRAY_TO_STRING(ARRAY<STRING>, STRING{rest}) STRING": _to_string for rest in ("", ", STRING")})
