"""Regular expressions. BigQuery and DuckDB both use RE2."""

import re

from ..refusals import PREFIX
from ..signatures import define, in_python, refuse_safe
from ..values import Value

# What may hold a parenthesis that opens no group, or else a group's opening.
PATTERN_PARTS = re.compile(
    r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|(\((?!\?)|\(\?P?<)", re.DOTALL
)


@in_python("capturing_groups(STRING) INT64")
def _capturing_groups(pattern: str) -> int:
    groups = sum(map(bool, PATTERN_PARTS.findall(pattern)))
    if groups > 1:
        raise ValueError("A pattern for extraction must not have more than one capturing group")
    return groups


def _matches(text: str) -> str:
    return (
        f"(CASE capturing_groups($1) WHEN 0 THEN regexp_extract_all({text}, $1, 0)"
        f" WHEN 1 THEN regexp_extract_all({text}, $1, 1) END)"
    )


def _extract_all(text: Value, pattern: Value) -> str:
    """BigQuery looks for no further match at the very end, and gives a group that took no part as ''."""
    ends_empty = (
        "$0 != '' AND regexp_extract_all($0, $1, 0)[-1] = '' AND regexp_matches($0, '(?:' || $1 || ')$')"
    )
    found = f"list_slice({_matches('$0')}, 1, CASE WHEN {ends_empty} THEN -2 ELSE -1 END)"
    return f"list_transform({found}, lambda found: coalesce(found, ''))"


define(
    {
        "REGEXP_CONTAINS(STRING, STRING) BOOL": "regexp_matches($0, $1)",
        "REGEXP_REPLACE(STRING, STRING, STRING) STRING": "regexp_replace($0, $1, $2, 'g')",
        "REGEXP_EXTRACT|REGEXP_SUBSTR(STRING, STRING) STRING": f"{_matches('$0')}[1]",
        "REGEXP_EXTRACT|REGEXP_SUBSTR(STRING, STRING, INT64, INT64=1) STRING": "CASE WHEN $2 < 1 OR $3 < 1"
        " THEN fail('Position and occurrence must be positive')"
        f" WHEN $2 <= greatest(length($0), 1) THEN {_matches('substring($0, $2)')}[$3] END",
        "REGEXP_EXTRACT_ALL(STRING, STRING) ARRAY<STRING>": _extract_all,
        # The text before the first match is what is left once it and all after it are removed.
        "REGEXP_INSTR(STRING, STRING) INT64": "CASE WHEN capturing_groups($1) > 0"
        f" THEN fail('{PREFIX}REGEXP_INSTR with a capturing group')"
        " WHEN $1 = '' AND $0 IS NOT NULL OR NOT regexp_matches($0, $1) THEN 0"
        " ELSE length(regexp_replace($0, '(?:' || $1 || ')(?s:.*)', '')) + 1 END",
    }
)
refuse_safe("REGEXP_INSTR")
