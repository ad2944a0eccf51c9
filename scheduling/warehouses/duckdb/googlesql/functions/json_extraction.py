"""JSON_VALUE and its kin. DuckDB follows a plain path through standard JSON, and Python does the rest."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ..signatures import SAFE_ONLY_IF, define, in_python, python
from ..values import Value, let, template_string
from .json_documents import (
    BEFORE_VALUE,
    MISSING,
    NOT_STANDARD,
    WRITTEN_OTHERWISE,
    find_in_text,
    follow,
    read_path,
    scalar_text,
    write,
)

# From a STRING, BigQuery gives a number as it was written, where DuckDB turns 1.50 into 1.5. But DuckDB keeps
# the digits of an integer that is too large for it. So each point is masked with a long run of digits.
MASK = "3456783456783456783"
MASKS = {"0.": f"9{MASK}0", ".": f"9{MASK}1"}
CANT_BE_MASKED = rf"{BEFORE_VALUE}([\d.]+[eE]|0[.]?-)|-0([^.\d]|$)|\\u(00[01]|002[eE]|003\d|...0\.)|{MASK}"
PLAIN_PATH = r"[$](\.\w+|\[\d{1,9}\])*"  # which DuckDB writes as BigQuery does


def _masked(text: str) -> str:
    """NULL unless DuckDB reads the text as BigQuery does."""
    masked = text
    for point, mask in MASKS.items():
        masked = f"replace({masked}, '{point}', '{mask}')"
    is_plain = f"json_valid({text}) AND NOT regexp_matches({text}, '{NOT_STANDARD}|{CANT_BE_MASKED}')"
    return f"CASE WHEN {is_plain} THEN {masked} END"


def _unmasked(text: str) -> str:
    for point, mask in MASKS.items():
        text = f"replace({text}, '{mask}', '{point}')"
    return text


def _query(found: Any, is_string: bool) -> str | None:
    return None if found is MISSING or (found is None and is_string) else write(found)


def _query_array(found: Any, is_string: bool) -> list[str] | None:
    return [write(item) for item in found] if type(found) is list else None


def _value_array(found: Any, is_string: bool) -> list[str | None] | None:
    if type(found) is not list or any(isinstance(item, dict | list) for item in found):
        return None
    return [scalar_text(item) for item in found]


def _extract(
    text: str, path: str, *, shape: Callable[[Any, bool], Any], is_string: bool, legacy: bool
) -> Any:
    steps = read_path(path, legacy=legacy)
    return shape(find_in_text(text, steps) if is_string else follow(json.loads(text), steps), is_string)


class Extractor(NamedTuple):
    names: tuple[str, str]  # the standard one and the legacy one
    signature: str  # after the first parameter, whose type goes in the braces
    shape: Callable[[Any, bool], Any]  # what Python makes of the part that is found
    sql: str  # what DuckDB makes of it


IS_ARRAY = "starts_with(found, '[')"
EXTRACTORS = [
    Extractor(("JSON_QUERY", "JSON_EXTRACT"), "STRING) {}", _query, "found"),
    Extractor(
        ("JSON_VALUE", "JSON_EXTRACT_SCALAR"),
        "STRING='$') STRING",
        lambda found, is_string: scalar_text(found),
        f"CASE WHEN NOT ({IS_ARRAY} OR starts_with(found, '{{')) THEN json_extract_string(found, '$') END",
    ),
    Extractor(
        ("JSON_QUERY_ARRAY", "JSON_EXTRACT_ARRAY"),
        "STRING='$') ARRAY<{}>",
        _query_array,
        f"CASE WHEN {IS_ARRAY} THEN json_extract(found, '$[*]') END",
    ),
    Extractor(
        ("JSON_VALUE_ARRAY", "JSON_EXTRACT_STRING_ARRAY"),
        "STRING='$') ARRAY<STRING>",
        _value_array,
        f"CASE WHEN {IS_ARRAY} AND NOT list_has_any(json_type(found, '$[*]'), ['ARRAY', 'OBJECT'])"
        " THEN json_extract_string(found, '$[*]') END",
    ),
]


def _is_plain(step: str | int) -> bool:
    return 0 <= step < 2**31 if isinstance(step, int) else bool(re.fullmatch(r'[^."\\*\0]+', step))


def literal_steps(path: Value, *, legacy: bool = False) -> tuple[str | int, ...] | None:
    """None unless the path is a literal that DuckDB can follow."""
    try:
        steps = read_path(path.constant or "", legacy=legacy)
    except ValueError:  # which Python raises again if a row gets there
        return None
    return steps if all(map(_is_plain, steps)) else None


def duckdb_path(steps: tuple[str | int, ...], end: str = "") -> str:
    return template_string("$" + "".join(f"[{s}]" if isinstance(s, int) else f'."{s}"' for s in steps) + end)


def _from_json(path: str, sql: str, in_python: str) -> str:
    result = f"CASE WHEN regexp_matches(found, '{WRITTEN_OTHERWISE}') THEN {in_python} ELSE {sql} END"
    return let(result, found=f"json_extract($0, {path})")


def _from_text(path: str, extractor: Extractor, in_python: str) -> str:
    if "ARRAY" in extractor.signature:
        result = f"list_transform({extractor.sql}, lambda item: {_unmasked('item')})"
    else:
        result = f"CASE WHEN found != 'null' THEN {_unmasked(extractor.sql)} END"
    result = let(result, found=f"json_extract(masked, {path})::VARCHAR")
    # DuckDB masks a document once for all the calls on it, as long as that stays outside the CASE.
    either = f"CASE WHEN masked IS NOT NULL THEN {result} WHEN $0 IS NOT NULL THEN {in_python} END"
    return let(either, masked=_masked("$0"))


def _template(document: Value, path: Value, *, extractor: Extractor, legacy: bool, in_python: str) -> str:
    def along(place: str) -> str:
        if document.type.name == "STRING":
            return _from_text(place, extractor, in_python)
        return _from_json(place, extractor.sql, in_python)

    if path.constant is None:
        is_plain = f"regexp_full_match($1, {template_string(PLAIN_PATH)})"
        # DuckDB reads a constant path as it plans, even in a branch that no row takes.
        return f"CASE WHEN {is_plain} THEN {along(f'if({is_plain}, $1, NULL)')} ELSE {in_python} END"
    steps = literal_steps(path, legacy=legacy)
    return in_python if steps is None else along(duckdb_path(steps))


for extractor in EXTRACTORS:
    for name, legacy in zip(extractor.names, (False, True), strict=True):
        for kind in ("STRING", "JSON"):
            signature = f"({kind}, {extractor.signature.format(kind)}"
            extract = partial(_extract, shape=extractor.shape, is_string=kind == "STRING", legacy=legacy)
            call = python(f"{name}_in_{kind}".lower() + signature, extract)
            define({name + signature: partial(_template, extractor=extractor, legacy=legacy, in_python=call)})


@in_python("json_step(JSON, ANY) JSON")
def _step(text: str, step: str | int) -> str | None:
    return _query(follow(json.loads(text), (step,)), is_string=False)


def _subscript(document: Value, step: Value) -> str:
    if step.constant is None or not _is_plain(step.constant):
        return "json_step($0, $1)"
    return _from_json(duckdb_path((step.constant,)), "found", "json_step($0, $1)")


define({"[](JSON, STRING) JSON": _subscript, "[](JSON, INT64) JSON": _subscript})
SAFE_ONLY_IF["JSON_QUERY"] = lambda document, path: bool(path and path.startswith("$"))  # not a lax path
