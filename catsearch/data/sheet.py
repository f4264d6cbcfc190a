"""Read a file into a `Sheet`: named columns of untyped cells, with their spreadsheet row numbers."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from catsearch.data.cells import Dialect, as_text, is_workbook, split_text, split_workbook
from catsearch.data.layout import Layout
from catsearch.data.numerals import Numbers, proven_marks, read_numbers
from catsearch.data.text import fold, listed, name_rows, quote, tidy, unguard
from catsearch.errors import InputError, did_you_mean

_HEAD_ROWS = 200
_CHUNK_ROWS = 20_000


@dataclass(frozen=True)
class Sheet:
    """A table as its file holds it.

    Attributes
    ----------
    path, sha256, dialect
        The file, the hash of its bytes, and how it was written.
    header
        The header's cells, untouched.
    names
        The tidy column names. A column that has none is called by its letter, as in ``column C``.
    cells
        The untouched cells, one row per row of data: text, or a workbook's own values.
    rows
        The number that a spreadsheet shows beside each row.
    skipped
        Sentences on the rows that were taken for titles, units or totals.
    marks, decimal_stated
        The decimal marks that the cells prove, and whether the user named one.
    factors
        The columns whose type in a data frame makes them factors.
    """

    path: Path
    sha256: str
    dialect: Dialect
    header: tuple[str, ...]
    names: tuple[str, ...]
    cells: np.ndarray
    rows: np.ndarray
    skipped: tuple[str, ...]
    marks: set[str]
    decimal_stated: bool
    factors: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> str | None:
        """The column that `name` means, whatever its case and spacing, or None."""
        if tidy(name) in self.names:
            return tidy(name)
        alike = [known for known in self.names if fold(known) == fold(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, purpose: str = "") -> str:
        """As `find`, but a missing column is an error. `purpose` follows its name in the message."""
        if (found := self.find(name)) is not None:
            return found
        advice = did_you_mean(name, self.names)
        if len(self.names) == 1 or any("\t" in known or ";" in known for known in self.names):
            advice = (
                " Separate the columns with commas, semicolons or tabs. "
                "A first line such as sep=; says which."
            )
        raise InputError(
            f"{self.path} has no column {name!r}{purpose}. "
            f"Its header has {listed(map(quote, self.names), 20)}.{advice}"
        )

    def text(self, name: str) -> list[str]:
        """A column's tidy cells."""
        cells = self.cells[:, self.names.index(name)].tolist()
        if self.dialect.worksheet is not None:
            return [tidy(as_text(cell)) for cell in cells]
        whole = "".join(cells)
        if whole.isascii() and whole.isprintable() and " " not in whole and "'" not in whole:
            return cells
        tidied = {cell: tidy(unguard(tidy(cell))) for cell in set(cells)}
        return [tidied[cell] for cell in cells]

    def numbers(self, cells: Sequence[str]) -> Numbers:
        """Read cells from `text` as numbers, with this file's decimal mark."""
        return read_numbers(cells, self.dialect, self.marks, self.decimal_stated)


