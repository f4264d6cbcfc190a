"""Turn a text file or a workbook into rows of cells."""

import csv
import datetime
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from catsearch.errors import InputError

# Left free, detection takes a table of digits with one "°" in it for Thai.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAVE_AGAIN = "Save the table as xlsx or as CSV UTF-8."


@dataclass(frozen=True)
class Dialect:
    """How a file was written, so that another can be written the same way.

    `worksheet` is the sheet's name in a workbook, and None in a text file. `announced` says that the
    file starts with Excel's ``sep=`` line.
    """

    separator: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    newline: str = "\n"
    announced: bool = False
    worksheet: str | None = None

    def in_unicode(self) -> "Dialect":
        """This dialect, for a table whose text may not fit an 8-bit encoding."""
        return replace(self, encoding="utf-8-sig") if self.encoding == "windows-1252" else self

    def __str__(self) -> str:
        if self.worksheet is not None:
            return f"workbook, sheet {self.worksheet!r}"
        mark = "comma" if self.decimal == "," else "point"
        return f"{self.encoding} text, separated by {_SEPARATORS[self.separator]}, decimal {mark}"


def is_workbook(content: bytes) -> bool:
    """Whether the bytes are those of a spreadsheet program's own format, whatever the file is called."""
    return content.startswith(_WORKBOOK_SIGNATURES)


def split_text(content: bytes, path: Path) -> tuple[Dialect, Iterator[list[str]]]:
    """The dialect of a text file, and its rows as a spreadsheet would number them."""
    import chardet

    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, no_match_encoding=None
    )["encoding"]
    if encoding is None:
        raise InputError(
            f"{path} is not a workbook, nor text in UTF-8, UTF-16 or Windows-1252. {_SAVE_AGAIN}"
        )
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        raise InputError(
            f"{path} ends in the middle of a letter, so it was cut short. Copy it again."
        ) from None
    lines = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
    head = list(islice(lines, 60))
    lines.seek(0)
    announced = re.match(r'"?sep=([,;\t|])', head[0]) if head else None
    if announced:
        separator = announced[1]
        # Excel hides this line, so it has no row number.
        next(lines)
    else:
        separator = _separator("\n".join(line.rstrip("\r\n") for line in head).replace("\0", "")[:30_000])
    newline = (head[0][len(head[0].rstrip("\r\n")) :] if head else "") or "\n"
    dialect = Dialect(separator, ".", encoding.lower(), newline, bool(announced))
    return dialect, _records(lines, separator, path)


def _separator(sample: str) -> str:
    present = [mark for mark in _SEPARATORS if mark in sample]
    # With nothing to choose between, the detector's import would only slow a short prediction by a third.
    if len(present) < 2:
        return "".join(present) or ","
    from clevercsv import Sniffer

    return getattr(Sniffer().sniff(sample, present), "delimiter", "") or ","


def _records(lines: Iterator[str], separator: str, path: Path) -> Iterator[list[str]]:
    done = 0
    try:
        # Unless it is strict, the reader takes all that follows a stray quotation mark for one cell.
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            done += 1
            yield row
    except csv.Error as error:
        raise InputError(
            f"Row {done + 1} of {path} cannot be split into cells ({error}). "
            'Look there for a quotation mark (") that is not closed at the end of its cell.'
        ) from None


def split_workbook(content: bytes, path: Path) -> dict[str, list[list[Any]]]:
    """The rows of each visible sheet that is not empty. Cells keep their types."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        # The OpenDocument reader knows nothing of merged cells, and refuses to be asked.
        merges = b"opendocument.spreadsheet" not in content[:200]
        pages = [
            book.get_sheet_by_name(about.name, load_merged_cells=merges)
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
    except calamine.CalamineError as error:
        raise InputError(f"{path} cannot be opened as a workbook ({error}). {_SAVE_AGAIN}") from None
    sheets = {}
    for page in pages:
        # An error cell must not pass for an empty one, which means a pending run.
        rows = [
            [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
            for row in page.to_python(skip_empty_area=False, preserve_errors=True)
        ]
        # A cell that is merged downwards holds for each of its rows.
        for (top, left), (bottom, right) in page.merged_cell_ranges if merges else ():
            if left == right and rows and left < len(rows[0]):
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]
        if rows:
            sheets[page.name] = rows
    return sheets


def as_text(cell: object) -> str:
    """A workbook's cell as a text file would hold it."""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return str(cell)
