"""Turn a workbook into rows of cells, after a look at what its reader would not tell or not survive."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from catsearch.data.swelling import is_hollow, swells
from catsearch.data.text import SAVE_AGAIN, UNSAVED, column_letter
from catsearch.errors import InputError

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ADDRESS = re.compile(r"([A-Z]+)(\d+)")
_BINARY_SHEET = re.compile(r"xl/worksheets/[^/]+\.bin")
_ROW_RECORD, _FILLED_CELL_RECORDS = 0, range(2, 12)  # of the xlsb format


def is_workbook(content: bytes) -> bool:
    """Whether the bytes are those of a spreadsheet program's own format, whatever the file is called."""
    return content.startswith(_SIGNATURES)


def split_workbook(content: bytes, path: Path, wanted: str | None) -> dict[str, list[list[Any]]]:
    """The rows of each visible sheet that is not empty, or of the `wanted` one. Cells keep their types."""
    import python_calamine as calamine

    # The OpenDocument reader knows nothing of merged cells, and refuses to be asked.
    merges = b"opendocument.spreadsheet" not in content[:200]
    try:
        surveys = _surveys(content, path, wanted)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [
            about.name
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        pages = [
            book.get_sheet_by_name(name, load_merged_cells=merges)
            for name in ([wanted] if wanted in names else names)
        ]
    except InputError:
        raise
    except (
        calamine.CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, EOFError, LookupError,
        ValueError,
    ) as error:  # fmt: skip
        raise InputError(f"{path} cannot be opened as a workbook ({error}). {SAVE_AGAIN}") from None
    sheets = {}
    for page in pages:
        # An error cell must not pass for an empty one, which means a pending run.
        rows: list[list[Any]] = [
            [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
            for row in page.to_python(skip_empty_area=False, preserve_errors=True)
        ]
        if (survey := surveys.get(page.name)) and survey.unsaved:
            rows += [[] for _ in range(survey.n_rows - len(rows))]
            rows = [row + [""] * (survey.n_columns - len(row)) for row in rows]
            for row, column in survey.unsaved:
                rows[row - 1][column - 1] = UNSAVED
        # A cell that is merged downwards holds for each of its rows.
        for (top, left), (bottom, right) in page.merged_cell_ranges if merges else ():
            if left == right and rows and left < len(rows[0]):
                for cells in rows[top + 1 : bottom + 1]:
                    cells[left] = rows[top][left]
        if rows:
            sheets[page.name] = rows
    return sheets


@dataclass
class _Survey:
    """How far a sheet's cells reach, and the row and column of each formula that was never calculated."""

    n_rows: int = 0
    n_columns: int = 0
    n_filled: int = 0
    unsaved: list[tuple[int, int]] = field(default_factory=list)

    def add(self, row: int, column: int) -> None:
        self.n_rows, self.n_columns = max(self.n_rows, row), max(self.n_columns, column)
        self.n_filled += 1


def _surveys(content: bytes, path: Path, wanted: str | None) -> dict[str, _Survey]:
    """By sheet, for xlsx, xlsb and ods. The reader takes memory for the rectangle that the cells span."""
    if not content.startswith(_SIGNATURES[0]):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if swells(archive.infolist()):
            raise InputError(f"{path} unpacks to far more than a table of its size holds. {SAVE_AGAIN}")
        surveys = {}
        if "xl/workbook.xml" in archive.namelist():
            surveys = dict(_excel_surveys(archive, wanted))
        elif "xl/workbook.bin" in archive.namelist():
            sheets = filter(_BINARY_SHEET.fullmatch, archive.namelist())
            surveys = {Path(name).stem: _binary_survey(archive.open(name)) for name in sheets}
        elif "content.xml" in archive.namelist():
            surveys = dict(_open_document_surveys(archive.open("content.xml")))
    for name, survey in surveys.items():
        if is_hollow(survey.n_rows, survey.n_columns, survey.n_filled):
            raise InputError(
                f"Sheet {name!r} of {path} reaches to row {survey.n_rows:,} and column "
                f"{column_letter(survey.n_columns - 1)}, but is nearly all empty or repeated. Delete the "
                "stray cells far from the table (Ctrl+End goes there), or copy the table to a new workbook."
            )
    return surveys


def _excel_surveys(archive: zipfile.ZipFile, wanted: str | None) -> Iterator[tuple[str, _Survey]]:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
    asks_to_calculate = book.find("{*}calcPr[@fullCalcOnLoad]") is not None
    visible = {
        sheet.attrib["name"]: parts[_attribute(sheet, "id")]
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        if sheet.get("state", "visible") == "visible"
    }
    for name in [wanted] if wanted in visible else visible:
        yield name, _excel_survey(archive.open(visible[name]), asks_to_calculate)


def _excel_survey(part: IO[bytes], asks_to_calculate: bool) -> _Survey:
    survey, zeros, any_calculated, row = _Survey(), [], False, 0
    for element in _elements(part, "row"):
        row, column = int(element.get("r", row + 1)), 0
        for cell in element:
            address = _ADDRESS.fullmatch(cell.get("r", ""))
            row, column = (int(address[2]), _column_number(address[1])) if address else (row, column + 1)
            if not len(cell):
                continue
            survey.add(row, column)
            if cell[0].tag.endswith("}f"):
                value = cell.findtext("{*}v")
                # A formula may well give an empty text.
                if not value and cell.get("t") != "str":
                    survey.unsaved.append((row, column))
                elif value == "0":
                    zeros.append((row, column))
                else:
                    any_calculated = True
    # Some writers save 0 for every formula, and leave the work to whoever opens the file.
    if asks_to_calculate and not any_calculated:
        survey.unsaved += zeros
    return survey


def _binary_survey(part: IO[bytes]) -> _Survey:
    """Each record is a type, a length and a body, whose first four bytes give its row or its column."""
    survey, row = _Survey(), 0
    while (kind := _varint(part)) is not None:
        place = int.from_bytes(part.read(_varint(part) or 0)[:4], "little") + 1
        if kind == _ROW_RECORD:
            row = place
        elif kind in _FILLED_CELL_RECORDS:
            survey.add(row, place)
    return survey


def _varint(part: IO[bytes]) -> int | None:
    """Seven bits to a byte, the lowest first. None at the end of the part."""
    value = 0
    for shift in range(0, 28, 7):
        if not (byte := part.read(1)):
            return None
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            break
    return value


def _open_document_surveys(part: IO[bytes]) -> Iterator[tuple[str, _Survey]]:
    for table in _elements(part, "table"):
        survey, row = _Survey(), 0
        for cells in table.iterfind(".//{*}table-row"):
            row, column = row + int(_attribute(cells, "number-rows-repeated") or 1), 0
            for cell in cells:
                column += int(_attribute(cell, "number-columns-repeated") or 1)
                if _attribute(cell, "value-type"):
                    survey.add(row, column)
                elif _attribute(cell, "formula") and not len(cell):
                    survey.add(row, column)
                    survey.unsaved.append((row, column))
        yield _attribute(table, "name"), survey


def _elements(part: IO[bytes], name: str) -> Iterator[ElementTree.Element]:
    """Each element of that name, in any namespace. Only one is in memory at a time."""
    ending = f"}}{name}"
    for _, element in ElementTree.iterparse(part):
        if element.tag.endswith(ending):
            yield element
            element.clear()


def _attribute(element: ElementTree.Element, name: str) -> str:
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")


def _column_number(letters: str) -> int:
    return sum(26**k * (ord(letter) - ord("A") + 1) for k, letter in enumerate(reversed(letters)))
