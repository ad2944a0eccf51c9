"""Functions of STRING and BYTES."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Any, AnyStr

from scheduling.core.errors import Failure

from ..refusals import Unsupported
from ..signatures import Function, define, in_python, python, refuse_safe
from ..values import Value

MAX_OUTPUT_BYTES = 1 << 20  # of REPEAT and the padding functions, as in BigQuery
MAX_EDIT_CELLS = 1_000_000  # a Python function can't be interrupted, so it must be quick
WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
BOTH_ASCII = "strlen($0) = length($0) AND strlen($1) = length($1)"
WORD_BREAKS = WHITESPACE + '[](){}/|\\<>!?@"^#$&~_,.:;*%+-'


def _for_both(signature: str, shortcut: str) -> Callable[[Function], Function]:
    """The shortcut is for a STRING."""

    def register(function: Function) -> Function:
        python(signature.replace("TEXT", "STRING"), function, shortcut=shortcut)
        python(signature.replace("TEXT", "BYTES"), function)
        return function

    return register


def _if_ascii(template: str) -> str:
    """Outside ASCII, DuckDB maps case one character at a time, and reverses whole graphemes."""
    return f"WHEN strlen($0) = length($0) THEN {template}"


def _trimmed(function: str) -> str:
    """DuckDB's own trims only spaces, and is slow when given many characters."""
    return (
        f"CASE WHEN regexp_matches($0, '[^ -~]') THEN {function}($0, '{WHITESPACE}') ELSE {function}($0) END"
    )


def _counted(expression: str, count: str) -> str:
    capped = f"CASE WHEN {count} > 2147483647 THEN 2147483647 ELSE {count} END"
    return f"CASE WHEN {count} < 0 THEN fail('A length must not be negative') ELSE {expression % capped} END"


def concatenation(*values: Value) -> str:
    return " || ".join(f"${index}" for index in range(len(values)))


START = (
    "CASE WHEN $1 > length($0) THEN length($0) + 1 WHEN $1 > 0 THEN $1"
    " WHEN $1 = 0 OR $1 < -length($0) THEN 1 ELSE length($0) + $1 + 1 END"
)
HOST = r"^(?:(?:[A-Za-z][A-Za-z0-9+.-]*:)?//)?(?:[^/?#]*@)?(\[[^/?#]*?\]|[^:/?#]*)"

define(
    {
        "||(STRING, STRING) STRING": concatenation,
        "||(BYTES, BYTES) BYTES": concatenation,
        "CONCAT(STRING, STRING...) STRING": concatenation,
        "CONCAT(BYTES, BYTES...) BYTES": concatenation,
        "LENGTH|CHAR_LENGTH|CHARACTER_LENGTH(STRING) INT64": "length($0)",
        "BYTE_LENGTH|OCTET_LENGTH(STRING) INT64": "strlen($0)",
        "LENGTH|BYTE_LENGTH|OCTET_LENGTH(BYTES) INT64": "octet_length($0)",
        **{f"{name}(STRING) STRING": _trimmed(name) for name in ("TRIM", "LTRIM", "RTRIM")},
        **{f"{name}(STRING, STRING) STRING": f"{name}($0, $1)" for name in ("TRIM", "LTRIM", "RTRIM")},
        "SUBSTR|SUBSTRING(STRING, INT64) STRING": f"substring($0, {START})",
        "SUBSTR|SUBSTRING(STRING, INT64, INT64) STRING": _counted(f"substring($0, {START}, %s)", "$2"),
        "LEFT(STRING, INT64) STRING": _counted("left($0, %s)", "$1"),
        "RIGHT(STRING, INT64) STRING": _counted("right($0, %s)", "$1"),
        "STARTS_WITH(STRING, STRING) BOOL": "starts_with($0, $1)",
        "ENDS_WITH(STRING, STRING) BOOL": "ends_with($0, $1)",
        "STRPOS(STRING, STRING) INT64": "strpos($0, $1)",
        "REPLACE(STRING, STRING, STRING) STRING": "replace($0, $1, $2)",
        "SPLIT(STRING, STRING=',') ARRAY<STRING>": "CASE WHEN $1 IS NULL THEN NULL WHEN $0 = '' THEN ['']"
        " ELSE string_split($0, $1) END",
        "UNICODE(STRING) INT64": "CAST(CASE WHEN $0 = '' THEN 0 ELSE unicode($0) END AS BIGINT)",
        "ASCII(STRING) INT64": "CASE WHEN ascii($0) > 127"
        " THEN fail('The first character of the argument of ASCII is not ASCII: {}', $0)"
        " ELSE ascii($0)::BIGINT END",
        "NET.HOST(STRING) STRING": f"nullif(regexp_extract({_trimmed('trim')}, '{HOST}', 1), '')",
        "GENERATE_UUID() STRING": "CAST(uuid() AS VARCHAR)",
    }
)

