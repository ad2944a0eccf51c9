"""Arithmetic, bits and mathematical functions.

The connection's settings make division by zero, and the root or logarithm of a negative number, an error.
"""

import decimal
import re
from decimal import Decimal

from .. import decimals
from ..casts import PLAIN_NUMERIC
from ..coercion import typed_literal
from ..decimals import EXACT, fit
from ..signatures import define, in_python, python
from ..types import NUMERIC
from ..values import INFINITY, NAN, Value, let

LARGEST = 2**63 - 1


def _finite(expression: str) -> str:
    """Finite arguments must give a finite result."""
    finite = " AND ".join(f"isfinite(${index})" for index in (0, 1) if f"${index}" in expression)
    failed = f"NOT isfinite({expression}) AND {finite}"
    return f"CASE WHEN {failed} THEN fail('Floating point overflow or error') ELSE {expression} END"


@in_python("numeric_divide(NUMERIC, NUMERIC) NUMERIC")
def _divide(dividend: Decimal, divisor: Decimal) -> Decimal:
    return fit(decimal.Context(prec=90).divide(dividend, divisor))


@in_python("numeric_multiply(NUMERIC, NUMERIC) NUMERIC")
def _multiply(one: Decimal, other: Decimal) -> Decimal:
    return fit(EXACT.multiply(one, other))


# DuckDB has no exact quotient of these, and rounds an exact product slowly. Both are estimated as doubles,
# and then mended by the exact remainder. Python takes the results that are too large for that.
UNIT = "0.000000001"
# Each operand is written once. DuckDB's search for repeated expressions hashes one that is written twice
# to nothing, and then compares every such column of a query with every other.
NUMERIC_PRODUCT = let(
    let(
        "CASE WHEN abs(rough) < 100000000000000 THEN CAST("
        "rough + CAST(CAST(one * other - rough AS DECIMAL(18,18)) AS DECIMAL(18,9)) AS DECIMAL(38,9))"
        " WHEN abs(rough) < 10000000000000000000 THEN CAST(one * other AS DECIMAL(38,9))"
        " WHEN one IS NOT NULL AND other IS NOT NULL THEN numeric_multiply(one, other) END",
        # Half a unit short, so that the remainder has the product's sign.
        rough="TRY_CAST(one::DOUBLE * other::DOUBLE - sign(one) * sign(other) * 0.5 AS DECIMAL(38,9))",
    ),
    one="$0",
    other="$1",
)


def numeric_quotient(dividend: str, divisor: str) -> str:
    units_off = "CAST(floor((top - rough * bottom)::DOUBLE / bottom::DOUBLE * 1e9) AS BIGINT)"
    size = let(
        f"if((below * 2 + {UNIT}) * bottom <= top * 2, below + {UNIT}, below)",
        below=f"rough + CAST({units_off} AS DECIMAL(18,0)) * {UNIT}",
    )
    quotient = let(
        "CASE WHEN bottom = 0 AND top IS NOT NULL THEN fail('division by zero')"
        " WHEN rough < 100000000000000000 AND greatest(top, bottom) < 10000000000000000000"
        f" THEN CAST({size} * (sign(dividend) * sign(divisor)) AS DECIMAL(38,9))"
        " WHEN top IS NOT NULL AND bottom IS NOT NULL THEN numeric_divide(dividend, divisor) END",
        top="abs(dividend)",
        bottom="abs(divisor)",
        rough="TRY_CAST(abs(dividend::DOUBLE / nullif(divisor::DOUBLE, 0)) AS DECIMAL(38,9))",
    )
    return let(quotient, dividend=dividend, divisor=divisor)


