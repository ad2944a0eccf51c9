"""Functions of JSON values, and of JSON in strings, in Python."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any

from .. import decimals
from ..signatures import SAFE_ONLY_IF, define, in_python, python
from .json_documents import MISSING, encode, find_in_text, follow, parse, read_path, write
from .typed_arguments import packing, unpack


def _scalar(found: Any) -> str | None:
    if found is MISSING or found is None or isinstance(found, dict | list):
        return None
    return str(found) if isinstance(found, str) else write(found)


def _query(found: Any, is_string: bool) -> str | None:
    return None if found is MISSING or (found is None and is_string) else write(found)


def _query_array(found: Any, is_string: bool) -> list[str] | None:
    return [write(item) for item in found] if type(found) is list else None


def _value_array(found: Any, is_string: bool) -> list[str | None] | None:
    if type(found) is not list or any(isinstance(item, dict | list) for item in found):
        return None
    return [_scalar(item) for item in found]


def _extract(
    text: str, path: str, *, shape: Callable[[Any, bool], Any], is_string: bool, legacy: bool
) -> Any:
    steps = read_path(path, legacy=legacy)
    return shape(find_in_text(text, steps) if is_string else follow(json.loads(text), steps), is_string)


# The standard name, the legacy name, the rest of the signature, and what is made of the part that is found.
EXTRACTORS: list[tuple[str, str, str, Callable[[Any, bool], Any]]] = [
    ("JSON_QUERY", "JSON_EXTRACT", "STRING) {}", _query),
    ("JSON_VALUE", "JSON_EXTRACT_SCALAR", "STRING='$') STRING", lambda found, _: _scalar(found)),
    ("JSON_QUERY_ARRAY", "JSON_EXTRACT_ARRAY", "STRING='$') ARRAY<{}>", _query_array),
    ("JSON_VALUE_ARRAY", "JSON_EXTRACT_STRING_ARRAY", "STRING='$') ARRAY<STRING>", _value_array),
]
for standard, legacy, rest, shape in EXTRACTORS:
    for name in (standard, legacy):
        for kind in ("STRING", "JSON"):
            extract = partial(_extract, shape=shape, is_string=kind == "STRING", legacy=name == legacy)
            python(f"{name}({kind}, {rest.format(kind)}", extract)


@in_python("json_member(JSON, STRING) JSON", "json_element(JSON, INT64) JSON")
def _subscript(text: str, step: str | int) -> str | None:
    return _query(follow(json.loads(text), (step,)), is_string=False)


TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


def _strictly(text: str, wanted: str) -> Any:
    value = json.loads(text)
    if TYPE_NAMES.get(type(value), "number") != wanted:
        raise ValueError(f"The provided JSON input is not a {wanted}")
    return value


@in_python("INT64(JSON) INT64")
def _int64(text: str) -> int:
    number = _strictly(text, "number")
    if number != int(number) or not -(2**63) <= number < 2**63:
        raise ValueError(f"The provided JSON number {text} can't be converted to an integer")
    return int(number)


@in_python("FLOAT64(JSON, wide_number_mode:STRING='round') FLOAT64")
def _float64(text: str, mode: str) -> float:
    number = _strictly(text, "number")
    if mode != "round" and (mode != "exact" or float(number) != number):
        raise ValueError(f"The JSON number {text} can't be converted with the wide_number_mode {mode}")
    return float(number)


@in_python("LAX_BOOL(JSON) BOOL")
def _lax_bool(text: str) -> bool | None:
    value = json.loads(text)
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower())
    return bool(value) if isinstance(value, int | float) else None


@in_python("LAX_INT64(JSON) INT64")
def _lax_int64(text: str) -> int | None:
    value = json.loads(text)
    if not (isinstance(value, int | float) or (isinstance(value, str) and decimals.NUMBER.fullmatch(value))):
        return None
    number = Decimal(value).to_integral_value(context=decimals.EXACT)
    return int(number) if -(2**63) <= number < 2**63 else None


@in_python("LAX_FLOAT64(JSON) FLOAT64")
def _lax_float64(text: str) -> float | None:
    value = json.loads(text)
    if isinstance(value, str):
        return float(value) if decimals.FLOAT.fullmatch(value) else None
    return float(value) if type(value) in (int, float) else None


@in_python("LAX_STRING(JSON) STRING")
def _lax_string(text: str) -> str | None:
    value = json.loads(text)
    return decimals.float_text(value) if isinstance(value, float) else _scalar(value)


@in_python("JSON_KEYS(JSON, max_depth:INT64=1000000, mode:STRING='strict') ARRAY<STRING>")
def _keys(text: str, max_depth: int, mode: str) -> list[str]:
    mode = mode.lower()
    if max_depth < 1 or mode not in ("strict", "lax", "lax recursive"):
        raise ValueError("JSON_KEYS needs a positive max_depth, and the mode strict, lax or lax recursive")

    def walk(value: Any, prefix: str, depth: int, *, in_array: bool = False) -> Iterator[str]:
        if isinstance(value, dict) and depth <= max_depth:
            for key, item in value.items():
                path = prefix + (key if re.fullmatch(r"[^.\"\[\]$]+", key) else write(key))
                yield path
                yield from walk(item, path + ".", depth + 1)
        elif isinstance(value, list) and (mode == "lax recursive" or (mode == "lax" and not in_array)):
            for item in value:
                yield from walk(item, prefix, depth, in_array=True)

    return sorted(set(walk(json.loads(text), "", 1)))


def _to_json_string(*packed: Any) -> str | None:
    (value, kind), (pretty, _) = unpack(packed)
    return None if pretty is None else write(encode(value, kind, as_text=True), indent="" if pretty else None)


def _to_json(*packed: Any) -> str | None:
    (value, kind), (wide_as_strings, _) = unpack(packed)
    return None if wide_as_strings is None else write(encode(value, kind, wide_as_strings=wide_as_strings))


def _object(*packed: Any) -> str:
    arguments = unpack(packed)
    if len(arguments) == 2 and all(kind.is_array for _, kind in arguments):
        keys, values = (encode(*argument) for argument in arguments)
    else:
        keys, values = [key for key, _ in arguments[::2]], [encode(*value) for value in arguments[1::2]]
    if (
        keys is None
        or values is None
        or len(keys) != len(values)
        or not all(isinstance(k, str) for k in keys)
    ):
        raise ValueError(
            "JSON_OBJECT needs a value for each key, and each key must be a STRING that is not NULL"
        )
    return write(dict(zip(reversed(keys), reversed(values), strict=True)))


python("PARSE_JSON(STRING, wide_number_mode:STRING='exact') JSON", parse)
python("JSON_TYPE(JSON) STRING", lambda text: TYPE_NAMES.get(type(json.loads(text)), "number"))
python("BOOL(JSON) BOOL", partial(_strictly, wanted="boolean"))
python("STRING(JSON) STRING", partial(_strictly, wanted="string"))
python("encode_json_string(ANY...) STRING", _to_json_string, sees_nulls=True)
python("encode_json(ANY...) JSON", _to_json, sees_nulls=True)
python("encode_json_object(ANY...) JSON", _object, sees_nulls=True)
python(
    "encode_json_array(ANY...) JSON",
    lambda *packed: write([encode(*item) for item in unpack(packed)]),
    sees_nulls=True,
)
define(
    {
        "[](JSON, STRING) JSON": "json_member($0, $1)",
        "[](JSON, INT64) JSON": "json_element($0, $1)",
        "TO_JSON_STRING(ANY, BOOL=False) STRING": packing("encode_json_string"),
        "TO_JSON(ANY, stringify_wide_numbers:BOOL=False) JSON": packing("encode_json"),
        "JSON_OBJECT(ANY...) JSON": packing("encode_json_object"),
        "JSON_ARRAY(ANY...) JSON": packing("encode_json_array"),
    }
)
SAFE_ONLY_IF["JSON_QUERY"] = lambda document, path: bool(path and path.startswith("$"))  # not a lax path