python("UPPER(STRING) STRING", str.upper, shortcut=_if_ascii("upper($0)"))
python("LOWER(STRING) STRING", str.lower, shortcut=_if_ascii("lower($0)"))
python("REVERSE(STRING) STRING", lambda text: text[::-1], shortcut=_if_ascii("reverse($0)"))
python("UPPER(BYTES) BYTES", bytes.upper)
python("LOWER(BYTES) BYTES", bytes.lower)
python("REVERSE(BYTES) BYTES", lambda data: data[::-1])
python("TRIM(BYTES, BYTES) BYTES", bytes.strip)
python("LTRIM(BYTES, BYTES) BYTES", bytes.lstrip)
python("RTRIM(BYTES, BYTES) BYTES", bytes.rstrip)
python("STARTS_WITH(BYTES, BYTES) BOOL", bytes.startswith)
python("ENDS_WITH(BYTES, BYTES) BOOL", bytes.endswith)
python("STRPOS(BYTES, BYTES) INT64", lambda data, part: data.find(part) + 1)
python("REPLACE(BYTES, BYTES, BYTES) BYTES", lambda data, old, new: data.replace(old, new) if old else data)
python("LEFT(BYTES, INT64) BYTES", lambda data, length: data[: _length(length)])
python("RIGHT(BYTES, INT64) BYTES", lambda data, length: data[::-1][: _length(length)][::-1])
python("ASCII(BYTES) INT64", lambda data: data[0] if data else 0)
python("TO_CODE_POINTS(STRING) ARRAY<INT64>", lambda text: list(map(ord, text)))
python("TO_CODE_POINTS(BYTES) ARRAY<INT64>", list)


def _length(length: int, limit: int | None = None) -> int:
    if length < 0:
        raise ValueError("A length must not be negative")
    if limit and length > limit:
        raise ValueError("The result would be larger than 1 MB")
    return length


@in_python(
    "SAFE_CONVERT_BYTES_TO_STRING(BYTES) STRING",
    shortcut="WHEN strlen(decode($0, 'ignore')) = octet_length($0) THEN decode($0)",
)
def _decode_leniently(data: bytes) -> str:
    """One replacement character for each invalid byte."""
    return re.sub("[\udc80-\udcff]", "\ufffd", data.decode(errors="surrogateescape"))


@in_python(f"SUBSTR|SUBSTRING(BYTES, INT64, INT64={2**62}) BYTES")
def _substring(data: bytes, position: int, length: int) -> bytes:
    return data[position - 1 if position > 0 else position :][: _length(length)]


@in_python("SPLIT(BYTES, BYTES) ARRAY<BYTES>")
def _split(data: bytes, delimiter: bytes) -> list[bytes]:
    return data.split(delimiter) if delimiter else [bytes([byte]) for byte in data] or [b""]


@_for_both(
    "REPEAT(TEXT, INT64) TEXT",
    f"WHEN $1 BETWEEN 0 AND {MAX_OUTPUT_BYTES} // (strlen($0) + 1) THEN repeat($0, $1)",
)
def _repeat(text: AnyStr, times: int) -> AnyStr:
    _length(len(text.encode() if isinstance(text, str) else text) * _length(times), MAX_OUTPUT_BYTES)
    return text * times


