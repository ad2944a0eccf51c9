"""The functions that return a changed copy of a JSON value.

DuckDB makes the plain changes at literal paths, and Python the rest.
"""

import json
from functools import partial
from typing import Any

from scheduling.core.errors import Failure

from ..signatures import Template, define, in_python, python
from ..types import STRING
from ..values import Value, let
from .json_documents import IS_SHALLOW, MISSING, WRITTEN_OTHERWISE, follow, read_path, write
from .json_encoding import encoded
from .json_extraction import duckdb_path, literal_steps

MAX_ARRAY_LENGTH = 1_000_000  # that a change may pad an array to
MAX_PLAIN_CHANGES = 10  # in one call, each of which nests DuckDB's SQL deeper


def _set(document: Any, steps: tuple[str | int, ...], value: Any) -> Any:
    """Missing parts are created, and a path that does not fit the document changes nothing."""
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str) and isinstance(document, dict | None):
        document = document or {}
        return {**document, step: _set(document.get(step), rest, value)}
    if isinstance(step, int) and isinstance(document, list | None):
        items = _padded(document or [], step + 1)
        items[step] = _set(items[step], rest, value)
        return items
    return document


def _padded(items: list[Any], length: int) -> list[Any]:
    if length > MAX_ARRAY_LENGTH:
        raise ValueError(f"A JSON array can't grow beyond {MAX_ARRAY_LENGTH} elements")
    return items + [None] * (length - len(items))


def _append(document: Any, steps: tuple[str | int, ...], items: list[Any]) -> Any:
    found = follow(document, steps)
    return _set(document, steps, (found or []) + items) if isinstance(found, list | None) else document


def _insert(document: Any, steps: tuple[str | int, ...], items: list[Any]) -> Any:
    found = follow(document, steps[:-1])
    if not steps or not isinstance(index := steps[-1], int) or not isinstance(found, list | None):
        return document
    before = _padded(found or [], index if items else 0)
    return _set(document, steps[:-1], before[:index] + items + before[index:])


def _change(text: str | None, option: bool | None, *changes: Any, how: Any) -> str | None:
    """Each change is a path, the text of a value, and whether that is of a SQL array."""
    if text is None or option is None:
        return text
    document = json.loads(text)
    for path, written, is_array in zip(changes[::3], changes[1::3], changes[2::3], strict=True):
        if path is None:
            continue
        new = json.loads(written)
        if how is not _set:
            document = how(
                document, read_path(path), new if option and is_array and new is not None else [new]
            )
        elif option or follow(document, read_path(path)) is not MISSING:
            document = _set(document, read_path(path), new)
    return write(document)


def _either(changed: str | None, in_python: str, *, unless: str = WRITTEN_OTHERWISE) -> str:
    """`changed` is DuckDB's result, which is NULL for a row that it can't do."""
    if changed is None:
        return in_python
    checked = let(
        f"CASE WHEN NOT regexp_matches(text, '{unless}') THEN CAST(text AS JSON) END",
        text=f"json_normalize({changed})",
    )
    return (
        f"CASE WHEN $0 IS NOT NULL THEN coalesce(CASE WHEN {IS_SHALLOW} THEN {checked} END, {in_python}) END"
    )


def _change_plainly(document: str, path: Value, new: Value, text: str, how: Any) -> str | None:
    """Where the object or the array that takes the value is there already."""
    steps = literal_steps(path)
    if how is _set and steps and isinstance(steps[-1], str):
        fits = f"json_type(document, {duckdb_path(steps[:-1])}) = 'OBJECT'"
        changed = f"json_set(document, {duckdb_path(steps)}, item::JSON)"
    elif how is _append and steps is not None and not new.type.is_array:
        fits = f"json_type(document, {duckdb_path(steps)}) = 'ARRAY'"
        changed = f"json_insert(document, {duckdb_path(steps, '[#]')}, item::JSON)"
    elif how is _insert and steps and isinstance(index := steps[-1], int) and not new.type.is_array:
        array = duckdb_path(steps[:-1])
        fits = f"json_type(document, {array}) = 'ARRAY' AND json_array_length(document, {array}) >= {index}"
        items = f"json_extract(document, {duckdb_path(steps[:-1], '[*]')})"
        longer = f"list_concat({items}[:{index}], [item::JSON], {items}[{index + 1}:])"
        changed = f"json_set(document, {array}, to_json({longer}))"
    else:
        return None
    is_shallow = IS_SHALLOW.replace("$0", "item")
    return let(f"CASE WHEN {fits} AND {is_shallow} THEN {changed} END", document=document, item=text)


