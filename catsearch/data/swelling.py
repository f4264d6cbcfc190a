"""Recognise a small file that would fill the memory, before any is taken for it."""

from collections.abc import Sequence
from zipfile import ZipInfo

HARMLESS_BYTES = 2**25
_HARMLESS_CELLS = 2_000_000
# Real tables and their descriptions pack 5 to 30 times, and fill most of their rectangle.
_MOST_PACKING = 100
_MOST_CELLS_FOR_EACH_FILLED = 20


def swells(parts: Sequence[ZipInfo]) -> bool:
    """Whether these parts of an archive unpack to much text from very little."""
    packed = sum(part.compress_size for part in parts)
    return sum(part.file_size for part in parts) > max(HARMLESS_BYTES, _MOST_PACKING * packed)


def is_hollow(n_rows: int, n_columns: int, n_filled: int) -> bool:
    """Whether a table is vast and nearly empty, as one stray cell far from the others makes it."""
    return n_rows * n_columns > max(_HARMLESS_CELLS, _MOST_CELLS_FOR_EACH_FILLED * n_filled)