def read_sheet(
    path: str | os.PathLike[str],
    expected: Collection[str] = (),
    worksheet: str | None = None,
    decimal: str | None = None,
    max_rows: int | None = None,
) -> Sheet:
    """Read a text file or a workbook.

    Parameters
    ----------
    path
        The file.
    expected
        Names of columns that should be there. They help to find the header and the worksheet.
    worksheet
        The sheet to read, in a workbook that has several.
    decimal
        ``"."`` or ``","``, for a file whose numbers leave it open.
    max_rows
        Stop reading soon after this many rows. The caller refuses a sheet that is longer.
    """
    path = Path(path)
    content = path.read_bytes()
    records: Iterator[list[Any]]
    if is_workbook(content):
        dialect, records = _choose_worksheet(split_workbook(content, path), worksheet, expected, path)
    else:
        dialect, records = split_text(content, path)
    from_text = dialect.worksheet is None

    head = list(islice(records, _HEAD_ROWS))
    width = max(map(len, head), default=0)
    layout = Layout([_tidy_row(row, width) for row in head])
    if not any(map(any, layout.rows)):
        raise InputError(f"{path} is empty. It needs a row of column names, then one row for each run.")
    top = layout.header(expected)
    if top is None:
        raise InputError(f"{path} starts with numbers. Add a row of column names above them.")

    header = [as_text(cell) for cell in head[top]]
    cells, rows = _gather(chain(head[top + 1 :], records), top + 2, header, dialect, path, max_rows)
    body, skipped = _trim(layout, top, cells, rows)
    cells, rows = cells[body], rows[body]
    if not len(rows):
        raise InputError(f"{path} has column names in row {top + 1}, but no rows of data below them.")

    kept = [j for j, name in enumerate(header) if tidy(name) or (cells[:, j] != "").any()]
    names = [
        (unguard(tidy(header[j])) if from_text else tidy(header[j])) or f"column {_letter(j)}" for j in kept
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        letters = [_letter(j) for j, name in zip(kept, names, strict=True) if name == repeated[0]]
        raise InputError(
            f"Columns {listed(letters)} of {path} share the name {quote(repeated[0])}, in row {top + 1}. "
            "Give each its own name."
        )

    marks = proven_marks(row[j] for row in layout.rows[top + 1 :] for j in layout.numeric)
    usual = "," if dialect.separator == ";" else "."
    dialect = replace(dialect, decimal=decimal or (min(marks) if len(marks) == 1 else usual))
    return Sheet(
        path,
        hashlib.sha256(content).hexdigest(),
        dialect,
        tuple(header[j] for j in kept),
        tuple(names),
        cells if len(kept) == len(header) else cells[:, kept],
        rows,
        skipped,
        marks,
        decimal is not None,
    )


def _choose_worksheet(
    sheets: dict[str, list[list[Any]]], name: str | None, expected: Collection[str], path: Path
) -> tuple[Dialect, Iterator[list[Any]]]:
    choices = listed(map(quote, sheets), 20)
    if name is None and len(sheets) > 1:
        wanted = set(map(fold, expected))
        fitting = [
            title
            for title, rows in sheets.items()
            if (wanted or min(len(rows), len(rows[0])) > 1)
            and any(wanted <= {fold(as_text(cell)) for cell in row} for row in rows[:_HEAD_ROWS])
        ]
        if len(fitting) != 1:
            raise InputError(f"{path} has several sheets: {choices}. Choose one with --sheet.")
        name = fitting[0]
    elif name is None:
        name = next(iter(sheets), "")
    elif name not in sheets:
        raise InputError(f"{path} has no sheet {name!r} with data in it, only {choices or 'empty ones'}.")
    # Should it be written as text, Excel needs the byte-order mark to see UTF-8.
    return Dialect(encoding="utf-8-sig", worksheet=name), iter(sheets.get(name, []))


def _tidy_row(row: Iterable[object], width: int) -> list[str]:
    cells = [tidy(as_text(cell)) for cell in row][:width]
    return cells + [""] * (width - len(cells))


def _gather(
    records: Iterator[list[Any]],
    first: int,
    header: list[str],
    dialect: Dialect,
    path: Path,
    most: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that hold something, and their numbers. Packed strings take a quarter of the memory."""
    from_text, width = dialect.worksheet is None, len(header)
    dtype = np.dtypes.StringDType() if from_text else np.dtype(object)
    numbered = enumerate(records, first)
    blocks, numbers = [np.empty((0, width), dtype)], list[int]()
    while (most is None or len(numbers) <= most) and (chunk := list(islice(numbered, _CHUNK_ROWS))):
        block = []
        for number, row in chunk:
            # Files that were joined end to end repeat their header.
            if not "".join(row if from_text else map(str, row)).strip() or row == header:
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"Row {number} of {path} has {len(row)} cells, but the header in row {first - 1} "
                        f"has {width}. Name every column, and put quotation marks around any label or "
                        f"number that holds {dialect.separator!r}."
                    )
                row = row[:width] + [""] * (width - len(row))
            block.append(row)
            numbers.append(number)
        blocks.append(np.array(block, dtype).reshape(-1, width))
    return np.concatenate(blocks), np.array(numbers, int)


def _trim(layout: Layout, top: int, cells: np.ndarray, rows: np.ndarray) -> tuple[slice, tuple[str, ...]]:
    """Which of the rows below the header are data, and a sentence on each part that is not."""
    width = len(layout.rows[0])
    start, stop = 0, len(rows)
    if stop > 1 and layout.is_units(_tidy_row(cells[0], width)):
        start = 1
    while stop > start + 1 and any(last := _tidy_row(cells[stop - 1], width)):
        if not layout.is_footer(last, set_apart=rows[stop - 1] - rows[stop - 2] > 1):
            break
        stop -= 1
    parts = {
        "a title above the header": [p + 1 for p in range(top) if any(layout.rows[p])],
        "units": rows[:start].tolist(),
        "totals or notes below the table": rows[stop:].tolist(),
    }
    return slice(start, stop), tuple(
        f"Skipped {name_rows(at)} as {what}." for what, at in parts.items() if at
    )


def _letter(position: int) -> str:
    """A column's letter in a spreadsheet."""
    return (_letter(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)
