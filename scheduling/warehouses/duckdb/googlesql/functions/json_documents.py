"""JSON text and paths, as BigQuery has them."""

import json
import math
import re
from decimal import Decimal
from functools import lru_cache
from itertools import count
from typing import Any

MISSING = object()  # what a path finds where there is nothing, as opposed to a JSON null
STEP = re.compile(
    r"""\.([^.\[\]"'*$@()\\]+)|\."((?:[^"\\]|\\.)*)"|\[ *(\d+) *\]|\[('(?:[^'\\]|\\.)*'|\w+)\]"""
)

# Patterns for DuckDB that find the JSON which it must leave to Python. A match inside a string does no harm.
BEFORE_VALUE = r"(^|[:,\[])\s*-?"
NOT_STANDARD = rf"{BEFORE_VALUE}(?i:nan|inf)|,\s*[\]}}]"  # which DuckDB takes as valid
WRITTEN_OTHERWISE = rf"{BEFORE_VALUE}(0\.0000|\d{{16,}}\.|[\d.]+[eE])|\\u00[01]"
# DuckDB sorts keys by recursion, and would overflow its stack.
IS_SHALLOW = "(strlen($0) < 1000 OR strlen($0) - strlen(replace(replace($0, '[', ''), '{', '')) < 1000)"


class Written(str):
    """A number as it stands in the text."""


class Members(list[tuple[str, Any]]):
    """An object whose keys keep their order, and may repeat."""


def _reject(constant: str) -> None:
    raise ValueError(f"Invalid JSON: {constant}")


def _first_wins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        found.setdefault(key, value)
    return found


_AS_WRITTEN = json.JSONDecoder(
    parse_float=Written, parse_int=Written, parse_constant=_reject, object_pairs_hook=Members, strict=False
)
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_PUNCTUATION = re.compile(r"\s*([\[{:,]?)\s*")

_MAY_BE_LOOSE = re.compile(r"""[\[{:,]\s*'|^\s*'|,\s*[\]}]|\\[^"\\/bfnrtu]""")
# Each alternative takes its opening character whatever follows, so that broken text is read only once.
_STRING_OR_LAST_COMMA = re.compile(r"""(["'])((?:(?!\1)[^\\]|\\.)*+)(\1?)|,(?=\s*[\]}])""", re.DOTALL)
_ESCAPE_OR_QUOTE = re.compile(r'\\(?:x([\da-fA-F]{2})|([0-7]{1,3})|(.))|"', re.DOTALL)


def _standard(text: str) -> str:
    """In a STRING, BigQuery also takes single quotes, JavaScript's escapes and trailing commas."""

    def escape(found: re.Match[str]) -> str:
        hexadecimal, octal, character = found.groups()
        if hexadecimal or octal:
            return f"\\u{int(hexadecimal, 16) if hexadecimal else int(octal, 8):04x}"
        if character and character in "bfnrtux":
            return found[0]
        return json.dumps("\v" if character == "v" else character or '"')[1:-1]

    def part(found: re.Match[str]) -> str:
        opening, content, closing = found.groups()
        return f'"{_ESCAPE_OR_QUOTE.sub(escape, content)}' + '"' * len(closing) if opening else ""

    return _STRING_OR_LAST_COMMA.sub(part, text)


def find_in_text(text: str, steps: tuple[str | int, ...]) -> Any:
    """Follow a path through JSON in a STRING. Like BigQuery, this reads no further than the part it finds."""
    found = _find_in_standard(text, steps)
    if found is MISSING and _MAY_BE_LOOSE.search(text):
        return _find_in_standard(_standard(text), steps)
    return found


def _find_in_standard(text: str, steps: tuple[str | int, ...]) -> Any:
    position = len(text) - len(text.lstrip())

    def skip(mark: str) -> None:
        nonlocal position
        found = _PUNCTUATION.match(text, position)
        if not found or found[1] != mark:
            raise ValueError(mark)
        position = found.end()

    def read() -> Any:
        nonlocal position
        value, position = _AS_WRITTEN.raw_decode(text, position)
        return value

    try:
        for step in steps:
            skip("{" if isinstance(step, str) else "[")
            for index in count():
                key = read() if isinstance(step, str) else index
                if isinstance(step, str):
                    skip(":")
                if key == step:
                    break
                read()
                skip(",")
        return read()
    except ValueError:
        return MISSING


def parse(text: str, wide_number_mode: str = "exact") -> str:
    """The text of a JSON value: keys in order and without repeats, and numbers that fit 64 bits."""
    if wide_number_mode not in ("exact", "round"):
        raise ValueError(f"Invalid wide_number_mode: {wide_number_mode}")

    def number(written: str) -> int | float:
        if written.lstrip("-").isdigit() and -(2**63) <= int(written) < 2**64:
            return int(written)
        value = float(written)
        if math.isinf(value) or (wide_number_mode == "exact" and Decimal(repr(value)) != Decimal(written)):
            raise ValueError(f"The number {written} can't be stored in JSON without loss of precision")
        return value

    hooks: dict[str, Any] = {"parse_float": number, "parse_int": number, "parse_constant": _reject}
    return write(json.loads(text, object_pairs_hook=_first_wins, **hooks))


def write(value: Any, *, indent: str | None = None) -> str:
    if isinstance(value, Written):
        return str(value)
    if isinstance(value, float) and 1e15 <= abs(value) < 1e16:  # where Python does not use an exponent yet
        return f"{Decimal(repr(value)).normalize():e}"
    if not isinstance(value, dict | list):
        return _ENCODER.encode(value)
    inner = None if indent is None else indent + "  "
    if isinstance(value, dict | Members):
        pairs = value if isinstance(value, Members) else sorted(value.items())
        colon = ":" if indent is None else ": "
        brackets, items = "{}", [write(key) + colon + write(item, indent=inner) for key, item in pairs]
    else:
        brackets, items = "[]", [write(item, indent=inner) for item in value]
    if indent is None or not items:
        return brackets[0] + ",".join(items) + brackets[1]
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{brackets[1]}"


@lru_cache(maxsize=1024)
def read_path(path: str, *, legacy: bool = False) -> tuple[str | int, ...]:
    """The JSON_EXTRACT family quotes a key as ['key'], and the other functions as ."key"."""
    steps: list[str | int] = []
    position = 1
    while step := STEP.match(path, position):
        plain, standard, index, bracketed = step.groups()
        if (standard if legacy else bracketed) is not None:
            break
        steps.append(
            int(index)
            if index
            else plain or re.sub(r"\\(.)", r"\1", standard or (bracketed or "").strip("'"))
        )
        position = step.end()
    if not path.startswith("$") or position < len(path):
        raise ValueError(f"Invalid JSONPath: {path}")
    return tuple(steps)


def follow(document: Any, steps: tuple[str | int, ...]) -> Any:
    for step in steps:
        if isinstance(step, str):
            document = document.get(step, MISSING) if isinstance(document, dict) else MISSING
        else:
            document = document[step] if isinstance(document, list) and 0 <= step < len(document) else MISSING
    return document


def scalar_text(found: Any) -> str | None:
    if found is MISSING or found is None or isinstance(found, dict | list):
        return None
    return str(found) if isinstance(found, str) else write(found)


def rewrite(text: str, *, indent: str | None = None) -> str:
    """The same keys and numbers, with BigQuery's escapes and layout."""
    return write(_AS_WRITTEN.decode(text), indent=indent)
