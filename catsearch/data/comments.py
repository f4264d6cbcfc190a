"""Tell comment lines, and runs that are commented out, from rows whose first label starts with a ``#``."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile
from statistics import median_high

from catsearch.data.numerals import is_number
from catsearch.data.text import COMMENT_MARK

_RULE = re.compile(r"[\s:+|]*(?:[-=_*~]{3,}[\s:+|]*)+")


def is_marked(row: Sequence[object]) -> bool:
    """Whether the row starts with a comment's mark."""
    return bool(row) and isinstance(row[0], str) and COMMENT_MARK.match(row[0]) is not None


def is_rule(row: Sequence[str]) -> bool:
    """Whether the row is a line drawn across the table, such as ``-----  -----``."""
    return _RULE.fullmatch(" ".join(row)) is not None


def unmarked(cell: str) -> str:
    """A cell without its comment's mark."""
    return cell[mark.end() :] if (mark := COMMENT_MARK.match(cell)) else cell


class Comments:
    """Which rows are comments, judged from the first rows of a sheet.

    ``#r5`` among ``r4`` and ``r6`` is a run that was commented out. ``#1`` is a label if it recurs
    among labels of another kind, or if most rows start so.
    """

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        rows = [row for row in rows if any(row)]
        plain = [row for row in rows if not is_marked(row)]
        self._width = median_high(map(len, rows[len(rows) // 2 :] or [()]))
        self._shapes = {_shape(row[0]) for row in plain}
        labelled = [row for row in dropwhile(is_marked, rows) if is_marked(row) and self._may_be_run(row)]
        self._all_labels = len(labelled) >= len(plain) > 0
        # Comment lines are repeated whole, and runs are not.
        counts = Counter(row[0] for row in set(map(tuple, labelled)))
        self._label_shapes = {_shape(label) for label, count in counts.items() if count > 1}

    def covers(self, row: Sequence[str]) -> bool:
        """Whether the row is a comment."""
        if not is_marked(row):
            return False
        return not (self._may_be_run(row) and (self._all_labels or _shape(row[0]) in self._label_shapes))

    def _may_be_run(self, row: Sequence[str]) -> bool:
        label = unmarked(row[0])
        is_joined = bool(label) and not row[0].removesuffix(label)[-1].isspace()
        return len(row) == self._width and is_joined and _shape(label) not in self._shapes


def _shape(label: str) -> str:
    """What the labels of one kind have in common."""
    return "0" if is_number(label) else re.sub(r"\d+", "0", label)