def _in_pairs(function: str, how: Any) -> Template:
    def template(*values: Value) -> str:
        if len(values) % 2 or any(path.type != STRING for path in values[1:-1:2]):
            raise Failure("After the JSON value, the arguments must be pairs of a path and a value.")
        texts, last = encoded(values), len(values) - 1
        changed = "$0" if values[last].constant is True and last <= 2 * MAX_PLAIN_CHANGES + 1 else None
        changes = []
        for n in range(2, last, 2):
            changes.append(f"${n - 1}, {texts[n]}, {values[n].type.is_array}")
            changed = changed and _change_plainly(changed, values[n - 1], values[n], texts[n], how)
        return _either(changed, f"{function}($0, ${last}, {', '.join(changes)})")

    return template


for name, option, how in [
    ("JSON_SET", "create_if_missing", _set),
    ("JSON_ARRAY_APPEND", "append_each_element", _append),
    ("JSON_ARRAY_INSERT", "insert_each_element", _insert),
]:
    function = f"change_{name.lower()}"
    python(f"{function}(ANY...) JSON", partial(_change, how=how), sees_nulls=True)
    define({f"{name}(JSON, STRING, ANY, ANY..., {option}:BOOL=True) JSON": _in_pairs(function, how)})


@in_python("remove_json(JSON, ARRAY<STRING>) JSON")
def _remove(text: str, paths: list[str | None]) -> str:
    document = json.loads(text)
    for steps in (read_path(path) for path in paths if path is not None):
        if not steps:
            raise ValueError("The JSONPath of JSON_REMOVE can't be '$'")
        if follow(document, steps) is not MISSING:
            del follow(document, steps[:-1])[steps[-1]]
    return write(document)


@in_python("strip_json(JSON, STRING, BOOL, BOOL) JSON")
def _strip_nulls(text: str, path: str, include_arrays: bool, remove_empty: bool) -> str:
    def is_void(value: Any) -> bool:
        return value is None or (remove_empty and (value == {} or (include_arrays and value == [])))

    def strip(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item for key, old in value.items() if not is_void(item := strip(old))}
        if isinstance(value, list):
            return [item for item in map(strip, value) if not (include_arrays and is_void(item))]
        return value

    document, steps = json.loads(text), read_path(path)
    if (found := follow(document, steps)) is MISSING:
        return text
    stripped = strip(found)
    return write(_set(document, steps, None if is_void(stripped) else stripped))


def _removed(document: Value, *paths: Value) -> str:
    changed = "$0" if len(paths) <= MAX_PLAIN_CHANGES else None
    for steps in map(literal_steps, paths):
        changed = f"json_remove({changed}, {duckdb_path(steps)})" if changed and steps else None
    return _either(changed, f"remove_json($0, [{', '.join(f'${n + 1}' for n in range(len(paths)))}])")


def _stripped(document: Value, *options: Value) -> str:
    is_usual = [option.constant for option in options] == ["$", True, False]
    # DuckDB leaves the nulls in arrays.
    unless = rf"{WRITTEN_OTHERWISE}|[\[,]null"
    return _either("json_strip_nulls($0)" if is_usual else None, "strip_json($0, $1, $2, $3)", unless=unless)


STRIP_OPTIONS = "STRING='$', include_arrays:BOOL=True, remove_empty:BOOL=False"
define(
    {
        "JSON_REMOVE(JSON, STRING, STRING...) JSON": _removed,
        f"JSON_STRIP_NULLS(JSON, {STRIP_OPTIONS}) JSON": _stripped,
    }
)
