"""Find the table among a sheet's rows: its header, and the titles, units and totals around it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from catsearch.data.numerals import is_number
from catsearch.data.text import NO_VALUE, fold

Row = Sequence[str]

_TOTAL = re.compile(
    r"(grand |sub-?)?totals?( général)?:?|sum:?|somme|summe|gesamt|totale|suma|合計|合计", re.I
)
_STATISTIC = re.compile(r"(mean|average|avg|median|min|max|std|stdev|sd|count|moyenne|mittelwert)\.?:?", re.I)
_UNIT = re.compile(r"|[-–—/]|\(.*\)|\[.*\]|units?:?", re.I)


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
        self.numeric = [j for j in self.used if 2 * sum(map(is_number, body[j])) >= len(body[j])]
        self.textual = [j for j in self.used if j not in self.numeric]
        self._counts = {j: Counter(row[j] for row in filled) for j in self.textual}

    def header(self, expected: Collection[str]) -> int | None:
        """The position of the row of column names, or None when the sheet starts with data."""
        wanted = {fold(name) for name in expected}

        def merit(position: int) -> tuple[int, ...]:
            row = self.rows[position]
            names = [cell for cell in row if cell]
            return (
                len(wanted.intersection(map(fold, names))) if 2 * len(names) >= len(self.used) else 0,
                bool(self._words(row)),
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
        return None if best in runs else best

    def is_units(self, row: Row) -> bool:
        """Whether the row below the header gives units, and is no run."""
        if all(_UNIT.fullmatch(cell) for cell in row):
            # In a two-level design, a row of minus signs is a run.
            return bool(self.numeric) and all(
                not row[j] or self._counts[j][row[j]] == 1 for j in self.textual
            )
        words = self._words(row)
        if not words or any(map(is_number, row)) or self._has_known_label(row):
            return False
        return len(words) > 1 or all(_UNIT.fullmatch(row[j]) for j in self.textual)

    def is_footer(self, row: Row, set_apart: bool) -> bool:
        """Whether the last row is a total or a footnote. `set_apart`: an empty row comes before it."""
        filled = [j for j, cell in enumerate(row) if cell]
        first = row[filled[0]]
        if is_number(first) or self._has_known_label(row):
            return False
        if len(filled) == 1:
            return len(self.used) > 2 or (len(self.used) == 2 and (set_apart or first.startswith(("`", "#"))))
        if not all(is_number(row[j]) or row[j] == first for j in filled):
            return False
        # "max" may well be a level, so it takes a second sign.
        odd = set_apart or filled[0] not in self.textual or not all(row[j] for j in self.used)
        return bool(_TOTAL.fullmatch(first) or (odd and _STATISTIC.fullmatch(first)))

    def _is_run(self, row: Row) -> bool:
        return bool(self.numeric) and all(row[j] for j in self.used) and not self._words(row)

    def _words(self, row: Row) -> list[str]:
        """The text that stands where numbers belong."""
        cells = (row[j] for j in self.numeric)
        return [cell for cell in cells if cell.casefold() not in NO_VALUE and not is_number(cell)]

    def _has_known_label(self, row: Row) -> bool:
        return any(self._counts[j][row[j]] > 1 and not _UNIT.fullmatch(row[j]) for j in self.textual)
