"""The look of the figures, and the few kinds of axes that they share.

Margins are worked out from the lengths of labels, in inches: matplotlib's own layout would draw each
figure twice. Level names are plain text artists, which cost a fifth of a tick.
"""

import io
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import blended_transform_factory

from catsearch.report.labels import MOST_LETTERS, label, labels, room

INK, GREY, PALE, BLUE, ORANGE = "#1f2933", "#8995a1", "#dde7f0", "#22639e", "#c8571b"
PALETTE = [BLUE, ORANGE, "#23856d", "#8555a3", "#a8830f", "#b8457a", "#3b9bc4", "#5c6770"]
WIDTH = 4.8  # inches, of every figure: at this width, text of 8 points keeps 8 pixels on a phone
UPRIGHT: dict[str, Any] = {"ha": "right", "va": "center", "rotation": 90, "rotation_mode": "anchor"}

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
_LINE, _DIGIT = 0.135, 0.072  # inches
_TICK_ROOM = 0.46  # inches between an axis and its name


def svg(draw: Callable[[], Figure], name: str, links: str) -> str:
    """A standalone <svg> element whose labels are text. `links` goes before each id that it links to."""
    text = io.StringIO()
    # The salt keeps ids the same from run to run, and apart from those of the page's other figures.
    with (
        _ONE_AT_A_TIME,
        style.context(["default", _STYLE, {"svg.hashsalt": name}]),
        warnings.catch_warnings(),
    ):
        # The viewer's fonts draw the text, so a letter that matplotlib's font lacks is no loss.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure = draw()
        for axes in figure.axes:
            _fit_ticks(axes)
        FigureCanvasSVG(figure).print_svg(text, metadata=metadata)
    markup = text.getvalue().replace('href="#candidate-', f'href="#{links}candidate-')
    # matplotlib sends links to a new tab, but ours lead to rows of the same page.
    markup = re.sub(r'(<a [^>]*) target="_blank"', r"\1", markup)
    return re.sub(r'<g id="[^"]*"', "<g", re.sub(r">\n *<", "><", markup[markup.index("<svg") :]))


def _fit_ticks(axes: Axes) -> None:
    """Make room for ticks with many digits, which results of a narrow spread need."""

    def inches(axis: Axis) -> float:
        texts = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
        if axis.get_major_formatter().get_offset():
            # A power of ten in the corner is easily missed, and runs into the axis's name.
            axis.set_major_formatter("{x:.10g}")
            return inches(axis)
        return _DIGIT * max(map(len, texts), default=0) if axes.axison and axis.get_visible() else 0.0

    left, bottom, width, height = axes.get_position().bounds
    if (extra := inches(axes.yaxis) - _TICK_ROOM) > 0:
        left, width = left + extra / WIDTH, width - extra / WIDTH
        axes.set_position((left, bottom, width, height))
        axes.yaxis.set_label_coords(-(0.62 + extra) / (width * WIDTH), 0.5)
    if (extra := inches(axes.xaxis) / 2 - (1 - left - width) * WIDTH) > 0:
        width -= extra / WIDTH
        axes.set_position((left, bottom, width, height))
    if isinstance(locator := axes.xaxis.get_major_locator(), MaxNLocator):
        fitting = int(width * WIDTH / (inches(axes.xaxis) + 0.15))
        if fitting < len(locator()) - 1:
            locator.set_params(nbins=max(fitting, 1), min_n_ticks=1)


