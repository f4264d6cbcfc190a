"""Numbers with something beside them: a unit, a percent sign, a detection limit, or the form of a time."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from catsearch.data.numerals import is_number

# A number with something beside it: a unit, a currency, or an accountant's sign.
QUANTITY = re.compile(
    r"([$€£¥(]?) ?([+\-−]?(?:\d[\d.,' ]*|[.,])?\d(?:[eE][+-]?\d+)?)( ?[^\d\s.,][^\s]{0,11})?"
)
LIMIT = re.compile(r"(?P<sign>[<≤＜]=?|[>≥＞]=?) ?(?P<amount>.+)")
# What labs write for a result too small to measure, without saying how small.
UNDETECTED = re.compile(
    r"traces?|tr\.?|n\.?d\.?|not detected|undetected|b[dq]l|b?l?lo[dq]|blq|(below |[<≤] ?)[a-z. ]+",
    re.IGNORECASE,
)
HOURS, DAYS = "hours", "days since 1970"

_SIGNS = "%‰°℃$€£¥"
# Joined to a whole number, only these mark an amount: "2D", "3a" and "316L" are labels.
_SHORT_UNITS = re.compile(
    r"[CFKNVWJ]|[nuµμmck]?m|[nuµμm]?s|min|h|hrs?|[nuµμmk]?g|[uµμm][lL]|[nuµμm]M|[kMG]?(Hz|Pa)|k[NVWJ]|m[VAW]"
    r"|m?bar|atm|psi|rpm|pp[mb]|deg|eq|m?mol|(wt|mol)%"
)
_DURATION = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].+)?")
_LOCAL_DATE = re.compile(r"\d{1,4}([/.\-])\d\d?\1\d{2,4}( .+)?")


class Amount(NamedTuple):
    """A cell's number, still as text, and its unit, which may be empty."""

    number: str
    unit: str


def amount_in(cell: str) -> Amount | None:
    """The parts of ``2.5 m``, ``26%``, ``$40`` or a plain number."""
    if is_number(cell):
        return Amount(cell, "")
    if (match := QUANTITY.fullmatch(cell)) and is_number(match[2]):
        unit = match[1] + (match[3] or "").strip()
        if unit and (unit[0].isalpha() or unit[0] in _SIGNS):
            return Amount(match[2], unit)
    return None


def is_amount(cell: str) -> bool:
    """Whether the cell is plainly a number, with or without a unit or the sign of a detection limit."""
    cell = limit["amount"] if (limit := LIMIT.fullmatch(cell)) else cell
    if (amount := amount_in(cell)) is None:
        return False
    # A space alone is no proof: "2 lanes" and "1 Reactor" may be labels.
    return not amount.unit or amount.unit[0] in _SIGNS or is_unit(amount.unit)


def is_unit(text: str) -> bool:
    """Whether the text is a common unit, or starts with one, as ``mg/L`` does."""
    return bool(_SHORT_UNITS.fullmatch(re.split("[/·²³^]", text)[0]))


def time_in(cell: str) -> tuple[float, str] | None:
    """A duration such as ``1:30`` in `HOURS`, or a date such as ``2024-03-01`` in `DAYS`."""
    if match := _DURATION.fullmatch(cell):
        return sum(float(part or 0) / 60**k for k, part in enumerate(match.groups())), HOURS
    if _ISO_DATE.fullmatch(cell):
        with suppress(ValueError):
            moment = datetime.datetime.fromisoformat(cell)
            return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp() / 86_400, DAYS
    return None


def without_units(cells: Sequence[str]) -> tuple[list[str], list[float], str]:
    """Take the unit off the cells that have the column's commonest one.

    Returns the cells, the value of each that is a time (else NaN), and the unit. Other cells
    come back empty. Where plain numbers are commonest, there is no unit.
    """
    counts = Counter(cells)
    parts = {cell: part for cell in counts if (part := time_in(cell) or amount_in(cell))}
    units: Counter[str] = Counter()
    for cell, (_, unit) in parts.items():
        # Zero is the same in every unit, and is often written without one.
        units[unit] += counts[cell] * (cell != "0")
    unit = max(sorted(units), key=units.__getitem__, default="")
    bare = {cell: number for cell, (number, own) in parts.items() if own == unit or cell == "0"}
    texts = {cell: number for cell, number in bare.items() if isinstance(number, str)}
    times = {cell: number for cell, number in bare.items() if isinstance(number, float)}
    return (
        [texts.get(cell, "") for cell in cells],
        [times.get(cell, math.nan) for cell in cells],
        unit,
    )


def amounts_doubt(labels: Iterable[str], argument: str) -> str | None:
    """What to say of a factor whose labels all look like amounts."""
    labels = set(labels)
    if len(labels) < 3:  # two levels are modelled alike either way
        return None
    start = "its labels look like"
    if all(times := [time_in(label) for label in labels]):
        kind, unit = ("durations", "hours") if times[0] and times[0][1] == HOURS else ("dates", "days")
        return f"{start} {kind}. To read them as {unit}, pass --numeric {argument}."
    if all(map(_LOCAL_DATE.fullmatch, labels)):
        return f"{start} dates. To read them as days, write them as 2024-03-01 and pass --numeric {argument}."
    amounts = [amount_in(label) for label in labels]
    units = {amount.unit for amount in amounts if amount and amount.unit}
    if all(amounts) and len(units) == 1:
        return f"{start} amounts in {min(units)!r}. If they are, pass --numeric {argument}."
    if len(units) > 1 and all(map(is_amount, labels)):
        return f"{start} amounts in several units. If they are, write them all in one unit."
    return None
