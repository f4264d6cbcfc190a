"""Find the table among a sheet's rows: its header, and the titles, units and totals around it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from catsearch.data.amounts import is_amount
from catsearch.data.numerals import is_number
from catsearch.data.text import NO_VALUE, fold

Row = Sequence[str]

_TOTAL = re.compile(
    r"(grand |sub-?)?totals?( général)?:?|sum:?|somme|summe|gesamt|totale|suma|合計|合计", re.I
)
# The ambiguous ones also name scenarios, elements and states.
_STATISTIC = re.compile(
    r"(?:(?P<ambiguous>min|max|minimum|maximum|count|n|var|range|sem?|cv|rsd|sd)|mean|average|avg|median"
    r"|variance|std|std?\.?[ _]?(?:dev|err)|standard (?:deviation|error)|moyenne|médiane|[ée]cart[ -]type"
    r"|mittelwert|standardabweichung)\.?:?",
    re.IGNORECASE,
)
_UNIT = re.compile(r"|[-–—/]|\(.*\)|\[.*\]|units?:?", re.I)
# A column names the runs if it has so many labels, and so large a share of them are distinct.
_FEWEST_NAMES, _DISTINCT = 8, 0.8


class Layout:
    """What the rows of data look like, judged from the first rows of a sheet.

    Parameters
    ----------
    rows
        Tidy cells, in rows of one length. Empty rows are included.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        filled = [row for row in rows if any(row)]
        # Titles are at the top, so the lower half shows what the data are like.
        body = [[cell for cell in column if cell] for column in zip(*filled[len(filled) // 2 :], strict=True)]
        height = len(filled) - len(filled) // 2
        self.used = [j for j, cells in enumerate(body) if 2 * len(cells) > height]
        self.numeric = [j for j in self.used if 2 * sum(map(is_amount, body[j])) >= len(body[j])]
        self.textual = [j for j in self.used if j not in self.numeric]
        self._counts = {j: Counter(row[j] for row in filled) for j in self.textual}
        fewest = max(_FEWEST_NAMES, _DISTINCT * len(filled))
        self._factors = [j for j, counts in self._counts.items() if len(counts) < fewest]

    def header(self, expected: Collection[str], misfits: Collection[int]) -> int | None:
        """The position of the row of column names, or None when the sheet starts with data.

        `misfits` are the positions of rows that have too many cells or too few.
        """
        wanted = self._names_among(expected)

        def merit(position: int) -> tuple[int, ...]:
            row = self.rows[position]
            names = [cell for cell in row if cell]
            return (
                len(wanted.intersection(map(fold, names))) if 2 * len(names) >= len(self.used) else 0,
                bool(self._words(row)),
                position not in misfits,
                # The first column may be an index without a name.
                sum(bool(row[j]) for j in self.used[1:]),
                len(set(names)) == len(names),
                # Titles tend to have an empty row below them.
                sum(map(any, self.rows[position + 1 : position + 4])),
                -position,
            )

        candidates = [position for position, row in enumerate(self.rows) if any(row)]
        # A row far down that holds a word is a run with a bad cell.
        runs = [p for p in candidates if self._is_run(self.rows[p]) and not merit(p)[0]]
        last = next((p for p, later in zip(runs, runs[3:], strict=False) if later == p + 3), len(self.rows))
        best = max((p for p in candidates if p <= last), key=merit)
        if best in runs:
            return candidates[0] if _counts_columns(self.rows[candidates[0]]) else None
        return best

    def commented_header(
        self, comments: Mapping[int, Row], top: int | None, expected: Collection[str]
    ) -> int | None:
        """The position of the comment that names the columns, unless the `header` at `top` does so better."""
        wanted = self._names_among(expected)
        first = next(position for position, row in enumerate(self.rows) if any(row)) if top is None else top

        def merit(row: Row) -> tuple[int, bool]:
            return len(wanted.intersection(map(fold, row))), not self._has_unit_signs(row)

        def are_names(row: Row) -> bool:
            is_full = all(j < len(row) and row[j] for j in self.used[1:])
            return is_full and bool(merit(row)[0] or not any(map(is_number, row)))

        names = [position for position, row in comments.items() if position < first and are_names(row)]
        best = max(names, key=lambda position: (merit(comments[position]), position), default=None)
        if best is None:
            return None
        if top is None:
            # Columns that are asked for by position have no names, whatever a comment's length.
            return (
                None if len(wanted) < len(set(map(fold, expected))) and not merit(comments[best])[0] else best
            )
        own = self.rows[top]
        is_header = bool(self._words(own)) if self.numeric else not self._has_known_label(own)
        matches, no_units = merit(own)
        return best if merit(comments[best]) > (matches, no_units and is_header) else None

    def is_units(self, row: Row) -> bool:
        """Whether the row below the header gives units, and is no run."""
        if all(_UNIT.fullmatch(cell) for cell in row):
            # In a two-level design, a row of minus signs is a run.
            return bool(self.numeric) and all(
                not row[j] or self._counts[j][row[j]] == 1 for j in self.textual
            )
        words = self._words(row)
        # A number without a dimension has the unit 1.
        if not words or any(is_amount(cell) and cell != "1" for cell in row) or self._has_known_label(row):
            return False
        if len(words) == 1 and "1" in row:
            return self._has_unit_signs(row)
        return len(words) > 1 or all(_UNIT.fullmatch(row[j]) for j in self.textual)

    def is_footnote(self, row: Row, set_apart: bool) -> bool:
        """Whether the last row is a remark. `set_apart`: an empty row comes before it."""
        filled = [cell for cell in row if cell]
        if len(filled) > 1 or is_amount(filled[0]) or self._has_known_label(row):
            return False
        return len(self.used) > 2 or (len(self.used) == 2 and (set_apart or filled[0].startswith("`")))

    def is_summary(
        self, row: Row, *, in_company: bool, at_foot: bool = False, set_apart: bool = False
    ) -> bool:
        """Whether the row is labelled as a total or a statistic, and holds nothing but numbers.

        `in_company`: a row next to it is so labelled too. `set_apart`: an empty row comes before it.
        """
        column, label = next((j, cell) for j, cell in enumerate(row) if cell)
        total, statistic = _TOTAL.fullmatch(label), _STATISTIC.fullmatch(label)
        if not (total or statistic) or len(self.used) < 2:
            return False
        if not all(is_amount(cell) or cell == label or cell.casefold() in NO_VALUE for cell in row):
            return False
        is_plain = not (statistic and statistic["ambiguous"])
        if column not in self._factors and (is_plain or in_company or column not in self.textual):
            return True
        # "max" may well be a level, or the name of a run, so it takes a second sign.
        odd = total or set_apart or not all(row[j] for j in self.used)
        return bool(at_foot and odd) and not self._has_known_label(row)

    def is_prose(self, row: Row) -> bool:
        """Whether a row that has not the table's width is a line of text, and no damaged run."""
        numbers = sum(map(is_amount, row))
        return (
            not is_amount(row[0])
            and 2 * numbers < len(row)
            and not self._has_known_label(row)
            and bool(self._words(row))
        )

    def _names_among(self, expected: Collection[str]) -> set[str]:
        """A small number is a column's position, and may be any cell of a run."""
        return {fold(name) for name in expected if position_in(name, len(self.rows[0])) is None}

    def _has_unit_signs(self, row: Row) -> bool:
        return any(cell and _UNIT.fullmatch(cell) for cell in row)

    def _is_run(self, row: Row) -> bool:
        return bool(self.numeric) and all(row[j] for j in self.used) and not self._words(row)

    def _words(self, row: Row) -> list[str]:
        """The text that stands where numbers belong."""
        cells = (row[j] for j in self.numeric if j < len(row))
        return [cell for cell in cells if cell.casefold() not in NO_VALUE and not is_amount(cell)]

    def _has_known_label(self, row: Row) -> bool:
        labels = ((j, row[j]) for j in self.textual if j < len(row))
        return any(self._counts[j][label] > 1 and not _UNIT.fullmatch(label) for j, label in labels)


def may_be_summary(label: str) -> bool:
    """A quick first test of a row's first cell, for `Layout.is_summary`."""
    return bool(_STATISTIC.fullmatch(label) or _TOTAL.fullmatch(label))


def position_in(name: str, width: int) -> int | None:
    """The index of the column that ``5`` or ``column 5`` stands for, in a table without names."""
    match = re.fullmatch(r"(?:column)?([1-9]\d{0,5})", fold(name), re.ASCII)
    return int(match[1]) - 1 if match and int(match[1]) <= width else None


def _counts_columns(row: Row) -> bool:
    """Whether the row is 0, 1, 2 and so on, as pandas names the columns of an array."""
    cells = [cell for cell in row if cell]
    return len(cells) > 2 and cells == [str(k) for k in range(len(cells))]
