"""Sort a sheet's rows into its header, its rows of data, and what is skipped."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np

from catsearch.data.cells import Dialect, as_text
from catsearch.data.comments import Comments, is_marked, is_rule, unmarked
from catsearch.data.layout import Layout, may_be_summary
from catsearch.data.numerals import proven_marks
from catsearch.data.swelling import is_hollow
from catsearch.data.text import name_rows, tidy
from catsearch.errors import InputError

HEAD_ROWS = 200  # that are no comments: the layout is judged from them
_CHUNK_ROWS = 20_000
_TITLE, _UNITS, _COMMENTS = "a title above the header", "units", "comments"
_SUMMARIES, _FOOT = "totals or statistics", "totals or notes below the table"
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")


class Body:
    """The table among a sheet's rows.

    Attributes
    ----------
    header, header_row
        The header's cells, and its row number. Without one, they are ``column 1`` and so on, and None.
    cells, rows, skipped, marks, last_gap
        As in `Sheet`.
    """

    def __init__(
        self,
        records: Iterator[list[Any]],
        dialect: Dialect,
        path: Path,
        expected: Collection[str],
        max_rows: int | None,
    ) -> None:
        self._dialect, self._path, self._notes = dialect, path, list[str]()
        self._skipped: dict[str, list[int]] = {
            why: [] for why in (_TITLE, _UNITS, _COMMENTS, _SUMMARIES, _FOOT)
        }
        self._after_gap: set[int] = set()
        self._misfits: dict[int, list[str]] = {}
        head = _head(records)
        start = self._read_head(head, expected)
        self.marks = proven_marks(row[j] for row in self._layout.rows[start:] for j in self._layout.numeric)
        cells, rows = self._gather(enumerate(chain(head[start:], records), start + 1), max_rows)
        kept = self._trim(cells, rows)
        self.cells, self.rows = cells[kept], rows[kept]
        if not len(self.rows):
            raise InputError(
                f"{path} has column names in row {self.header_row}, but no rows of data below them."
            )
        gaps = np.flatnonzero(np.isin(self.rows, list(self._after_gap)))
        self.last_gap = int(gaps[-1]) if len(gaps) else None
        self.skipped = (
            *(f"Skipped {name_rows(sorted(at))} as {why}." for why, at in self._skipped.items() if at),
            *self._notes,
        )

    def _read_head(self, head: list[list[Any]], expected: Collection[str]) -> int:
        """Find the header, and give the position of the first row below it."""
        self._check_size(len(head), max(map(len, head), default=0), sum(map(len, head)))
        texts = [self._with_units_joined(_tidied(row)) for row in head]
        self._comments = Comments(texts)
        remarks = {p: row for p, row in enumerate(texts) if self._comments.covers(row)}
        plain = [[] if p in remarks or is_rule(row) else row for p, row in enumerate(texts)]
        if not any(map(any, plain)):
            what = "holds only comments" if remarks else "is empty"
            raise InputError(
                f"{self._path} {what}. It needs a row of column names, then one row for each run."
            )
        filled = [row for row in plain if any(row)]
        width, full = median_high(map(len, filled[len(filled) // 2 :])), max(map(len, filled))
        if row_names := self._lacks_name_for_row_names(filled, width):
            filled[0].insert(0, "")
        self._layout = Layout([_padded(row, full) for row in plain])
        # Other separators leave a row's last cells out, or add empty ones, as they please.
        misfits = {p for p, row in enumerate(plain) if len(row) != width and self._dialect.separator == " "}
        top = self._layout.header(expected, misfits)
        names = {p: found for p, row in remarks.items() if (found := self._names_in(row, width))}
        commented = self._layout.commented_header(names, top, expected)
        if commented is not None:
            top, self.header = commented, names[commented]
        elif top is None:
            self.header = [f"column {j + 1}" for j in range(width)]
            self._notes.append(
                f"There is no header, so the columns are named by position, from 1 to {width}."
            )
        elif row_names or self._dialect.separator == " ":
            self.header = plain[top]
        else:
            self.header = [as_text(cell) for cell in head[top]]
        self.header_row = None if top is None else top + 1
        self._repeated = None if top is None else head[top]
        for position in range(top or 0):
            if position in remarks or any(plain[position]):
                self._skipped[_COMMENTS if position in remarks else _TITLE].append(position + 1)
        return self.header_row or 0

    def _with_units_joined(self, row: list[str]) -> list[str]:
        """Where spaces part the cells, ``T (K)`` is still one name."""
        if self._dialect.separator != " " or sum(not _BRACKETED.fullmatch(cell) for cell in row) < 2:
            return row
        joined: list[str] = []
        for cell in row:
            if joined and _BRACKETED.fullmatch(cell) and unmarked(joined[-1])[-1:].isalnum():
                joined[-1] += f" {cell}"
            else:
                joined.append(cell)
        return joined

    def _lacks_name_for_row_names(self, filled: Sequence[Sequence[str]], width: int) -> bool:
        """Whether the table is written as R does, with a name before each row and none for those names."""
        header, *rows = filled
        if len(header) != width - 1 or len(rows) < 2 or any(len(row) != width or not row[-1] for row in rows):
            return False
        names = [row[0] for row in rows]
        # One cell too many may also be a decimal comma, or a missing name at the end.
        counting = names == [str(k + 1) for k in range(len(rows))]
        labels = self._dialect.separator != "," and not any("." in name for name in names)
        has_words = not all(map(str.isdigit, header))
        return has_words and (counting or (labels and len(set(names)) == len(names)))

    def _names_in(self, comment: list[str], width: int) -> list[str] | None:
        """A comment's cells as column names, if there is one for each column."""
        first = unmarked(comment[0])
        # "% yield" and "# of blades" are names as they stand, as is a lone "#".
        is_name = self._dialect.separator != " " and (comment[0][0] == "%" or first.startswith("of "))
        ways = [[comment[0] if is_name or not first else first, *comment[1:]]]
        if not first:
            ways.append(comment[1:])
        if len(comment) == 1:  # NumPy writes the header as it is given, whatever the separator
            ways.append(first.split())
        return next((names for names in ways if len(names) == width and any(map(unmarked, names))), None)

    def _gather(
        self, numbered: Iterator[tuple[int, list[Any]]], most: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that hold something, and their numbers. Packed strings take a quarter of the memory."""
        from_text, width = self._dialect.worksheet is None, len(self.header)
        dtype = np.dtypes.StringDType() if from_text else np.dtype(object)
        blocks, numbers, n_written = [np.empty((0, width), dtype)], list[int](), 0
        while (most is None or len(numbers) <= most) and (chunk := list(islice(numbered, _CHUNK_ROWS))):
            block = []
            for number, row in chunk:
                if not (whole := "".join(row if from_text else map(str, row)).strip()):
                    self._after_gap.add(number + 1)
                    continue
                # Files that were joined end to end repeat their header.
                if row == self._repeated or (not whole[0].isdigit() and self._skips(number, row)):
                    continue
                n_written += len(row)
                if len(row) > width and is_marked(row[width:]):  # a comment after the last cell
                    row = row[:width]
                if len(row) != width:
                    # Between spaces, nothing shows which cell of a short row is the empty one.
                    if "".join(row[width:]).strip() or self._dialect.separator == " ":
                        self._misfits[number] = row
                    self._check_size(len(numbers), width, n_written)
                    row = _padded(row, width)
                block.append(row)
                numbers.append(number)
            blocks.append(np.array(block, dtype).reshape(-1, width))
        return np.concatenate(blocks), np.array(numbers, int)

    def _skips(self, number: int, row: list[Any]) -> bool:
        """Whether the row is a comment, a drawn line or a summary, which may stand anywhere."""
        if not _is_suspect(as_text(row[0] or next((cell for cell in row if cell != ""), ""))):
            return False
        cells = _tidied(row)
        if is_rule(cells):
            self._after_gap.add(number + 1)
        elif self._comments.covers(cells):
            self._skipped[_COMMENTS].append(number)
        elif self._layout.is_summary(
            self._aligned(cells), in_company=self._skipped[_SUMMARIES][-1:] == [number - 1]
        ):
            self._skipped[_SUMMARIES].append(number)
        else:
            return False
        return True

    def _trim(self, cells: np.ndarray, rows: np.ndarray) -> slice:
        """Which of the rows are data, without the units above them and the notes below."""
        start, stop = 0, len(rows)
        if self.header_row and stop > 1 and self._layout.is_units(self._aligned(cells[0])):
            start = 1
        while stop > start + 1 and self._is_footer(cells, int(rows[stop - 1]), stop - 1):
            stop -= 1
        self._skipped[_UNITS], self._skipped[_FOOT] = rows[:start].tolist(), rows[stop:].tolist()
        for number, row in self._misfits.items():
            if rows[start] <= number <= rows[stop - 1]:
                raise self._misfit(number, len(row))
        return slice(start, stop)

    def _is_footer(self, cells: np.ndarray, number: int, position: int) -> bool:
        row = self._aligned(cells[position])
        if not any(row):
            return False
        if number in self._misfits and self._layout.is_prose(_tidied(self._misfits[number])):
            return True
        set_apart = number in self._after_gap
        around = sum(may_be_summary(tidy(as_text(cell))) for cell in cells[position - 1 : position + 2, 0])
        in_company = around > 1 or number + 1 in self._skipped[_SUMMARIES]
        return self._layout.is_footnote(row, set_apart) or self._layout.is_summary(
            row, in_company=in_company, at_foot=True, set_apart=set_apart
        )

    def _aligned(self, row: Iterable[object]) -> list[str]:
        return _padded(_tidied(row), len(self._layout.rows[0]))

    def _misfit(self, number: int, n_cells: int) -> InputError:
        separator = self._dialect.separator
        others = f"the header in row {self.header_row} has" if self.header_row else "most rows have"
        advice = (
            f"Name every column, and put quotation marks around any label or number that holds {separator!r}."
        )
        if separator == " ":
            advice = (
                "Spaces part these columns, so write NA in a cell that has no value, put quotation marks "
                "around any name or label that holds a space, and start a remark with #."
            )
        return InputError(
            f"Row {number} of {self._path} has {n_cells} cells, but {others} {len(self.header)}. {advice}"
        )

    def _check_size(self, n_rows: int, width: int, n_written: int) -> None:
        if is_hollow(n_rows, width, n_written):
            raise InputError(
                f"One row of {self._path} has {width:,} cells, far more than the others. Delete the stray "
                "separators in it."
            )


@lru_cache(maxsize=1024)
def _is_suspect(first_cell: str) -> bool:
    """A quick test that spares most rows of a long file the full one."""
    return is_marked([first_cell]) or is_rule([first_cell]) or may_be_summary(tidy(first_cell))


def _head(records: Iterator[list[Any]]) -> list[list[Any]]:
    """The first rows. A solver's log may open with pages of comments."""
    head, n_plain = [], 0
    for row in records:
        head.append(row)
        n_plain += not is_marked(row)
        if n_plain == HEAD_ROWS or len(head) == _CHUNK_ROWS:
            break
    return head


def _tidied(row: Iterable[object]) -> list[str]:
    return [tidy(as_text(cell)) for cell in row]


def _padded(row: list[Any], width: int) -> list[Any]:
    return row[:width] + [""] * (width - len(row))
