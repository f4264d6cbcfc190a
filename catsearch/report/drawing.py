"""The look of the figures, and the few kinds of axes that they share.

Margins are worked out from the lengths of labels, in inches: matplotlib's own layout would draw each
figure twice. Level names are plain text artists, which cost a fifth of a tick.
"""

import io
import re
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from catsearch.report.parts import Chart

INK, GREY, PALE, BLUE, ORANGE = "#1f2933", "#8995a1", "#dde7f0", "#22639e", "#c8571b"
PALETTE = [BLUE, ORANGE, "#23856d", "#8555a3", "#a8830f", "#b8457a", "#3b9bc4", "#5c6770"]
WIDTH, WIDE = 4.8, 9.8
SLANTED: dict[str, Any] = {"ha": "right", "va": "center", "rotation": 45, "rotation_mode": "anchor"}

_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "lines.markeredgewidth": 0,
    "image.composite_image": False,
}
# matplotlib reads its SVG settings from a global, so two threads would each restore the other's.
_ONE_AT_A_TIME = threading.Lock()
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_LETTER = 0.068  # inches, on the wide side


def svg(chart: Chart) -> str:
    """The chart as a standalone <svg> element, whose labels are text."""
    text = io.StringIO()
    # The salt keeps ids the same from run to run, and apart from those of the page's other figures.
    with (
        _ONE_AT_A_TIME,
        style.context(["default", _STYLE, {"svg.hashsalt": chart.name}]),
        warnings.catch_warnings(),
    ):
        # The viewer's fonts draw the text, so a letter that matplotlib's font lacks is no loss.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        FigureCanvasSVG(chart.draw()).print_svg(text, metadata=metadata)
    markup = text.getvalue().replace('href="#candidate-', f'href="#{chart.links}candidate-')
    return re.sub(r'<g id="[^"]*"', "<g", re.sub(r">\n *<", "><", markup[markup.index("<svg") :]))


def label(value: object, most: int = 28) -> str:
    """A user's text for a figure. A long one loses its middle, since names often differ at the end."""
    text = _NOT_IN_XML.sub(" ", str(value))
    return text if len(text) <= most else f"{text[: most - 10]}…{text[-9:]}"


def room(labels: Sequence[str]) -> float:
    """The inches that the longest label needs. East Asian letters are twice as wide."""
    widths = (
        sum(2 if c >= "\u2e80" else 1.4 if c.isupper() or c in "mw" else 1 for c in text) for text in labels
    )
    return 0.16 + _LETTER * max(widths, default=0)


def axes_at(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def name_axes(axes: Axes, across: str, up: str) -> None:
    """Label the axes at fixed distances, and keep their ticks few."""
    width, height = axes.get_position().size * axes.figure.get_size_inches()  # type: ignore[union-attr]
    axes.set_xlabel(label(across, int(width / 0.06)))
    axes.set_ylabel(label(up, max(int(height / 0.06), 20)))
    axes.xaxis.set_label_coords(0.5, -0.3 / height)
    axes.yaxis.set_label_coords(-0.62 / width, 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(7 if width > 3 else 4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(7 if height > 2 else 5, steps=[1, 2, 5, 10]))


def log_ticks(axes: Axes, across: tuple[float, float], up: tuple[float, float]) -> None:
    """Put both axes on a log scale over these spans, with plain numbers at the ticks."""
    for axis, scale, (low, high) in (
        (axes.xaxis, axes.set_xscale, across),
        (axes.yaxis, axes.set_yscale, up),
    ):
        scale("log")
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 4, 5, 6, 8)
        axis.set_major_locator(LogLocator(subs=steps, numticks=12))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())


def plot(across: str, up: str) -> tuple[Figure, Axes]:
    """One pair of numeric axes, with a line above for `key`."""
    figure = Figure((WIDTH, 3.7))
    axes = axes_at(figure, 0.82, 0.52, WIDTH - 1.02, 2.85)
    name_axes(axes, across, up)
    return figure, axes


def key(axes: Axes, entries: Sequence[tuple[str, str]]) -> None:
    """A legend in one line above the axes. Each text starts with its own symbol."""
    inches, position = axes.get_position().width * axes.figure.get_size_inches()[0], 0.0  # type: ignore[union-attr]
    for text, colour in entries:
        axes.text(position / inches, 1.04, text, color=colour, size=8.5, transform=axes.transAxes)
        position += 0.2 + 0.058 * len(text)


def rows_plot(names: Sequence[object], across: str) -> tuple[Figure, Axes]:
    """A numeric axis across, and one named row for each name, from row 0 at the top."""
    labels = [label(name) for name in names]
    left, height = room(labels), max(min(0.3 * len(labels), 3.0), 0.15 * len(labels))
    figure = Figure((WIDTH, height + 0.85))
    axes = axes_at(figure, left, 0.52, WIDTH - left - 0.2, height)
    name_axes(axes, across, "")
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.yaxis.set_visible(False)
    for row, text in enumerate(labels):
        axes.text(-0.02, row, text, ha="right", va="center", transform=axes.get_yaxis_transform())
    return figure, axes


