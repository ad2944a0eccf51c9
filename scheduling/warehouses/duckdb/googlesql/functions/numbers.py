"""Arithmetic, bits and mathematical functions.

The connection's settings make division by zero, and the root or logarithm of a negative number, an error.
"""

import decimal
import math
import re
from decimal import Decimal
from functools import partial

import numpy

from .. import decimals
from ..decimals import EXACT, fit
from ..signatures import define, in_python, python
from ..values import INFINITY, NAN, Value

ROUNDING_MODES = {
    "ROUND_HALF_AWAY_FROM_ZERO": decimal.ROUND_HALF_UP,
    "ROUND_HALF_EVEN": decimal.ROUND_HALF_EVEN,
}


def _finite(expression: str) -> str:
    """Finite arguments must give a finite result."""
    finite = " AND ".join(f"isfinite(${index})" for index in (0, 1) if f"${index}" in expression)
    failed = f"NOT isfinite({expression}) AND {finite}"
    return f"CASE WHEN {failed} THEN fail('Floating point overflow or error') ELSE {expression} END"


@in_python("numeric_divide(NUMERIC, NUMERIC) NUMERIC")
def _divide(dividend: Decimal, divisor: Decimal) -> Decimal:
    if not divisor:
        raise ValueError(f"division by zero: {decimals.numeric_text(dividend)} / 0")
    return fit(decimal.Context(prec=90).divide(dividend, divisor))


@in_python("numeric_multiply(NUMERIC, NUMERIC) NUMERIC")
def _multiply(one: Decimal, other: Decimal) -> Decimal:
    return fit(EXACT.multiply(one, other))


ARITHMETIC = {
    **{(operator, kind): f"$0 {operator} $1" for operator in "+-*" for kind in ("INT64", "NUMERIC")},
    **{(operator, "FLOAT64"): _finite(f"$0 {operator} $1") for operator in "+-*/"},
    # DuckDB's product has 18 decimal places, which leaves room for only 20 digits before them.
    ("*", "NUMERIC"): "CASE WHEN abs($0::DOUBLE * $1::DOUBLE) >= 1e19 THEN numeric_multiply($0, $1)"
    " ELSE CAST($0 * $1 AS DECIMAL(38,9)) END",
    ("/", "NUMERIC"): "numeric_divide($0, $1)",
}
SAFE_ARITHMETIC = {"+": "SAFE_ADD", "-": "SAFE_SUBTRACT", "*": "SAFE_MULTIPLY", "/": "SAFE_DIVIDE"}

define({"/(INT64, INT64) FLOAT64": "$0 / $1", "SAFE_DIVIDE(INT64, INT64) FLOAT64": "$0 / nullif($1, 0)"})
for (operator, kind), template in ARITHMETIC.items():
    define({f"{operator}({kind}, {kind}) {kind}": template})
    define({f"{SAFE_ARITHMETIC[operator]}({kind}, {kind}) {kind}": f"TRY({template})"})

for kind in ("INT64", "NUMERIC", "FLOAT64"):
    negation = "- $0" if kind == "FLOAT64" else "0 - $0"  # DuckDB's own negation may widen an integer
    define({f"-({kind}) {kind}": negation, f"SAFE_NEGATE({kind}) {kind}": f"TRY({negation})"})
    define({f"ABS({kind}) {kind}": "abs($0)"})


def _shift(bits: int, distance: int, *, left: bool) -> int:
    if distance < 0:
        raise ValueError("Bitwise shift by a negative offset")
    bits, distance = bits % 2**64, min(distance, 64)
    return ((bits << distance if left else bits >> distance) + 2**63) % 2**64 - 2**63


def _round_float(number: float, digits: int, *, truncate: bool) -> float:
    """BigQuery scales in extended precision, which decides the cases that look like ties."""
    if not math.isfinite(number) or abs(digits) > 308:
        return 0.0 if math.isfinite(number) and digits < 0 else number
    unit = numpy.longdouble(f"1e{-digits}")
    fraction, whole = numpy.modf(number / unit)
    if not truncate and abs(fraction) >= 0.5:
        whole += numpy.sign(fraction)
    return float(whole * unit)


