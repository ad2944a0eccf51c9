"""Hashes, bytes as text, and code points."""

import base64
import hashlib
import re
from typing import Any

import farmhash

from ..signatures import define, in_python, python
from ..values import let
from .arrays import joined


def _bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value


def _fingerprint(value: Any) -> int:
    return (farmhash.Fingerprint64(value) + 2**63) % 2**64 - 2**63


for kind in ("STRING", "BYTES"):
    define({f"{name}({kind}) BYTES": f"unhex({name}($0))" for name in ("MD5", "SHA1", "SHA256")})
    python(f"SHA512({kind}) BYTES", lambda value: hashlib.sha512(_bytes(value)).digest())
    python(f"FARM_FINGERPRINT({kind}) INT64", _fingerprint)


def _character(point: str) -> str:
    is_valid = f"{point} BETWEEN 0 AND {0xD7FF} OR {point} BETWEEN {0xE000} AND {0x10FFFF}"
    return (
        f"CASE WHEN {is_valid} THEN chr({point}::INTEGER)"
        f" WHEN {point} IS NOT NULL THEN fail('Invalid code point') END"
    )


def _from_code_points(item_text: str) -> str:
    """One NULL makes the whole result NULL, and so does one point that fails under SAFE."""
    whole = f"CASE WHEN list_count(texts) = len(texts) THEN coalesce({joined('texts', 'item')}, '') END"
    converted = let(whole, texts=f"list_transform($0, lambda item: {item_text})")
    return f"CASE WHEN list_count($0) = len($0) THEN {converted} END"


def _to_base32() -> str:
    """Five bytes at a time become an integer, whose eight digits are spread out to a byte each."""
    groups = "list_transform(range(1, octet_length($0) + 1, 5), lambda at_: padded[at_:at_ + 4]::BIT::BIGINT)"
    for upper_halves, shift in ((0xFF_FFF0_0000, 12), (0x000F_FC00_000F_FC00, 6), (0x03E0_03E0_03E0_03E0, 3)):
        groups = f"list_transform({groups}, lambda item: item + (item & {upper_halves}) * {2**shift - 1})"
    each = 0x0101_0101_0101_0101
    is_past_z = f"((item + {(32 - 26) * each}) >> 5) & {each}"
    characters = f"item + {ord('A') * each} - ({is_past_z}) * {ord('A') + 26 - ord('2')}"
    digits = joined(groups, f"decode(({characters})::BIT::BLOB)")
    length = "(octet_length($0) * 8 + 4) // 5"
    text = f"concat(left({digits}, {length}), repeat('=', -({length}) & 7))"
    return let(f"CASE WHEN $0 IS NOT NULL THEN {text} END", padded="$0 || unhex('00000000')")


BYTE_AS_HEX = "CASE WHEN item BETWEEN 0 AND 255 THEN to_base(item, 16, 2) ELSE fail('Invalid byte value') END"

define(
    {
        "TO_HEX(BYTES) STRING": "lower(hex($0))",
        "FROM_HEX(STRING) BYTES": "unhex($0)",
        "TO_BASE64(BYTES) STRING": "to_base64($0)",
        "TO_BASE32(BYTES) STRING": _to_base32(),
        "CHR(INT64) STRING": _character("$0"),
        "CODE_POINTS_TO_STRING(ARRAY<INT64>) STRING": _from_code_points(_character("item")),
        "CODE_POINTS_TO_BYTES(ARRAY<INT64>) BYTES": f"unhex({_from_code_points(BYTE_AS_HEX)})",
    }
)

# Each byte as the digit that `int` knows it by, if any. Python's own decoder is ten times slower.
NO_DIGIT = ord("!")
BASE32_DIGITS = dict(
    zip(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789abcdefghijklmnopqrstuv", strict=True)
)
AS_INT_DIGITS = bytes(BASE32_DIGITS.get(byte, NO_DIGIT) for byte in bytes(range(256)).upper())


@in_python("FROM_BASE32(STRING) BYTES")
def _from_base32(text: str) -> bytes:
    digits = text.rstrip("=").encode().translate(AS_INT_DIGITS)
    size, spare_bits = divmod(len(digits) * 5, 8)
    if spare_bits >= 5 or len(text) - len(digits) > -len(digits) % 8 or NO_DIGIT in digits:
        raise ValueError("Invalid base 32 text")
    return (int(digits or b"0", 32) >> spare_bits).to_bytes(size)


@in_python(
    "FROM_BASE64(STRING) BYTES",
    shortcut="WHEN strlen($0) % 4 = 0 AND regexp_full_match($0, '[A-Za-z0-9+/]*={0,2}') THEN from_base64($0)",
)
def _from_base64(text: str) -> bytes:
    text = re.sub(r"\s", "", text)
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars="-_", validate=True)
