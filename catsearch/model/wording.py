"""What the statements of a verdict are made of."""

import math
from typing import NamedTuple


class Finding(NamedTuple):
    """One statement of the verdict. Its tone is "good", "caution", "bad" or "plain"."""

    topic: str
    text: str
    tone: str = "plain"


def format_q2(q2: float | None) -> str:
    """With enough digits to tell 0.9997 from 1."""
    if q2 is None or not math.isfinite(q2):
        return "undefined"
    if q2 > 0.999999:
        return "above 0.999999"
    return f"{q2:z.{min(max(2, math.ceil(0.5 - math.log10(1 - q2))), 6)}f}"


def format_number(value: float, spread: float = 0.0) -> str:
    """Three significant digits, without an exponent at everyday sizes.

    A value among others that span only `spread` gets three digits of that: 25.0137 if they span 0.03.
    """
    if not math.isfinite(value):
        return "undefined"
    digits = 3
    if 0 < spread < abs(value):
        digits = min(3 + math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)), 15)
    rounded = float(f"{value:.{digits}g}")
    if 1000 <= abs(rounded) < 1e9:
        return f"{rounded:,.{max(digits - len(str(int(abs(rounded)))), 0)}f}"
    return f"{value:z{'#' * (digits > 3)}.{digits}g}".rstrip(".")