def _round_numeric(number: Decimal, digits: int, rounding: str) -> Decimal:
    return fit(number.quantize(Decimal(1).scaleb(-max(-40, min(digits, 9))), rounding, EXACT))


ROUND_FLOAT = python("round_float(FLOAT64, INT64) FLOAT64", partial(_round_float, truncate=False))


def _round(number: Value, digits: Value) -> str:
    if digits.constant is None or not 0 <= digits.constant <= 15:
        return ROUND_FLOAT
    scaled = f"abs($0) * 1e{digits.constant}"
    clear_of_ties = f"{scaled} < 1e9 AND abs({scaled} % 1 - 0.5) > 1e-5"
    return f"CASE WHEN {clear_of_ties} THEN round($0, {digits.constant}) ELSE {ROUND_FLOAT} END"


def _periodic(function: str) -> str:
    return f"CASE WHEN isinf($0) THEN {NAN} ELSE {function}($0) END"


def _within(domain: str, expression: str) -> str:
    return f"CASE WHEN NOT ({domain} OR isnan($0)) THEN fail('Argument out of range') ELSE {expression} END"


def _logarithm(function: str) -> str:
    return f"CASE WHEN $0 = -{INFINITY} THEN {NAN} ELSE {function}($0) END"


define(
    {
        "&(INT64, INT64) INT64": "$0 & $1",
        "|(INT64, INT64) INT64": "$0 | $1",
        "^(INT64, INT64) INT64": "xor($0, $1)",
        "~(INT64) INT64": "~ $0",
        "<<(INT64, INT64) INT64": python("shift_left(INT64, INT64) INT64", partial(_shift, left=True)),
        ">>(INT64, INT64) INT64": python("shift_right(INT64, INT64) INT64", partial(_shift, left=False)),
        "BIT_COUNT(INT64) INT64": "CAST(bit_count($0) AS BIGINT)",
        "DIV(INT64, INT64) INT64": "$0 // $1",
        "MOD(INT64, INT64) INT64": "$0 % $1",
        "MOD(NUMERIC, NUMERIC) NUMERIC": "$0 % $1",
        "SIGN(INT64) INT64": "CAST(sign($0) AS BIGINT)",
        "SIGN(NUMERIC) NUMERIC": "CAST(sign($0) AS DECIMAL(38,9))",
        "SIGN(FLOAT64) FLOAT64": "CASE WHEN isnan($0) THEN $0 ELSE sign($0) END",
        "IS_INF(FLOAT64) BOOL": "isinf($0)",
        "IS_NAN(FLOAT64) BOOL": "isnan($0)",
        "IEEE_DIVIDE(FLOAT64, FLOAT64) FLOAT64": "CASE WHEN $1 = 0 THEN"
        f" $0 * CASE WHEN signbit($1) THEN -{INFINITY} ELSE {INFINITY} END ELSE $0 / $1 END",
        "RAND() FLOAT64": "random()",
        "ROUND(FLOAT64) FLOAT64": "round($0)",
        "ROUND(FLOAT64, INT64) FLOAT64": _round,
        "TRUNC(FLOAT64) FLOAT64": "trunc($0)",
        "TRUNC(FLOAT64, INT64) FLOAT64": python(
            "truncate_float(FLOAT64, INT64) FLOAT64", partial(_round_float, truncate=True)
        ),
        "CEIL|CEILING(FLOAT64) FLOAT64": "ceil($0)",
        "CEIL|CEILING(NUMERIC) NUMERIC": "CAST(ceil($0) AS DECIMAL(38,9))",
        "FLOOR(FLOAT64) FLOAT64": "floor($0)",
        "FLOOR(NUMERIC) NUMERIC": "CAST(floor($0) AS DECIMAL(38,9))",
        "SQRT(FLOAT64) FLOAT64": "sqrt($0)",
        "CBRT(FLOAT64) FLOAT64": "cbrt($0)",
        "POW|POWER(FLOAT64, FLOAT64) FLOAT64": _finite("pow($0, $1)"),
        "EXP(FLOAT64) FLOAT64": _finite("exp($0)"),
        "LN|LOG(FLOAT64) FLOAT64": _logarithm("ln"),
        "LOG10(FLOAT64) FLOAT64": _logarithm("log10"),
        "LOG(FLOAT64, FLOAT64) FLOAT64": f"CASE WHEN $0 = -{INFINITY} OR isinf($1) THEN $0 * $1 * {NAN}"
        " ELSE ln($0) / ln($1) END",
        **{f"{name}(FLOAT64) FLOAT64": _periodic(name) for name in ("SIN", "COS", "TAN")},
        **{f"{name}(FLOAT64) FLOAT64": f"{name}($0)" for name in ("ASIN", "ACOS", "ATAN", "ASINH", "TANH")},
        **{f"{name}(FLOAT64) FLOAT64": _finite(f"{name}($0)") for name in ("SINH", "COSH")},
        "ATAN2(FLOAT64, FLOAT64) FLOAT64": "atan2($0, $1)",
        "ACOSH(FLOAT64) FLOAT64": _within("$0 >= 1", "acosh($0)"),
        "ATANH(FLOAT64) FLOAT64": _within("abs($0) < 1", "atanh($0)"),
        "CSC(FLOAT64) FLOAT64": f"1 / {_periodic('sin')}",
        "SEC(FLOAT64) FLOAT64": f"1 / {_periodic('cos')}",
        "COT(FLOAT64) FLOAT64": f"1 / {_periodic('tan')}",
        "CSCH(FLOAT64) FLOAT64": "1 / sinh($0)",
        "SECH(FLOAT64) FLOAT64": "1 / cosh($0)",
        "COTH(FLOAT64) FLOAT64": "1 / tanh($0)",
    }
)