ARITHMETIC = {
    **{(operator, kind): f"$0 {operator} $1" for operator in "+-*" for kind in ("INT64", "NUMERIC")},
    **{(operator, "FLOAT64"): _finite(f"$0 {operator} $1") for operator in "+-*"},
    # DuckDB's own error would make SAFE_DIVIDE take the rows near it one at a time.
    ("/", "FLOAT64"): "CASE WHEN $1 = 0 AND $0 IS NOT NULL THEN fail('division by zero')"
    f" ELSE {_finite('$0 / $1')} END",
    ("*", "NUMERIC"): NUMERIC_PRODUCT,
    ("/", "NUMERIC"): numeric_quotient("$0", "$1"),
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


def _shift(shifted: str) -> str:
    """DuckDB's own shifts keep the sign, and refuse to drop bits."""
    return (
        "CASE WHEN $0 IS NULL THEN NULL WHEN $1 < 0 THEN fail('Bitwise shift by a negative offset')"
        f" WHEN $1 = 0 THEN $0 WHEN $1 > 63 THEN 0 ELSE {shifted} END"
    )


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
        "<<(INT64, INT64) INT64": _shift(
            f"(($0 & ({LARGEST} >> $1)) << $1) | ((($0 >> (63 - $1)) & 1) * (-{LARGEST} - 1))"
        ),
        ">>(INT64, INT64) INT64": _shift(f"($0 >> $1) & ({LARGEST} >> ($1 - 1))"),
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


def _nearly(result: str, *, domain: str = "x > 0", sensitivity: str = "1") -> str:
    """A double settles the ninth decimal place, unless it is large or nearly a tie.

    The arguments are x and y. The sensitivity bounds how much the function magnifies their rounding errors.
    """
    is_settled = f"abs(abs({result}) * 1e9 % 1 - 0.5) > (abs({result}) + 1) * ({sensitivity}) * 1e-6"
    shortcut = f"WHEN if({domain}, {is_settled}, FALSE) THEN CAST({result} AS DECIMAL(38,9))"
    return re.sub(r"\b[xy]\b", lambda name: f"${'xy'.index(name[0])}::DOUBLE", shortcut)


def _rational_power(top: int, bottom: int) -> str:
    """$0 to the power of top / bottom, or NULL where this can't settle the ninth decimal place.

    A rough root has so few places that its powers are exact. What they lack is small enough for a double.
    """

    def rough_power(degree: int) -> str:
        return " * ".join(["rough"] * degree)

    def slope(degree: int) -> str:
        """Of a power, between the root and the rough one."""
        terms = (["root"] * n + ["rough::DOUBLE"] * (degree - 1 - n) for n in range(degree))
        return " + ".join(" * ".join(factors) or "1" for factors in terms)

    is_settled = f"abs(abs(rest) * 1e9 % 1 - 0.5) > (abs(rest) + 1) * {top + bottom} * 1e-6"
    mended = let(
        f"CASE WHEN {is_settled} THEN ({rough_power(top)} + rest::DECIMAL(18,9))::DECIMAL(38,9) END",
        rest=f"($0 - {rough_power(bottom)})::DOUBLE * ({slope(top)}) / ({slope(bottom)})",
    )
    root = {1: "$0::DOUBLE", 2: "sqrt($0::DOUBLE)", 3: "cbrt($0::DOUBLE)"}[bottom]
    power = let(mended, root=root, rough=f"{root}::DECIMAL(38,{9 // max(top, bottom)})")
    largest = 10 ** (28 * bottom // max(top, bottom))
    smallest = 0 if bottom == 2 else -largest
    return f"CASE WHEN $0 = 0 THEN $0 WHEN $0 BETWEEN {smallest} AND {largest} THEN {power} END"


def _positive(number: Decimal) -> Decimal:
    if number <= 0:
        raise ValueError("A logarithm needs a positive number")
    return number


define({"DIV(NUMERIC, NUMERIC) NUMERIC": numeric_quotient("$0 - $0 % $1", "$1")})
python("BIT_COUNT(BYTES) INT64", lambda data: int.from_bytes(data).bit_count())
python("numeric_sqrt(NUMERIC) NUMERIC", lambda x: fit(PRECISE.sqrt(x)))
python(
    "numeric_cbrt(NUMERIC) NUMERIC",
    lambda x: fit(PRECISE.power(x.copy_abs(), PRECISE.divide(1, 3)).copy_sign(x)),
)
ANY_POWER = python(
    "numeric_power(NUMERIC, NUMERIC) NUMERIC",
    lambda x, y: fit(PRECISE.power(x, y) if y else Decimal(1)),
    shortcut=_nearly("pow(x, y)", domain="if(x > 0, abs(y * ln(x)) < 20, FALSE)", sensitivity="5 + abs(y)"),
)
# The usual exponents, 0.5, 1, 1.5 and so on, have a way that holds for larger results.
EXPONENTS = {
    typed_literal(str(top / bottom), NUMERIC).sql: (top, bottom) for bottom in (2, 1) for top in range(1, 10)
}


def _power(base: Value, exponent: Value) -> str:
    fraction = EXPONENTS.get(exponent.sql)
    if fraction == (2, 1):
        return NUMERIC_PRODUCT.replace("$1", "$0")
    return f"coalesce({_rational_power(*fraction)}, {ANY_POWER})" if fraction else ANY_POWER


define(
    {
        "SQRT(NUMERIC) NUMERIC": f"coalesce({_rational_power(1, 2)}, numeric_sqrt($0))",
        "CBRT(NUMERIC) NUMERIC": f"coalesce({_rational_power(1, 3)}, numeric_cbrt($0))",
        "POW|POWER(NUMERIC, NUMERIC) NUMERIC": _power,
    }
)
python(
    "EXP(NUMERIC) NUMERIC",
    lambda x: fit(PRECISE.exp(x)),
    shortcut=_nearly("exp(x)", domain="x < 20", sensitivity="5"),
)
python("LN|LOG(NUMERIC) NUMERIC", lambda x: fit(PRECISE.ln(_positive(x))), shortcut=_nearly("ln(x)"))
python("LOG10(NUMERIC) NUMERIC", lambda x: fit(PRECISE.log10(_positive(x))), shortcut=_nearly("log10(x)"))
python(
    "LOG(NUMERIC, NUMERIC) NUMERIC",
    lambda x, base: fit(PRECISE.divide(PRECISE.ln(_positive(x)), PRECISE.ln(_positive(base)))),
    shortcut=_nearly("ln(x) / ln(y)", domain="x > 0 AND y > 0 AND y != 1", sensitivity="1 + 1 / abs(ln(y))"),
)


@in_python(
    "PARSE_NUMERIC(STRING) NUMERIC",
    shortcut=f"WHEN regexp_full_match($0, '{PLAIN_NUMERIC}') THEN CAST($0 AS DECIMAL(38,9))",
)
def _parse_numeric(text: str) -> Decimal:
    """Unlike CAST, this takes commas among the whole digits, and a sign on either side."""
    found = re.fullmatch(r"\s*([+-]?)\s*([\d,]*)([.\deE+-]*?)\s*([+-]?)\s*", text, re.ASCII)
    if not found or (found[1] and found[4]):
        raise ValueError(f"Invalid input to PARSE_NUMERIC: {text}")
    return decimals.parse(found[1] + found[4] + found[2].replace(",", "") + found[3])
