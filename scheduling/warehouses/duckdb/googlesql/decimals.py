"""NUMERIC's arithmetic and text, and FLOAT64's text, in Python."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal

EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
NUMBER = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
FLOAT = re.compile(rf"{NUMBER.pattern}|\s*[+-]?(inf|infinity|nan)\s*", re.ASCII | re.IGNORECASE)


def fit(number: Decimal) -> Decimal:
    """Round to NUMERIC's nine decimal places, half away from zero."""
    if number.is_finite() and (not number or number.adjusted() < 29):
        rounded = EXACT.quantize(number, Decimal("1e-9"))
        if rounded.adjusted() < 29:
            return rounded
    raise ValueError(f"NUMERIC overflow: {number:.9g}")


def parse(text: str) -> Decimal:
    if not NUMBER.fullmatch(text):
        raise ValueError(f"Invalid NUMERIC value: {text}")
    return fit(Decimal(text))


def numeric_text(number: Decimal) -> str:
    return f"{EXACT.normalize(number):f}" if number else "0"


def float_text(number: float) -> str:
    """Fifteen digits if they identify the number, and otherwise seventeen."""
    text = f"{number or 0.0:.15g}"
    return text if float(text) == number else f"{number:.17g}"
