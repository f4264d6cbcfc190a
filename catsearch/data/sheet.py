"""Read a file into a `Sheet`: named columns of untyped cells, with their spreadsheet row numbers."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from catsearch.data.amounts import without_units
from catsearch.data.body import HEAD_ROWS, Body
from catsearch.data.cells import Dialect, as_text, split_text
from catsearch.data.layout import position_in
from catsearch.data.numerals import Numbers, read_numbers
from catsearch.data.text import NO_VALUE, column_letter, fold, listed, quote, tidy, unguard
from catsearch.data.workbooks import is_workbook, split_workbook
from catsearch.errors import InputError, did_you_mean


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
        Sentences on the rows that were taken for titles, units, comments or totals.
    marks, decimal_stated
        The decimal marks that the cells prove, and whether the user named one.
    factors
        The columns whose type in a data frame makes them factors.
    has_header
        Without one, the columns are called by position, as in ``column 3``.
    last_gap
        The position of the first row below the last empty one, if there is any.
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
    has_header: bool = True
    last_gap: int | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> str | None:
        """The column that `name` means, whatever its case and spacing, or None."""
        if tidy(name) in self.names:
            return tidy(name)
        if not self.has_header and (position := position_in(name, len(self.names))) is not None:
            return self.names[position]
        alike = [known for known in self.names if fold(known) == fold(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, purpose: str = "") -> str:
        """As `find`, but a missing column is an error. `purpose` follows its name in the message."""
        if (found := self.find(name)) is not None:
            return found
        if not self.has_header:
            raise InputError(
                f"{self.path} has no column {name!r}{purpose}: it starts with numbers, and has no header. "
                f"Add a row of column names, or call the columns by position, from 1 to {len(self.names)}."
            )
        advice = did_you_mean(name, self.names)
        if len(self.names) == 1 or any("\t" in known or ";" in known for known in self.names):
            advice = (
                " Separate the columns with commas, semicolons, tabs or spaces. "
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

    def amounts(self, cells: Sequence[str]) -> tuple[Numbers, str]:
        """As `numbers`, for a column that may have one unit beside its numbers. Also gives that unit."""
        numbers = self.numbers(cells)
        if all(cells[i].casefold() in NO_VALUE for i in np.flatnonzero(np.isnan(numbers.values)).tolist()):
            return numbers, ""
        bare, times, unit = without_units(cells)
        if not unit:
            return numbers, ""
        numbers = self.numbers(bare)
        return numbers._replace(values=np.where(np.isnan(times), numbers.values, times)), unit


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
        dialect, records = _choose_worksheet(
            split_workbook(content, path, worksheet), worksheet, expected, path
        )
    else:
        dialect, records = split_text(content, path, expected)
    from_text = dialect.worksheet is None

    body = Body(records, dialect, path, expected, max_rows)
    header, cells, marks = body.header, body.cells, body.marks
    kept = [j for j, name in enumerate(header) if tidy(name) or (cells[:, j] != "").any()]
    names = [
        (unguard(tidy(header[j])) if from_text else tidy(header[j])) or f"column {column_letter(j)}"
        for j in kept
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        letters = [column_letter(j) for j, name in zip(kept, names, strict=True) if name == repeated[0]]
        raise InputError(
            f"Columns {listed(letters)} of {path} share the name {quote(repeated[0])}, "
            f"in row {body.header_row}. Give each its own name."
        )

    usual = "," if dialect.separator == ";" else "."
    dialect = replace(dialect, decimal=decimal or (min(marks) if len(marks) == 1 else usual))
    return Sheet(
        path,
        hashlib.sha256(content).hexdigest(),
        dialect,
        tuple(header[j] for j in kept),
        tuple(names),
        cells if len(kept) == len(header) else cells[:, kept],
        body.rows,
        body.skipped,
        marks,
        decimal is not None,
        has_header=body.header_row is not None,
        last_gap=body.last_gap,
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
            and any(wanted <= {fold(as_text(cell)) for cell in row} for row in rows[:HEAD_ROWS])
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
