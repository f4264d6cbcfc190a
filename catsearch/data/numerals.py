"""Read numbers as people write them, and refuse those that can be read in two ways."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from catsearch.data.cells import Dialect

# The typographic minus, thin spaces, the curly apostrophe and the full-width forms.
_ASCII = str.maketrans("−–\xa0\u202f\u2009’", "--   '") | {
    code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)
}
# Fortran writes its exponents with a D. Without a sign, "1D2" is more likely a label.
_EXPONENT = r"(?:(?:[eE]|[dD](?=[+-]))[+-]?\d+)?"
# Each decimal mark, with the mark that may then group thousands.
_MARKS = ((".", ","), (",", "."))
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?P<gap>[ '{other}])\d{{3}}(?:(?P=gap)\d{{3}})*)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+){_EXPONENT}",
        re.ASCII,
    )
    for mark, other in _MARKS
}
_TO_PYTHON = {mark: str.maketrans(f"{mark}dD", ".ee", f" '{other}") for mark, other in _MARKS}
_HUNDREDS = re.compile(r"-?[1-9]\d\d")
_NOT_PLAIN = {mark: re.compile(rf"[^0-9eE+\-{mark}]") for mark in ".,"}


class Numbers(NamedTuple):
    """A column's values, NaN where a cell is no number, and which cells can be read in two ways."""

    values: np.ndarray
    ambiguous: np.ndarray


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a finite number."""
    if not cell.isascii():
        cell = cell.translate(_ASCII)
    values = {mark: float(cell.translate(_TO_PYTHON[mark])) for mark in ".," if _FORMS[mark].fullmatch(cell)}
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return bool(readings(cell))


def proven_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks without which some cell would be no number: ``0,5`` proves one, ``1,234`` none."""
    return {next(iter(found)) for found in map(readings, set(cells)) if len(found) == 1}


def read_numbers(cells: Sequence[str], dialect: Dialect, marks: set[str], stated: bool = False) -> Numbers:
    """Read a column.

    Parameters
    ----------
    cells
        The column's cells, without outer spaces.
    dialect
        The file's dialect.
    marks
        The decimal marks that the whole file proves.
    stated
        Whether the user gave the dialect's decimal mark, which then settles every doubt.
    """
    ambiguous = np.zeros(len(cells), bool)
    if _is_plain(cells, dialect, marks, stated):
        with suppress(ValueError):
            plain = cells if dialect.decimal == "." else [cell.replace(",", ".") for cell in cells]
            values = np.fromiter(map(float, plain), float, len(cells))
            return Numbers(np.where(np.isfinite(values), values, np.nan), ambiguous)

    found = {cell: readings(cell) for cell in set(cells)}
    sure = {cell: next(iter(ways)) for cell, ways in found.items() if len(ways) == 1}
    grouping = {other for cell, mark in sure.items() for other in ".," if other != mark and other in cell}
    in_column = set(sure.values())
    decimal_for = {
        seen: dialect.decimal if stated else _settle(seen, dialect, in_column, grouping, marks)
        for seen in ".,"
    }
    if not (stated or in_column or dialect.separator == ",") and any(map(_HUNDREDS.fullmatch, found)):
        # Beside 601 and 975, the mark in 1.204 may well group thousands, whatever the other columns do.
        decimal_for = {seen: None if mark == seen else mark for seen, mark in decimal_for.items()}
    if dialect.worksheet is not None and "." not in grouping:
        decimal_for["."] = "."
    value_of, doubtful = {}, set()
    for cell, ways in found.items():
        if len(set(ways.values())) < 2:
            value_of[cell] = next(iter(ways.values()), math.nan)
        elif mark := decimal_for["," if "," in cell.translate(_ASCII) else "."]:
            value_of[cell] = ways[mark]
        else:
            value_of[cell] = math.nan
            doubtful.add(cell)
    ambiguous[:] = [cell in doubtful for cell in cells]
    return Numbers(np.array([value_of[cell] for cell in cells], float), ambiguous)


def _is_plain(cells: Sequence[str], dialect: Dialect, marks: set[str], stated: bool) -> bool:
    """Whether `float` can read the column, which is many times quicker than weighing each cell."""
    whole = "".join(cells)
    if _NOT_PLAIN[dialect.decimal].search(whole):
        return False
    usual = dialect.separator == "," and "," not in marks
    return stated or usual or dialect.decimal not in whole or bool(proven_marks(cells[:100]))


def _settle(
    seen: str, dialect: Dialect, in_column: set[str], grouping: set[str], in_file: set[str]
) -> str | None:
    """The decimal mark under which to read cells like 1.234 or 1,234, whose one mark is `seen`."""
    other = "," if seen == "." else "."
    if seen in grouping:
        return None if seen in in_column else other
    if dialect.worksheet is not None:
        # A workbook's own numbers come with a point, which says nothing of the numbers typed as text.
        return seen if seen in in_column else None
    if in_column:
        # A lone 1.234 among 0,5 and 2,75 is as likely a slip of the hand as a thousand.
        return seen if seen in in_column else None
    if in_file:
        return seen if seen in in_file else other
    return seen if seen == ("," if dialect.separator == ";" else ".") else None