def axes_at(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def name_axes(axes: Axes, across: str, up: str) -> None:
    """Label the axes at fixed distances, and keep their ticks few."""
    width, height = axes.get_position().size * axes.figure.get_size_inches()  # type: ignore[union-attr]
    axes.set_xlabel(label(across, int(width / 0.055)))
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


def key(axes: Axes, entries: Sequence[tuple[str, str]], lift: float = 7) -> None:
    """A legend in one line, `lift` points above the axes. Each text starts with its own symbol."""
    box, lengths = axes.get_position(), [0.2 + 0.058 * len(text) for text, _ in entries]
    position = min(box.x0 * WIDTH, WIDTH - sum(lengths))
    placing = blended_transform_factory(axes.figure.transFigure, axes.transAxes)
    for (text, colour), length in zip(entries, lengths, strict=True):
        axes.annotate(
            text, (position / WIDTH, 1), (0, lift), placing, "offset points", color=colour, size=8.5
        )
        position += length


def rows_plot(names: Sequence[object], across: str) -> tuple[Figure, Axes]:
    """A numeric axis across, and one named row for each name, from row 0 at the top."""
    texts = labels(names)
    left, height = room(texts), max(min(0.3 * len(texts), 3.0), 0.165 * len(texts))
    figure = Figure((WIDTH, height + 0.85))
    axes = axes_at(figure, left, 0.52, WIDTH - left - 0.2, height)
    name_axes(axes, across, "")
    axes.set_ylim(len(texts) - 0.5, -0.5)
    axes.yaxis.set_visible(False)
    for row, text in enumerate(texts):
        axes.text(-0.02, row, text, ha="right", va="center", transform=axes.get_yaxis_transform())
    return figure, axes


def named_points(names: Sequence[object], across: str, up: str) -> tuple[Figure, Axes]:
    """Square axes without ticks, with room on the right for `name_in_margin`."""
    side = min(WIDTH - room(labels(names)) - 0.45, 3.2)
    height = max(side, 1.15 * _LINE * len(names)) + 0.55
    figure = Figure((WIDTH, height))
    axes = axes_at(figure, 0.2, (height - side) / 2, side, side)
    axes.set_axis_off()
    axes.add_artist(
        Rectangle((0, 0), 1, 1, fill=False, ec=GREY, lw=0.6, transform=axes.transAxes, clip_on=False)
    )
    axes.text(0.5, -0.1 / side, across, ha="center", va="top", size=8.5, transform=axes.transAxes)
    axes.text(0.5, 1 + 0.08 / side, up, ha="center", size=8.5, transform=axes.transAxes)
    axes.set(xlim=(-0.06, 1.06), ylim=(-0.06, 1.06))
    return figure, axes


def name_in_margin(axes: Axes, points: np.ndarray, names: Sequence[object], colours: Sequence[str]) -> None:
    """Tie each point of the unit square to its name in the margin, where names cannot overlap."""
    order, texts, ties = np.argsort(points[:, 1], kind="stable"), labels(names), []
    steps = (
        1.15 * _LINE * np.ptp(axes.get_ylim()) / (axes.get_position().width * WIDTH) * np.arange(len(order))
    )
    top = 0.5 + max(steps[-1], 1) / 2
    heights = np.minimum(np.maximum.accumulate(points[order, 1] - steps), top - steps[-1]) + steps
    for k, height in zip(order, heights, strict=True):
        axes.text(1.14, height, texts[k], va="center", color=colours[k])
        ties += [points[k], (1.12, height), (np.nan, np.nan)]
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
    the text to write in each cell, where it fits. Columns too narrow to be named are numbered as the rows.
    """
    down, across = labels(rows), labels(columns)
    if WIDTH - room(down) - 0.15 < 0.115 * len(across):
        down = [f"{text}  {k}" for k, text in enumerate(labels(rows, MOST_LETTERS - 2), 1)]
        across = [str(k) * (k % 5 == 0 or k == 1) for k in range(1, len(across) + 1)]
    left = room(down)
    wide = min((WIDTH - left - 0.15) / len(across), 0.62)
    high, upright = max(wide, _LINE), room(across) > max(wide + 0.1, 0.3)
    width, height, bottom = wide * len(across), high * len(down), 0.1 + (room(across) if upright else 0.15)
    figure = Figure((WIDTH, bottom + height + 0.45))
    axes = axes_at(figure, left + (WIDTH - left - width - 0.15) / 2, bottom, width, height)
    axes.set_axis_off()

    scale, shades = Normalize(min(ends), max(ends)), colormaps[colours].with_extremes(bad="#c9ced3")
    # The ends of matplotlib's scales are nearly black or white.
    painted = shades(0.07 + 0.86 * scale(values), bytes=True)
    # Several pixels to a cell keep its edges sharp in programs that smooth pictures.
    _paint(axes, painted.repeat(4, axis=0).repeat(4, axis=1), (0, len(columns), len(rows), 0))
    bar = axes_at(figure, WIDTH / 2 - 1, bottom + height + 0.12, 2, 0.09)
    bar.set_axis_off()
    _paint(bar, shades(np.linspace(0.07, 0.93, 64)[None], bytes=True), (0, 1, 0, 1))
    for value, text in ends.items():
        bar.text(scale(value), 1.5, text, ha="center", size=8)

    size = 9 if min(wide, high) > 0.16 else 8
    for i, text in enumerate(down):
        axes.text(-0.06 / wide, i + 0.5, text, ha="right", va="center", size=size)
    placing = UPRIGHT if upright else {"ha": "center", "va": "top"}
    for j, text in enumerate(across):
        axes.text(j + 0.5, len(rows) + 0.07 / high, text, size=size, **placing)
    for (i, j), text in np.ndenumerate(
        np.array([[]] if cells is None or wide < 0.33 else cells, dtype=object)
    ):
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
