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


def format_number(value: float) -> str:
    """Three significant digits, without an exponent at everyday sizes."""
    if not math.isfinite(value):
        return "undefined"
    return f"{float(f'{value:.3g}'):,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:z.3g}"