def named_points(names: Sequence[object], across: str, up: str) -> tuple[Figure, Axes]:
    """Square axes without ticks, with room on both sides for `name_in_margins`."""
    margin = room([label(name) for name in names]) + 0.25
    side = max(min(WIDTH - 2 * margin, 3.2), 2.4, 0.075 * len(names))
    width = max(side + 2 * margin, WIDTH)
    figure = Figure((width, side + 0.55))
    axes = axes_at(figure, (width - side) / 2, 0.3, side, side)
    axes.set_axis_off()
    axes.add_artist(
        Rectangle((0, 0), 1, 1, fill=False, ec=GREY, lw=0.6, transform=axes.transAxes, clip_on=False)
    )
    axes.text(0.5, -0.1 / side, across, ha="center", va="top", size=8.5, transform=axes.transAxes)
    axes.text(0.5, 1 + 0.08 / side, up, ha="center", size=8.5, transform=axes.transAxes)
    axes.set(xlim=(-0.06, 1.06), ylim=(-0.06, 1.06))
    return figure, axes


def name_in_margins(axes: Axes, points: np.ndarray, names: Sequence[object], colours: Sequence[str]) -> None:
    """Tie each point of the unit square to its name in a margin, where names cannot overlap."""
    halves = np.array_split(np.argsort(points[:, 0], kind="stable"), 2)
    ties = []
    for half, edge, align in zip(halves, (-0.1, 1.1), ("right", "left"), strict=True):
        half = half[np.argsort(points[half, 1], kind="stable")]
        step = min(0.075, 1.06 / max(len(half) - 1, 1)) * np.arange(len(half))
        heights = np.minimum(np.maximum.accumulate(points[half, 1] - step), 1.03 - step.max(initial=0)) + step
        for k, height in zip(half, heights, strict=True):
            axes.text(edge, height, label(names[k]), ha=align, va="center", color=colours[k])
            ties += [points[k], (0.5 + 0.97 * (edge - 0.5), height), (np.nan, np.nan)]
    axes.plot(*np.transpose(ties), color=GREY, lw=0.5, alpha=0.7, clip_on=False, zorder=1)


def heat_map(
    values: np.ndarray,
    rows: Sequence[object],
    columns: Sequence[object],
    colours: str,
    ends: dict[float, str],
    cells: Any = None,
) -> tuple[Figure, Axes]:
    """Cell (i, j) covers x from j to j + 1, and y from i to i + 1 downwards.

    `ends` maps values to their names on the colour bar, and its extremes are the scale's. `cells` is
    the text to write in each cell.
    """
    rows, columns = [label(name) for name in rows], [label(name) for name in columns]
    left, count = room(rows), max(values.shape)
    cell = min(max((WIDTH - left - 0.8) / count, 0.135 if cells is None else 0.38), 0.62)
    slanted = room(columns) > cell + 0.1
    upright = slanted and cell < 0.2
    left = max(left, 0.75 * room(columns[:1]) if slanted else 0)
    bottom = 0.1 + (room(columns) * (1 if upright else 0.75) if slanted else 0.15)
    width, height = cell * len(columns), cell * len(rows)
    figure = Figure((max(left + width + 0.8, WIDTH), bottom + height + 0.1))
    axes = axes_at(figure, left + max(WIDTH - left - width - 0.8, 0) / 2, bottom, width, height)
    axes.set_axis_off()

    scale, shades = Normalize(min(ends), max(ends)), colormaps[colours].with_extremes(bad="#c9ced3")
    # The ends of matplotlib's scales are nearly black or white.
    painted = shades(0.07 + 0.86 * scale(values), bytes=True)
    # Several pixels to a cell keep its edges sharp in programs that smooth pictures.
    _paint(axes, painted.repeat(4, axis=0).repeat(4, axis=1), (0, len(columns), len(rows), 0))
    bar, bar_height = len(columns) + 0.12 / cell, min(len(rows), 2.2 / cell)
    _paint(
        axes, shades(np.linspace(0.93, 0.07, 64)[:, None], bytes=True), (bar, bar + 0.1 / cell, bar_height, 0)
    )
    axes.set(xlim=(0, len(columns)), ylim=(len(rows), 0))
    for value, text in ends.items():
        axes.text(bar + 0.15 / cell, (1 - scale(value)) * bar_height, text, va="center", size=8)

    size = 9 if cell > 0.16 else 8
    for i, text in enumerate(rows):
        axes.text(-0.06 / cell, i + 0.5, text, ha="right", va="center", size=size)
    placing = SLANTED | {"rotation": 90 if upright else 45} if slanted else {"ha": "center", "va": "top"}
    for j, text in enumerate(columns):
        axes.text(j + 0.5, len(rows) + 0.07 / cell, text, size=size, **placing)
    for (i, j), text in np.ndenumerate(np.array([[]] if cells is None else cells, dtype=object)):
        if text:
            ink = "white" if painted[i, j, :3] @ [0.3, 0.59, 0.11] < 135 else INK
            axes.text(j + 0.5, i + 0.5, text, ha="center", va="center", size=8, color=ink)
    return figure, axes


def _paint(axes: Axes, pixels: np.ndarray, extent: tuple[float, float, float, float]) -> None:
    axes.imshow(pixels, extent=extent, interpolation="none", aspect="auto", clip_on=False)


def outline_groups(axes: Axes, sizes: Sequence[int]) -> None:
    """Frame the blocks of these sizes down the diagonal of a heat map."""
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        axes.add_artist(Rectangle((start, start), size, size, fill=False, ec=ORANGE, lw=2, clip_on=False))
