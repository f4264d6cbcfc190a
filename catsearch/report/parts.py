"""What a report is made of. Every string here is plain text: the template escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from catsearch.data.text import guard

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    """A figure and the numbers in it. `name` names its files, and a `wide` one fills the page's width."""

    name: str
    title: str
    caption: str
    numbers: pd.DataFrame
    draw: Callable[[], "Figure"]
    wide: bool = False
    links: str = ""  # goes before each id that the figure links to

    def csv(self) -> bytes:
        """With the byte-order mark by which Excel knows UTF-8, and no label that would run as a formula."""
        table = self.numbers.rename(columns=_guarded).map(_guarded)
        return table.to_csv(index=False, lineterminator="\n").encode("utf-8-sig")


def _guarded(value: object) -> object:
    return guard(value) if isinstance(value, str) else value


class Table(NamedTuple):
    """Cells as they are shown; a tuple is a text, a remark under it, and any details to unfold.

    Columns named in `prose` are set to the left, and a `folded` table starts closed.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    prose: Sequence[str] = ()
    caption: str = ""
    folded: bool = False
    anchors: Sequence[str] = ()  # an id for each row, to which figures link


@dataclass
class Section:
    """A `minor` section stands under the one before it."""

    name: str
    title: str
    text: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    minor: bool = False
