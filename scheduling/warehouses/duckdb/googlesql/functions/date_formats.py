"""FORMAT_DATE and its kin, and the format elements that they share with PARSE_DATE."""

import re
from functools import cache, lru_cache, partial
from itertools import groupby

from .. import moments
from ..refusals import Unsupported
from ..signatures import SAFE_ONLY_IF, define, in_python
from ..values import Value, let, template_string
from . import zones
from .arrays import joined

ELEMENT = re.compile(r"%(E(?:\d+|\*)S|E4Y|Ez|[EO]?.|$)", re.DOTALL)
SHORTHANDS = {
    "c": "%a %b %e %H:%M:%S %Y",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "F": "%Y-%m-%d",
    "R": "%H:%M",
    "r": "%I:%M:%S %p",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "h": "%b",
    "n": "\n",
    "t": "\t",
}
CALENDAR = {*"AaBbCDdeFGgjmQUuVWwxYyhc", "E4Y"}
CLOCK = set("HIklMPpRrSTXc")
ZONE = {"Z", "z", "Ez", "s"}

# The elements that DuckDB's strftime writes as BigQuery does, with its own name for each.
STRFTIME = {
    **{code: f"%{code}" for code in "AaBbdHIjMmpSUuVWwy%"},
    "E4Y": "%Y",
    "E0S": "%S",
    "E3S": "%S.%g",
    "E6S": "%S.%f",
}
# The others, from the `civil` time and the `instant`.
WRITERS = {
    "C": "printf('%02d', year(civil) // 100)",
    "e": "printf('%2d', day(civil))",
    "G": "isoyear(civil)",
    "g": "printf('%02d', isoyear(civil) % 100)",
    "k": "printf('%2d', hour(civil))",
    "l": "printf('%2d', (hour(civil) + 11) % 12 + 1)",
    "P": "lower(strftime(civil, '%p'))",
    "Q": "quarter(civil)",
    "s": "epoch_us(date_trunc('second', make_timestamp(epoch_us(instant)))) // 1000000",
    "Y": "year(civil)",
    "z": zones.offset_text("instant", "civil", ""),
    "Ez": zones.offset_text("instant", "civil", ":"),
    "Z": f"'UTC' || regexp_replace({zones.offset_text('instant', 'civil', '')},"
    r" '^\+0000$|^(.)0?(\d\d?)00$', '\1\2')",
    "E*S": "rtrim(rtrim(strftime(civil, '%S.%f'), '0'), '.')",
}
FIXED_FRACTION = re.compile(r"E[0-9][0-9]?S")
CIVIL = {"DATE": "CAST($1 AS TIMESTAMP)", "TIME": "DATE '1970-01-01' + $1", "DATETIME": "$1"}


@lru_cache(maxsize=256)
def elements(pattern: str, kind: str) -> list[str]:
    """Literal text at the even positions, and the codes of format elements at the odd ones."""
    foreign = {"DATE": CLOCK | ZONE, "TIME": CALENDAR | ZONE, "DATETIME": ZONE}.get(kind, set())
    for code in ELEMENT.findall(pattern):
        if (code[-1:] == "S" and kind == "DATE") or code in foreign:
            raise ValueError(f"The format element %{code} is not supported for a {kind}")
    return ELEMENT.split(ELEMENT.sub(lambda found: SHORTHANDS.get(found[1], found[0]), pattern))


@in_python("format_pieces(STRING, STRING) ARRAY<STRING>")
@lru_cache(maxsize=256)
def _pieces(pattern: str, kind: str) -> list[str]:
    """Literal text, and elements, which alone start with a percent sign."""
    items = elements(pattern, kind)
    for code in items[1::2]:
        if code not in STRFTIME and code not in WRITERS and not FIXED_FRACTION.fullmatch(code):
            raise Unsupported(f"the format element %{code}")
    return [f"%{item}" if position % 2 else item for position, item in enumerate(items) if item]


def _is_known(pattern: str | None, *others: object, kind: str) -> bool:
    try:
        return pattern is not None and _pieces(pattern, kind) is not None
    except (ValueError, Unsupported):
        return False


def _seconds(digits: str) -> str:
    return f"rtrim(left(strftime(civil, '%S.%f') || repeat('0', 93), 3 + {digits}), '.')"


def _write_known(pieces: list[str]) -> str:
    """One call of strftime writes each run of the pieces that it knows."""
    parts = ["''"]
    for is_plain, run in groupby(pieces, lambda piece: piece[0] != "%" or piece[1:] in STRFTIME):
        if is_plain:
            pattern = "".join(STRFTIME[piece[1:]] if piece[0] == "%" else piece for piece in run)
            parts.append(f"strftime(civil, {template_string(pattern)})")
        else:
            parts += [WRITERS.get(piece[1:]) or _seconds(piece[2:-1]) for piece in run]
    return f"concat({', '.join(parts)})"


@cache
def _write_any(kind: str) -> str:
    """For a pattern that is known only as the query runs. Python reads it only to say what is wrong."""
    codes = [code for code in SHORTHANDS | STRFTIME | WRITERS if _is_known(f"%{code}", kind=kind)]
    allowed = [*map(re.escape, codes), *([FIXED_FRACTION.pattern] if kind != "DATE" else [])]
    # Each item is what follows a percent sign: an element's code, and then literal text.
    items = "string_split('%?' || replace($0, '%%', '%!'), '%')[2:]"
    writers = {"?": "''", "!": "'%'"} | {code: _write_known(_pieces(f"%{code}", kind)) for code in codes}
    whens = " ".join(
        f"WHEN starts_with(item, '{code}') THEN concat({writer}, item[{len(code) + 1}:])"
        for code, writer in writers.items()
    )
    seconds = _seconds("regexp_extract(item, '[0-9]+')::INTEGER") + " || item[strpos(item, 'S') + 1:]"
    return (
        f"CASE WHEN regexp_full_match($0, '([^%]|%({'|'.join(allowed)}))*')"
        f" THEN {joined(items, f'CASE {whens} ELSE {seconds} END')} ELSE format_pieces($0, '{kind}')[1] END"
    )


def _format(pattern: Value, moment: Value, zone: Value | None = None) -> str:
    kind = moment.type.name
    is_known = _is_known(pattern.constant, kind=kind)
    text = _write_known(_pieces(pattern.constant, kind)) if is_known else _write_any(kind)
    civil = zones.civil("$1", zone, "$2") if zone else CIVIL[kind]
    return let(f"CASE WHEN civil IS NOT NULL THEN {text} END", civil=civil, instant="$1" if zone else civil)


define(
    {
        "FORMAT_DATE(STRING, DATE) STRING": _format,
        "FORMAT_TIME(STRING, TIME) STRING": _format,
        "FORMAT_TIMESTAMP|FORMAT_DATE|FORMAT_DATETIME(STRING, TIMESTAMP, STRING='UTC') STRING": _format,
        "FORMAT_DATETIME|FORMAT_DATE|FORMAT_TIMESTAMP(STRING, DATETIME) STRING": _format,
    }
)
SAFE_ONLY_IF.update({f"FORMAT_{kind}": partial(_is_known, kind=kind) for kind in moments.PARSERS})
