"""What a report is made of. Every string here is plain text: the template escapes it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from catsearch.data.text import guard
from catsearch.model.wording import format_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Chart:
    """A figure and the numbers in it. `name` names its files. A notebook shows it as a picture."""

    name: str
    title: str
    caption: str
    numbers: pd.DataFrame = field(repr=False)
    draw: Callable[[], Figure] = field(repr=False)
    links: str = ""  # goes before each id that the figure links to

    def svg(self) -> str:
        """The picture, whose labels are text."""
        from catsearch.report.drawing import svg

        return svg(self.draw, self.name, self.links)

    _repr_svg_ = svg

    def csv(self) -> bytes:
        """With the byte-order mark by which Excel knows UTF-8, and no label that would run as a formula."""
        table = self.numbers.rename(columns=_guarded).map(_guarded)
        return table.to_csv(index=False, lineterminator="\n").encode("utf-8-sig")


def alike(values: ArrayLike) -> Callable[[float], str]:
    """Writes numbers that stand among these, with digits that follow their spread."""
    known = np.asarray(values, float)
    known = known[np.isfinite(known)]
    return partial(format_number, spread=np.ptp(known) if len(known) else 0.0)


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

    @property
    def least_width(self) -> int:
        """The ems that the columns need side by side. On a narrower page, each row is set as a list."""
        width = 0.0
        for name, *cells in zip(self.header, *self.rows, strict=False):
            texts = [max(cell[:2], key=len) if isinstance(cell, tuple) else str(cell) for cell in cells]
            # Numbers stay whole. Prose breaks, but wants a few words to a line.
            letters = min(max(map(len, texts), default=0), 22 if name in self.prose else 99)
            words = " ".join([name, *texts]).split()
            width += 1 + 0.56 * max([letters, *map(len, words)])
        return 4 * math.ceil(width / 4)


@dataclass
class Section:
    """A `minor` section stands under the one before it."""

    name: str
    title: str
    text: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    minor: bool = False
