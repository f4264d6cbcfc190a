"""What a cell's text means: labels, column names, and the words for a missing result."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# Written where a run gave no measurement. In a factor they are labels like any other.
NO_RESULT = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null", "none", "missing", "-", "--", "–", "—", "?"}
    | {"fail", "failed", "crash", "crashed"}
)
PENDING = frozenset({"", "pending"})
NO_VALUE = NO_RESULT | PENDING

# The marks of shells and Python, MATLAB and Dakota, Fortran, and C. A spreadsheet's error is a cell.
COMMENT_MARK = re.compile(r"\s*(?!#(?:N/A|[A-ZÀ-Ý/0]+[!?])(?!\w))(#+|%+|!+|//+)[ \t]*")
# Stands in a workbook's cell for a formula that was never calculated. It has the form of an error.
UNSAVED = "#UNSAVED!"
SAVE_AGAIN = "Save the table as xlsx or as CSV UTF-8."

# What `predict` and `suggest` add to a table. Fed back as inputs, these would leak the answer.
PREDICTION_COLUMNS = ("mean", "std", "lower", "upper")
REMARK_COLUMNS = ("note", "reason")
CLASH_PREFIX = "predicted_"

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
# Apostrophes count too, so that a label which starts with its own survives the round trip.
_FORMULA = re.compile(r"['\s]*[=+\-@].", re.DOTALL)


def tidy(cell: str) -> str:
    """A cell without the differences that nobody can see: outer spaces and how accents are stored."""
    if cell.isascii():
        return cell.strip(" \t\r\n\0")
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).replace("\xa0", " ").strip()


def fold(name: str) -> str:
    """The key under which two spellings of a column name are the same."""
    return "".join(unicodedata.normalize("NFKC", tidy(name)).casefold().split()).lstrip("#")


def clash_prefix(added: Iterable[str], present: Iterable[str]) -> str:
    """What to put before the names of added columns, so that none is taken for one that is present."""
    added, taken, prefix = list(added), set(map(fold, present)), ""
    while any(prefix + name in taken for name in added):
        prefix += CLASH_PREFIX
    return prefix


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a label cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def in_columns(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    """Rows of cells as lines, with the cells aligned."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 40) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def quote(cell: str) -> str:
    """A cell as messages show it."""
    return repr(cell if len(cell) <= 60 else f"{cell[:57]}...")


def as_argument(name: str) -> str:
    """A column's name as it is typed after an option."""
    return name if re.fullmatch(r"\w[\w.\-]*", name) else f'"{name}"'


def listed(items: Iterable[object], most: int = 8) -> str:
    """``a, b and c``, cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def name_rows(rows: Sequence[int], most: int = 8) -> str:
    """``row 4`` or ``rows 4, 7 and 9``."""
    return f"{'row' if len(rows) == 1 else 'rows'} {listed(rows, most)}"


def column_letter(position: int) -> str:
    """A column's letter in a spreadsheet."""
    return (column_letter(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def counted(count: int, noun: str) -> str:
    """``1 run`` or ``1,200 runs``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