def _pad(text: AnyStr, length: int, pattern: AnyStr, *, left: bool) -> AnyStr:
    if not pattern:
        raise ValueError("The pattern for padding must not be empty")
    missing = _length(length, MAX_OUTPUT_BYTES) - len(text)
    padding = (pattern * (missing // len(pattern) + 1))[:missing]
    return text[:length] if missing <= 0 else padding + text if left else text + padding


for name in ("LPAD", "RPAD"):
    padded = f"WHEN $1 BETWEEN 0 AND {MAX_OUTPUT_BYTES} AND $2 != '' THEN {name}($0, $1::INTEGER, $2)"
    python(f"{name}(STRING, INT64, STRING=' ') STRING", partial(_pad, left=name == "LPAD"), shortcut=padded)
    python(f"{name}(BYTES, INT64, BYTES=b' ') BYTES", partial(_pad, left=name == "LPAD"))


@_for_both(
    "INSTR(TEXT, TEXT, INT64=1, INT64=1) INT64",
    "WHEN $2 = 1 AND $3 = 1 THEN strpos($0, $1)"
    f" WHEN $2 = -1 AND $3 = 1 AND $1 != '' AND {BOTH_ASCII}"
    " THEN coalesce(strlen($0) - strlen($1) + 2 - nullif(strpos(reverse($0), reverse($1)), 0), 0)",
)
def _instr(text: AnyStr, part: AnyStr, position: int, occurrence: int) -> int:
    if position == 0 or occurrence < 1:
        raise ValueError("INSTR needs a position other than 0, and a positive occurrence")
    starts = (
        range(position - 1, len(text) + 1)
        if position > 0
        else range(len(text) + position + (not part), -1, -1)
    )
    found = [start for start in starts if text.startswith(part, start)]
    return found[occurrence - 1] + 1 if occurrence <= len(found) else 0


@_for_both(
    "TRANSLATE(TEXT, TEXT, TEXT) TEXT",
    "WHEN list_unique(string_split($1, '')) = length($1) THEN translate($0, $1, $2)",
)
def _translate(text: AnyStr, source: AnyStr, target: AnyStr) -> AnyStr:
    table = {source[n : n + 1]: target[n : n + 1] for n in range(len(source))}
    if len(table) < len(source):
        raise ValueError("Duplicate character in the source characters of TRANSLATE")
    return text[:0].join(table.get(text[n : n + 1], text[n : n + 1]) for n in range(len(text)))


@in_python("INITCAP(STRING) STRING", "INITCAP(STRING, STRING) STRING")
def _initcap(text: str, delimiters: str = WORD_BREAKS) -> str:
    result, starts_word = [], True
    for character in text:
        changed = character.upper() if starts_word else character.lower()
        starts_word = character in delimiters
        result.append(character if starts_word or len(changed) > 1 else changed)
    return "".join(result)


def _if_plain(template: str) -> str:
    """ASCII is the same in every normal form."""
    return f"WHEN $1 IN ('NFC', 'NFKC', 'NFD', 'NFKD') AND strlen($0) = length($0) THEN {template}"


@in_python("NORMALIZE(STRING, PART=NFC) STRING", shortcut=_if_plain("$0"))
def _normalize(text: str, form: Any) -> str:
    return unicodedata.normalize(form, text)


@in_python("NORMALIZE_AND_CASEFOLD(STRING, PART=NFC) STRING", shortcut=_if_plain("lower($0)"))
def _fold(text: str, form: Any) -> str:
    return unicodedata.normalize(form, text).casefold()


@in_python("contains_folded(STRING, STRING) BOOL")
def _contains(text: str, part: str) -> bool:
    return _fold(part, "NFKC") in _fold(text, "NFKC")


def _contains_constant(text: Value, part: Value) -> str:
    if part.varies_by_row:
        raise Failure("The second argument of CONTAINS_SUBSTR must be a constant.")
    return (
        "CASE WHEN $1 IS NULL THEN fail('The text to search for is NULL')"
        f" WHEN {BOTH_ASCII} THEN contains(lower($0), lower($1)) ELSE contains_folded($0, $1) END"
    )


define({"CONTAINS_SUBSTR(STRING, STRING) BOOL": _contains_constant})


@in_python("SOUNDEX(STRING) STRING")
def _soundex(text: str) -> str:
    letters = re.sub("[^A-Za-z]", "", text)
    codes = letters.upper().translate(str.maketrans("BFPVCGJKQSXZDTLMNRAEIOUY", "111122222222334556000000"))
    codes = re.sub(r"(.)\1+", r"\1", codes[:1] + re.sub("[HW]", "", codes[1:]))
    return letters and (letters[0] + codes[1:].replace("0", "") + "000")[:4]


@in_python(
    f"EDIT_DISTANCE(STRING, STRING, max_distance:INT64={2**62}) INT64",
    shortcut=f"WHEN {BOTH_ASCII} AND $2 >= 0 AND strlen($0) * strlen($1) <= {MAX_EDIT_CELLS}"
    " THEN least(levenshtein($0, $1), $2)",
)
def _edit_distance(one: str, other: str, most: int) -> int:
    if len(one) * len(other) > MAX_EDIT_CELLS:
        raise Unsupported("EDIT_DISTANCE of such long texts")
    row = list(range(len(other) + 1))
    for index, character in enumerate(one, start=1):
        above, row = row, [index]
        for position, candidate in enumerate(other):
            row.append(min(row[-1] + 1, above[position + 1] + 1, above[position] + (character != candidate)))
    return min(row[-1], _length(most))


refuse_safe("EDIT_DISTANCE")
