"""Whether a column is numeric or a factor: one rule, for files and for data frames."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from catsearch.data.amounts import QUANTITY, is_unit
from catsearch.data.numerals import is_number, readings
from catsearch.data.text import NO_VALUE

PADDED = re.compile(r"0\d+")
SPREADSHEET_ERROR = re.compile(r"#[A-ZÀ-Ý/0 ]+[!?]|#{3,}|[+-]?(?i:inf|infinity)")
_MOST_NUMBERED_LEVELS = 12


def is_padded(cells: Iterable[str]) -> bool:
    """Whether the numbers among the cells are codes such as ``01``, whose zeros reading would lose."""
    numbers = [cell for cell in set(cells) if is_number(cell)]
    return all(cell.isdigit() for cell in numbers) and any(map(PADDED.fullmatch, numbers))


def holds_numbers(cells: Sequence[str], typed_as_text: bool = False) -> bool:
    """Whether a column is meant to be numeric, even though some of its cells may be bad.

    `typed_as_text` says that the cells come from a data frame, which could have held them as numbers.
    """
    counts = Counter(
        cell for cell in cells if cell.casefold() not in NO_VALUE and not SPREADSHEET_ERROR.fullmatch(cell)
    )
    numbers = {cell for cell in counts if is_number(cell)}
    if is_padded(numbers):
        return False
    amounts = numbers | _with_one_unit(counts.keys() - numbers)
    if typed_as_text and _are_labels_by_choice(cells, numbers, amounts):
        return False
    return 2 * len(amounts) > len(counts) or sum(counts[cell] for cell in amounts) > 0.8 * counts.total()


def _are_labels_by_choice(cells: Sequence[str], numbers: set[str], amounts: set[str]) -> bool:
    """Codes and a few settings are kept as text on purpose, unless a stray word is what made them text."""
    n_words = sum(cell not in numbers for cell in cells)
    if len(amounts) <= _MOST_NUMBERED_LEVELS:
        return not (numbers and 0 < n_words <= min(max(1, len(cells) / 20), len(cells) / 5))
    return not n_words and all(value.is_integer() for cell in numbers for value in readings(cell).values())


def _with_one_unit(words: set[str]) -> set[str]:
    """The cells like ``2.5 m`` that share the commonest unit. ``2D`` and ``3a`` are labels."""
    by_unit: dict[tuple[str, str], dict[str, str]] = {}
    for word in words:
        if (match := QUANTITY.fullmatch(word)) and is_number(match[2]):
            by_unit.setdefault((match[1], match[3] or ""), {})[word] = match[2]
    if not by_unit:
        return set()
    (before, after), amounts = max(sorted(by_unit.items()), key=lambda item: len(item[1]))
    plainly_a_unit = before or after[:1] in " %°" or any("." in amount for amount in amounts.values())
    fewest = 2 if plainly_a_unit else 3 if is_unit(after) else _MOST_NUMBERED_LEVELS - 1
    return set(amounts) if len(amounts) >= fewest else set()
