"""Write tables that open correctly in the user's spreadsheet, and in which text stays text."""

import csv
import datetime
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from catsearch.data.atomic import replacing
from catsearch.data.cells import Dialect, as_text
from catsearch.data.numerals import is_number
from catsearch.data.sheet import Sheet
from catsearch.data.text import guard, unguard
from catsearch.errors import InputError

_CHUNK_ROWS = 20_000
_WORKBOOK_ROWS = 1_048_575
_OTHER_WORKBOOKS = (".xls", ".xlsm", ".xlsb", ".ods")
_RISKY = re.compile(r"[=+@']|-(?![\d.,]+(?:[eE]-?\d+)?\0)|\d-(?<![eE]-)")


def write_table(table: pd.DataFrame, path: str | os.PathLike[str], dialect: Dialect | None = None) -> None:
    """Write a data frame without its index: as a workbook if `path` ends in .xlsx, else as text.

    Missing values become empty cells. `dialect`, usually that of the user's own file, gives the
    separator, decimal mark, encoding and line ends.
    """
    _write(None, table, Path(path), dialect or Dialect())


def write_beside(sheet: Sheet, table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a sheet's own cells and then the columns of `table`, row for row, in the sheet's dialect."""
    _write(sheet, table, Path(path), sheet.dialect)


def check_destination(path: Path, n_rows: int) -> None:
    """Refuse a file name under which a table of this length cannot be written."""
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f"Cannot write {path.suffix} files. End the name in .xlsx or .csv.")
    if path.suffix.lower() == ".xlsx" and n_rows > _WORKBOOK_ROWS:
        raise InputError(f"A workbook holds {_WORKBOOK_ROWS:,} rows, not {n_rows:,}. End the name in .csv.")


def _write(sheet: Sheet | None, table: pd.DataFrame, path: Path, dialect: Dialect) -> None:
    check_destination(path, len(table))
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(draft, _workbook_rows(sheet, table), dialect.worksheet)
        else:
            _write_text(draft, sheet, table, dialect.for_writing())


def _write_text(path: Path, sheet: Sheet | None, table: pd.DataFrame, dialect: Dialect) -> None:
    # The file's own cells fit its encoding. Only a note that cites the model's labels might not.
    encoding = "utf-8" if dialect.encoding == "ascii" else dialect.encoding
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        if dialect.announced:
            file.write(f"sep={dialect.separator}{dialect.newline}")
        writer = csv.writer(file, delimiter=dialect.separator, lineterminator=dialect.newline)
        own = [] if sheet is None else _own_cells(list(sheet.header), dialect)
        writer.writerow([*own, *(guard(str(name)) for name in table.columns)])
        for start in range(0, len(table), _CHUNK_ROWS):
            part = slice(start, start + _CHUNK_ROWS)
            columns = [] if sheet is None else [_own_cells(c, dialect) for c in sheet.cells[part].T.tolist()]
            columns += [_new_cells(column, dialect) for _, column in table.iloc[part].items()]
            writer.writerows(zip(*columns, strict=True))


def _own_cells(cells: list[Any], dialect: Dialect) -> list[str]:
    """Cells of the user's file, unchanged unless they would run as formulas."""
    if dialect.worksheet is not None:
        return [_as_csv(cell, dialect.decimal) for cell in cells]
    if not _RISKY.search("\0".join([*cells, ""])):
        return cells
    safe = {cell: _as_csv(unguard(cell), dialect.decimal) for cell in set(cells)}
    return [safe[cell] for cell in cells]


def _new_cells(column: pd.Series, dialect: Dialect) -> list[str]:
    if column.dtype == np.float64 and column.notna().all():
        cells = list(map(repr, column.tolist()))
        return cells if dialect.decimal == "." else [cell.replace(".", ",") for cell in cells]
    return [_as_csv(value, dialect.decimal) for value in _values(column)]


def _as_csv(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return as_text(value).replace(".", decimal)
    text = as_text(value)
    guarded = guard(text)
    return text if guarded is not text and is_number(text.strip()) else guarded


def _values(column: pd.Series) -> list[Any]:
    return column.astype(object).where(column.notna(), "").tolist()


def _workbook_rows(sheet: Sheet | None, table: pd.DataFrame) -> Iterator[Sequence[Any]]:
    header = [str(name) for name in table.columns]
    columns = [_values(column) for _, column in table.items()]
    if sheet is not None and sheet.dialect.worksheet is not None:
        header, columns = [*sheet.header, *header], [*sheet.cells.T.tolist(), *columns]
    elif sheet is not None:
        header, columns = [*sheet.names, *header], [*(_typed(sheet, name) for name in sheet.names), *columns]
    return chain([header], zip(*columns, strict=True))


def _typed(sheet: Sheet, name: str) -> list[Any]:
    """A text file's column for a workbook: numbers as numbers, but not ``01`` or a 20-digit code."""
    cells = sheet.text(name)
    values = sheet.numbers(cells).values.tolist()
    return [
        cell
        if math.isnan(value) or (cell.isdigit() and (len(cell) > 15 or cell != str(int(cell))))
        else value
        for cell, value in zip(cells, values, strict=True)
    ]


def _write_workbook(path: Path, rows: Iterable[Sequence[Any]], title: str | None) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    try:
        with xlsxwriter.Workbook(path, options) as book:
            usable = title and re.fullmatch(r"[^'\[\]:*?/\\]{1,31}", title)
            page = book.add_worksheet(title if usable else None)
            page.freeze_panes(1, 0)
            styles = {
                kind: book.add_format({"num_format": pattern})
                for kind, pattern in [
                    (datetime.date, "yyyy-mm-dd"),
                    (datetime.datetime, "yyyy-mm-dd hh:mm:ss"),
                    (datetime.time, "hh:mm:ss"),
                    (datetime.timedelta, "[h]:mm:ss"),
                ]
            }
            for i, row in enumerate(rows):
                for j, value in enumerate(row):
                    if isinstance(value, int | float) or type(value) in styles:
                        page.write(i, j, value, styles.get(type(value)))
                    elif value != "":
                        # Plain `write` would make formulas and links of some text.
                        page.write_string(i, j, str(value))
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
