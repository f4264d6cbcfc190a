"""Turn a text file into rows of cells."""

import csv
import datetime
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from catsearch.data.text import COMMENT_MARK, SAVE_AGAIN, fold
from catsearch.errors import InputError

# Left free, detection takes a table of digits with one "°" in it for Thai.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
# The separator is judged from so many lines and characters.
_SAMPLE_LINES, _SAMPLE_SIZE = 60, 30_000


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

    def in_unicode(self) -> Dialect:
        """This dialect, for a table whose text may not fit an 8-bit encoding."""
        return replace(self, encoding="utf-8-sig") if self.encoding == "windows-1252" else self

    def for_writing(self) -> Dialect:
        """This dialect, unless spaces part its columns: those cannot show an empty cell."""
        return replace(self, separator=";" if self.decimal == "," else ",") if self.separator == " " else self

    def __str__(self) -> str:
        if self.worksheet is not None:
            return f"workbook, sheet {self.worksheet!r}"
        mark = "comma" if self.decimal == "," else "point"
        return f"{self.encoding} text, separated by {_SEPARATORS[self.separator]}, decimal {mark}"


def split_text(content: bytes, path: Path, expected: Collection[str]) -> tuple[Dialect, Iterator[list[str]]]:
    """The dialect of a text file, and its rows as a spreadsheet would number them."""
    import chardet

    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, no_match_encoding=None
    )["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a workbook, nor text in UTF-8, UTF-16 or Windows-1252. {SAVE_AGAIN}")
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        raise InputError(
            f"{path} ends in the middle of a letter, so it was cut short. Copy it again."
        ) from None
    lines = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
    first = lines.readline()
    lines.seek(0)
    plain = list(
        islice((line for line in lines if line.strip() and not COMMENT_MARK.match(line)), _SAMPLE_LINES)
    )
    lines.seek(0)
    # Every row may start with a label such as #1.
    sample = plain if len(plain) > 1 else list(islice(lines, _SAMPLE_LINES))
    lines.seek(0)
    announced = re.match(r'"?sep=([,;\t| ])', first)
    if announced:
        separator = announced[1]
        # Excel hides this line, so it has no row number.
        next(lines)
    else:
        separator = _separator(sample, expected)
    newline = first[len(first.rstrip("\r\n")) :] or "\n"
    dialect = Dialect(separator, ".", encoding.lower(), newline, bool(announced))
    return dialect, _records(lines, separator, path)


def _separator(lines: Sequence[str], expected: Collection[str]) -> str:
    # Spaces that pad or align cells count once, and not at all beside another separator.
    lines = [re.sub(r" ?([,;|\t]) ?", r"\1", re.sub(" +", " ", line.strip(" \r\n"))) for line in lines]
    sample = "\n".join(lines).replace("\0", "")[:_SAMPLE_SIZE]
    # Names and labels have spaces too. Those part no columns if a name is found without them.
    cells = {fold(cell.strip('"')) for cell in re.split(r"[,;|\t\n]", sample)}
    spaced = cells.isdisjoint(map(fold, expected)) and 2 * sum(" " in line for line in lines) > len(lines)
    present = [mark for mark in _SEPARATORS if mark in sample and (spaced or mark != " ")]
    # With nothing to choose between, the detector's import would only slow a short prediction by a third.
    if len(present) < 2:
        return "".join(present) or ","
    from clevercsv import Sniffer

    return getattr(Sniffer().sniff(sample, present), "delimiter", "") or ","


def _records(lines: Iterator[str], separator: str, path: Path) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # Unless it is strict, the reader takes all that follows a stray quotation mark for one cell.
    lenient, strict = (
        csv.reader((), delimiter=separator, skipinitialspace=True, strict=flag).dialect
        for flag in (False, True)
    )
    done = 0
    try:
        for line in lines:
            # A comment ends with its line, whatever it holds.
            source, rules = ([line], lenient) if COMMENT_MARK.match(line) else (chain([line], lines), strict)
            yield next(csv.reader(source, rules))
            done += 1
    except csv.Error as error:
        raise InputError(
            f"Row {done + 1} of {path} cannot be split into cells ({error}). "
            'Look there for a quotation mark (") that is not closed at the end of its cell.'
        ) from None


def as_text(cell: object) -> str:
    """A workbook's cell as a text file would hold it."""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(cell, datetime.timedelta) and cell.days > 0:
        hours, rest = divmod(cell, datetime.timedelta(hours=1))
        return f"{hours}{str(rest).removeprefix('0')}"
    return str(cell)
