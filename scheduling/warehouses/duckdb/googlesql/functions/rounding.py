"""ROUND, TRUNC, CEIL and FLOOR."""

import decimal
import math
from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from types import ModuleType
from typing import Any

from scheduling.core.loading import first_use

from ..casts import narrowing
from ..decimals import EXACT, fit
from ..signatures import define, in_python, python
from ..values import Value, let, literal

# For each mode, Python's name and DuckDB's function.
MODES = {
    "ROUND_HALF_AWAY_FROM_ZERO": (decimal.ROUND_HALF_UP, "round"),
    "ROUND_HALF_EVEN": (decimal.ROUND_HALF_EVEN, "round_even"),
}


@cache
def _numpy() -> ModuleType:
    with first_use:
        import numpy  # DuckDB loads it as a file is opened. Until then, a waiting child is 10 MB smaller
    return numpy


@cache
def _unit(digits: int) -> Any:
    return _numpy().longdouble(f"1e{-digits}")


def _round_float(number: float, digits: int, *, truncate: bool) -> float:
    """BigQuery scales in extended precision, which decides the cases that look like ties."""
    if not math.isfinite(number) or abs(digits) > 308:
        return 0.0 if math.isfinite(number) and digits < 0 else number
    unit = _unit(digits)
    fraction, whole = _numpy().modf(number / unit)
    if not truncate and abs(fraction) >= 0.5:
        whole += 1 if fraction > 0 else -1
    return float(whole * unit)


def _round_numeric(number: Decimal, digits: int, rounding: str) -> Decimal:
    return fit(number.quantize(Decimal(1).scaleb(-max(-40, min(digits, 9))), rounding, EXACT))


@in_python("round_numeric(NUMERIC, INT64, STRING) NUMERIC")
def _round_with_mode(number: Decimal, digits: int, mode: str) -> Decimal:
    if mode not in MODES:
        raise ValueError(f"Invalid rounding mode: {mode}")
    return _round_numeric(number, digits, MODES[mode][0])


ROUND_FLOAT = python("round_float(FLOAT64, INT64) FLOAT64", partial(_round_float, truncate=False))
TRUNCATE_FLOAT = python("truncate_float(FLOAT64, INT64) FLOAT64", partial(_round_float, truncate=True))
python("truncate_numeric(NUMERIC, INT64) NUMERIC", partial(_round_numeric, rounding=decimal.ROUND_DOWN))


def _has_few(digits: Value) -> bool:
    return digits.constant is not None and abs(digits.constant) <= 9


def _by_digits(template: Callable[..., str]) -> Callable[..., str]:
    """DuckDB needs the number of digits as a literal. A column of them mostly holds a currency's."""

    def choose(number: Value, digits: Value, *rest: Value) -> str:
        otherwise = template(number, digits, *rest)
        if digits.constant is not None:
            return otherwise
        whens = (f"WHEN $1 = {count} THEN {template(number, literal(count), *rest)}" for count in range(5))
        return f"CASE {' '.join(whens)} ELSE {otherwise} END"

    return choose


def _float(number: Value, digits: Value, *, truncate: bool) -> str:
    in_python = TRUNCATE_FLOAT if truncate else ROUND_FLOAT
    most = 4 if truncate else 9  # with more digits, the last bit may differ
    if digits.constant is None:
        usual = _at_edge(up="pow(10, $1)", down="1", truncate=truncate)
        return f"CASE WHEN $1 BETWEEN 0 AND {most} THEN {usual} ELSE {in_python} END"
    if not -9 <= digits.constant <= most:
        return in_python
    return _at_edge(
        up=f"1e{max(digits.constant, 0)}", down=f"1e{max(-digits.constant, 0)}", truncate=truncate
    )


def _at_edge(*, up: str, down: str, truncate: bool) -> str:
    """Finds on which side of the nearest edge the number lies. Only a number right on it needs Python."""
    in_python = TRUNCATE_FLOAT if truncate else ROUND_FLOAT
    scaled = f"abs($0) * {up} / {down}"
    whole = "edge - if(excess < 0, 1, 0)" if truncate else "edge + if(excess < 0, -0.5, 0.5)"
    decided = let(
        f"CASE WHEN abs(excess) > abs($0) * {up} * 1e-18"
        f" THEN ({whole}) * {down} / if(signbit($0), -{up}, {up}) ELSE {in_python} END",
        excess=f"head * {up} - edge * {down} + (abs($0) - head) * {up}",  # each half's product is exact
    )
    edge = f"round({scaled})" if truncate else f"floor({scaled}) + 0.5"
    usual = let(decided, edge=edge, head="abs($0)::FLOAT::DOUBLE")
    return (
        f"CASE WHEN $0 = 0 THEN $0 WHEN abs($0) * {up} < 1e15 THEN {usual}"
        f" WHEN $0 IS NOT NULL THEN {in_python} END"
    )


def _numeric(call: str) -> str:
    return narrowing(f"CAST({call} AS DECIMAL(38,9))")


def _round(number: Value, digits: Value, mode: Value) -> str:
    if _has_few(digits) and mode.constant in MODES:
        return _numeric(f"{MODES[mode.constant][1]}($0, {digits.constant})")
    return "round_numeric($0, $1, $2)"


def _truncate(number: Value, digits: Value) -> str:
    return _numeric(f"trunc($0, {digits.constant})") if _has_few(digits) else "truncate_numeric($0, $1)"


# The FLOAT64 signatures come first, since an INT64 argument must pick them.
define(
    {
        "ROUND(FLOAT64) FLOAT64": "round($0)",
        "ROUND(FLOAT64, INT64) FLOAT64": partial(_float, truncate=False),
        "TRUNC(FLOAT64) FLOAT64": "trunc($0)",
        "TRUNC(FLOAT64, INT64) FLOAT64": partial(_float, truncate=True),
        "CEIL|CEILING(FLOAT64) FLOAT64": "ceil($0)",
        "FLOOR(FLOAT64) FLOAT64": "floor($0)",
        "ROUND(NUMERIC, INT64=0, STRING='ROUND_HALF_AWAY_FROM_ZERO') NUMERIC": _by_digits(_round),
        "TRUNC(NUMERIC, INT64=0) NUMERIC": _by_digits(_truncate),
        "CEIL|CEILING(NUMERIC) NUMERIC": _numeric("ceil($0)"),
        "FLOOR(NUMERIC) NUMERIC": _numeric("floor($0)"),
    }
)