# These come after the FLOAT64 signatures, which an INT64 argument must pick.
PRECISE = decimal.Context(prec=60)


@in_python("ROUND(NUMERIC, INT64=0, STRING='ROUND_HALF_AWAY_FROM_ZERO') NUMERIC")
def _round_with_mode(number: Decimal, digits: int, mode: str) -> Decimal:
    if mode not in ROUNDING_MODES:
        raise ValueError(f"Invalid rounding mode: {mode}")
    return _round_numeric(number, digits, ROUNDING_MODES[mode])


def _positive(number: Decimal) -> Decimal:
    if number <= 0:
        raise ValueError("A logarithm needs a positive number")
    return number


python("TRUNC(NUMERIC, INT64=0) NUMERIC", partial(_round_numeric, rounding=decimal.ROUND_DOWN))
python("DIV(NUMERIC, NUMERIC) NUMERIC", lambda x, y: fit(EXACT.divide_int(x, y)))
python("BIT_COUNT(BYTES) INT64", lambda data: int.from_bytes(data).bit_count())
python("SQRT(NUMERIC) NUMERIC", lambda x: fit(PRECISE.sqrt(x)))
python("CBRT(NUMERIC) NUMERIC", lambda x: fit(PRECISE.power(x.copy_abs(), PRECISE.divide(1, 3)).copy_sign(x)))
python("POW|POWER(NUMERIC, NUMERIC) NUMERIC", lambda x, y: fit(PRECISE.power(x, y) if y else Decimal(1)))
python("EXP(NUMERIC) NUMERIC", lambda x: fit(PRECISE.exp(x)))
python("LN|LOG(NUMERIC) NUMERIC", lambda x: fit(PRECISE.ln(_positive(x))))
python("LOG10(NUMERIC) NUMERIC", lambda x: fit(PRECISE.log10(_positive(x))))
python(
    "LOG(NUMERIC, NUMERIC) NUMERIC",
    lambda x, base: fit(PRECISE.divide(PRECISE.ln(_positive(x)), PRECISE.ln(_positive(base)))),
)


@in_python("PARSE_NUMERIC(STRING) NUMERIC")
def _parse_numeric(text: str) -> Decimal:
    """Unlike CAST, this takes commas among the whole digits, and a sign on either side."""
    found = re.fullmatch(r"\s*([+-]?)\s*([\d,]*)([.\deE+-]*?)\s*([+-]?)\s*", text, re.ASCII)
    if not found or (found[1] and found[4]):
        raise ValueError(f"Invalid input to PARSE_NUMERIC: {text}")
    return decimals.parse(found[1] + found[4] + found[2].replace(",", "") + found[3])
