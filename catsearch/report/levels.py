"""The sections on each factor: heat maps sorted by structure, and the maps that kernels fitted."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.data.text import listed
from catsearch.gp.clustering import seriate
from catsearch.gp.layout import Layout
from catsearch.model.fitted import Model
from catsearch.model.verdict import factor_names, predictive, same_group
from catsearch.model.wording import format_number
from catsearch.report import drawing
from catsearch.report.parts import Chart, Section, Table

_MOST_LEVELS = 60  # on one figure
_MOST_FACTORS, _MOST_LEVELS_IN_ALL = 4, 90  # drawn on the page, to keep it light and quick
_MOST_WITH_NUMBERS = 8
_COLLAPSED = 0.02  # latent units, in which levels 1 apart are well apart


def level_sections(model: Model, every_factor: bool) -> list[Section]:
    names = factor_names(model)
    if not names or not predictive(model):
        return []
    names.sort(key=lambda name: (not _has_finding(model, name), -_count(model, name)))
    totals = np.cumsum([min(_count(model, name), _MOST_LEVELS) for name in names])
    drawn = names if every_factor else names[: min(_MOST_FACTORS, int(np.sum(totals <= _MOST_LEVELS_IN_ALL)))]
    text = [
        "Levels can be alike in two ways. Correlated levels rise and fall together as the other inputs "
        "change, even if one lies far above the other. Grouped levels give like results."
    ]
    if left_out := names[len(drawn) :]:
        text.append(
            f"Not drawn here: {listed(left_out)}. “catsearch report MODEL --figures FOLDER” draws them."
        )
    return [Section("levels", "Levels", text), *(_Factor(model, name).section() for name in drawn)]


def _count(model: Model, name: str) -> int:
    return len(model.schema.factors[name])


def _has_finding(model: Model, name: str) -> bool:
    return _count(model, name) > 2 and (len(model.groups(name)) > 1 or model.order(name) is not None)


class _Factor:
    """One factor, with its level codes in the order in which they are drawn."""

    def __init__(self, model: Model, name: str) -> None:
        self.model, self.name, self.relations = model, name, model.relations(name)
        self.index = model.schema.factor_index(name)
        self.runs = model.ensemble.runs.level_counts(self.index)
        # The column's number keeps apart names that differ only in what a file name cannot hold.
        plain = re.sub(r"[^a-z0-9]+", "-", name.lower())[:30].strip("-")
        self.slug = f"{plain or 'factor'}-{model.schema.columns.index(name) + 1}"

        path = list(self.relations.order or seriate(self.relations.distance))
        groups = [sorted(group, key=path.index) for group in self.relations.groups]
        self.groups = sorted(groups, key=lambda group: np.mean([path.index(code) for code in group]))
        shown = np.argsort(-self.runs, kind="stable")[:_MOST_LEVELS]
        self.codes = [code for group in self.groups for code in group if code in shown]
        self.sizes = [sum(code in shown for code in group) for group in self.groups]
        self.group_of = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.labels = [model.schema.factors[name][code] for code in self.codes]

    def section(self) -> Section:
        count = len(self.runs)
        each = " to ".join(map(str, dict.fromkeys([self.runs.min(), self.runs.max()])))
        text = f"{count} levels, with {each} {'run' if self.runs.max() == 1 else 'runs'} each."
        if count > _MOST_LEVELS:
            text += f" The figures show the {_MOST_LEVELS} with the most runs."
        charts = [self._correlation()]
        if count > 2:
            charts += [self._gap(), *self._stability(), *self._fitted_maps()]
        tables = [self._table()] if len(self.groups) > 1 else []
        return Section(f"levels-{self.slug}", self.name, [text], charts, tables, minor=True)

    def _table(self) -> Table:
        labels, results = self.model.schema.factors[self.name], self.model.ensemble.runs.y
        rows = []
        for number, group in enumerate(self.groups, 1):
            own = results[np.isin(self.model.ensemble.runs.points.z[:, self.index], group)]
            members = ", ".join(str(labels[code]) for code in group)
            rows.append([number, members, len(own), *map(format_number, np.quantile(own, [0, 0.5, 1]))])
        return Table(
            "", ["Group", "Levels", "Runs", "Lowest result", "Median", "Highest"], rows, ["Group", "Levels"]
        )

    def _heat_map(
        self,
        kind: str,
        title: str,
        caption: str,
        values: np.ndarray,
        colours: str,
        ends: dict[float, str],
        show: Callable[[float], str],
    ) -> Chart:
        def draw() -> Figure:
            cells = None
            if len(values) <= _MOST_WITH_NUMBERS:
                cells = np.where(np.eye(len(values)), "", np.vectorize(show)(values))
            figure, axes = drawing.heat_map(values, self.labels, self.labels, colours, ends, cells)
            drawing.outline_groups(axes, self.sizes if len(self.sizes) > 1 else [])
            return figure

        digits = 4 - int(np.floor(np.log10(max(ends))))
        numbers = pd.DataFrame(values.round(digits), columns=list(map(str, self.labels)))
        numbers.insert(0, self.name, self.labels, allow_duplicates=True)
        return Chart(f"{kind}-{self.slug}", title, caption, numbers, draw, wide=len(values) > 24)

    def _sorted(self, matrix: np.ndarray) -> np.ndarray:
        return matrix[np.ix_(self.codes, self.codes)]

    def _correlation(self) -> Chart:
        table = self.model.level_correlation(self.name)
        places = [list(table.index).index(label) for label in self.labels]
        caption = "Correlation between levels at equal other inputs, averaged over the structures."
        return self._heat_map(
            "correlation",
            "Do the levels vary in the same way?",
            f"{caption} Frames mark the groups." if len(self.sizes) > 1 else caption,
            table.to_numpy()[np.ix_(places, places)],
            "RdBu",
            {-1: "−1", 0: "0", 1: "1"},
            "{:z.2f}".format,
        )

    def _gap(self) -> Chart:
        gaps = self._sorted(self.relations.distance)
        return self._heat_map(
            "gap",
            "Do the levels give like results?",
            f"Root-mean-square gap between two levels in {self.model.schema.target}. Darker is closer.",
            gaps,
            "Blues_r",
            {0: "0", gaps.max() or 1: format_number(gaps.max() or 1)},
            lambda gap: f"{gap:.0f}" if 10 <= gap < 1e5 else f"{gap:.2g}",
        )

    def _stability(self) -> Iterator[Chart]:
        count, together = len(self.runs), self._sorted(self.relations.together)
        caption = "Probability that two levels fall in one group, given the model's uncertainty."
        if folds := self.model.fold_groups.get(self.name):
            share = self._sorted(np.mean([same_group(groups, count) for groups in folds], axis=0))
            together = np.tril(together) + np.triu(share, 1)
            caption = (
                "Below the diagonal: probability that two levels fall in one group. Above it: the "
                f"share of the {len(folds)} searches on part of the rows that put them in one."
            )
        # With no sign of a split anywhere, the map would be one flat colour.
        if together.min() < 0.95:
            ends = {0: "0%", 0.5: "50%", 1: "100%"}
            yield self._heat_map(
                "stability", "How sure are the groups?", caption, together, "Greens", ends, "{:.0%}".format
            )

    def _fitted_maps(self) -> Iterator[Chart]:
        """The best warping and the best latent map in the average, or else the best one that was tried."""
        ranked = self.model.leaderboard.sort_values(["weight", "rows", "log_evidence"], ascending=False)
        best: dict[bool, int] = {}
        for row, weight in ranked["weight"].items():
            if (dimensions := self._dimensions(row)) and (weight > 0 or not best):
                best.setdefault(dimensions == 1, row)
        for on_a_line, row in best.items():
            positions, weight = self._positions(row), ranked.loc[row, "weight"]
            source = f"From candidate {row}, of weight {weight:.0%}."
            if np.ptp(positions, axis=0).max() < _COLLAPSED:
                source += " Mind the scale: the levels all but coincide."
            yield (self._warping if on_a_line else self._latent_map)(positions, source)

    def _dimensions(self, row: int) -> int:
        """Of the positions that a candidate gives to the levels: 0 if it gives none."""
        estimates = self.model.candidates.estimates
        terms = estimates[row].structure.terms if row in estimates else ()
        kernels = [kernel for term in terms for factor, kernel in term.levels if factor == self.index]
        maps = (kernel.coordinates(kernel.prior.centre) for kernel in kernels)
        return next((positions.shape[1] for positions in maps if positions is not None), 0)

    def _positions(self, row: int) -> np.ndarray:
        estimate = self.model.candidates.estimates[row]
        layout = Layout(estimate.structure, self.model.ensemble.runs)
        slots = [slot for slot in layout.slots if slot.factor == self.index]
        maps = (slot.kernel.coordinates(estimate.theta[slot.parameters]) for slot in slots)
        return next(positions for positions in maps if positions is not None)[self.codes]

    def _colours(self) -> list[str]:
        return [drawing.PALETTE[group % len(drawing.PALETTE)] for group in self.group_of]

    def _warping(self, positions: np.ndarray, source: str) -> Chart:
        order = np.argsort(positions[:, 0], kind="stable")
        labels, along = [self.labels[k] for k in order], positions[order, 0] - positions.min()

        def draw() -> Figure:
            figure, axes = drawing.rows_plot(labels, "Fitted position")
            axes.plot(along, range(len(along)), color=drawing.GREY, lw=1, zorder=1)
            axes.scatter(along, range(len(along)), 36, np.array(self._colours())[order], linewidths=0)
            return figure

        caption = f"The levels on one fitted axis: a long step parts levels that differ. {source}"
        numbers = pd.DataFrame({"level": labels, "position": along})
        return Chart(f"warping-{self.slug}", "Warping of the levels", caption, numbers, draw)

    def _latent_map(self, positions: np.ndarray, source: str) -> Chart:
        centred = positions - positions.mean(axis=0)
        plane = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
        span = np.ptp(plane, axis=0).max() or 1.0
        unit = 0.5 + (plane - (plane.min(axis=0) + plane.max(axis=0)) / 2) / span

        def draw() -> Figure:
            figure, axes = drawing.named_points(self.labels, f"The points span {span:.2g} latent units", "")
            axes.scatter(unit[:, 0], unit[:, 1], 36, self._colours(), linewidths=0, alpha=0.85, zorder=2)
            drawing.name_in_margins(axes, unit, self.labels, self._colours())
            return figure

        caption = "Levels that lie close are strongly correlated. Only distances have a meaning."
        if positions.shape[1] > 2:
            caption += f" These are the two main axes of {positions.shape[1]}."
        numbers = pd.DataFrame({"level": self.labels, "axis_1": plane[:, 0], "axis_2": plane[:, 1]})
        return Chart(f"latent-{self.slug}", "Latent map", f"{caption} {source}", numbers, draw)
