"""The sections on each factor: its levels' responses, their tree, and heat maps in the tree's order."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.data.text import counted, listed
from catsearch.gp.clustering import seriate, tree_of
from catsearch.levels.relations import GROUPS
from catsearch.model.fitted import Model
from catsearch.model.level_findings import factor_names
from catsearch.model.verdict import predictive
from catsearch.model.wording import format_number
from catsearch.report import drawing
from catsearch.report.kernel_maps import kernel_maps
from catsearch.report.parts import Chart, Section, Table, alike

_MOST_LEVELS = 60  # on one figure
_MOST_FACTORS, _MOST_LEVELS_IN_ALL = 4, 90  # drawn on the page, to keep it light and quick
_MOST_WITH_NUMBERS = 8
_MOST_PAIRS, _MOST_DESCRIPTORS = 150, 12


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
    return _count(model, name) > 2 and (
        model.relations(name).finding == GROUPS or model.order(name) is not None
    )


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
        if len(self.groups) == len(path):  # frames around single levels would say nothing
            self.groups = [path]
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
        charts = [self._responses()]
        if count > 2:
            charts += [
                self._tree(),
                self._together(),
                *kernel_maps(self.model, self.index, self.codes, self.slug),
            ]
        charts += [self._correlation(), *self._descriptors()]
        tables = [self._table()] if len(self.groups) > 1 else []
        return Section(
            f"levels-{self.slug}", self.name, [text], charts, [*tables, self._differences()], minor=True
        )

    def _differences(self) -> Table:
        pairs = self.model.differences(self.name)
        widest = pairs.iloc[np.argsort(-pairs["gap"].abs().to_numpy(), kind="stable")[:_MOST_PAIRS]]
        rows = [
            [
                *map(str, row.Index),
                *map(format_number, (row.gap, row.lower, row.upper)),
                "yes" * row.differ,
                f"{row.together:.0%}",
            ]
            for row in widest.itertuples()
        ]
        caption = (
            f"The gap is in the mean {self.model.schema.target} over the runs. All intervals hold at "
            "once with a probability of 95%."
            + f" The {len(widest)} widest gaps are shown."
            * (len(widest) < len(pairs))
        )
        title = f"Differences: {pairs['differ'].sum()} of {counted(len(pairs), 'pair')} clearly differ"
        header = ["Level", "Other", "Gap", "From", "To", "Differ", "In one group"]
        return Table(title, header, rows, ["Level", "Other", "Differ"], caption, folded=True)

    def _table(self) -> Table:
        labels, results = self.model.schema.factors[self.name], self.model.ensemble.runs.y
        rows = []
        for number, group in enumerate(self.groups, 1):
            own = results[np.isin(self.model.ensemble.runs.points.z[:, self.index], group)]
            members = ", ".join(str(labels[code]) for code in group)
            rows.append([number, members, len(own), *map(alike(results), np.quantile(own, [0, 0.5, 1]))])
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
        return Chart(f"{kind}-{self.slug}", title, caption, numbers, draw)

    def _sorted(self, matrix: np.ndarray) -> np.ndarray:
        return matrix[np.ix_(self.codes, self.codes)]

    def _correlation(self) -> Chart:
        table = self.model.level_correlation(self.name)
        places = [list(table.index).index(label) for label in self.labels]
        caption = "Correlation between levels at equal other inputs, averaged over the structures."
        return self._heat_map(
            "correlation",
            "Do the levels rise and fall together?",
            f"{caption} Frames mark the groups." if len(self.sizes) > 1 else caption,
            table.to_numpy()[np.ix_(places, places)],
            "RdBu",
            {-1: "−1", 0: "0", 1: "1"},
            "{:z.2f}".format,
        )

    def _together(self) -> Chart:
        caption = "The probability that two levels are in one group."
        return self._heat_map(
            "stability",
            "How sure are the groups?",
            f"{caption} Frames mark the best partition." if len(self.sizes) > 1 else caption,
            self._sorted(self.relations.together),
            "Greens",
            {0: "0%", 0.5: "50%", 1: "100%"},
            lambda chance: ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}",
        )

    def _colours(self) -> np.ndarray:
        return np.array([drawing.PALETTE[group % len(drawing.PALETTE)] for group in self.group_of])

    def _responses(self) -> Chart:
        profile = self.model.profile(self.name)
        # Half the margin of a typical gap, so that two bars that do not overlap mark a clear difference.
        margins = profile.reach(0.95) * profile.errors.sum(axis=1) / (len(self.runs) - 1) / 2
        low, high = np.quantile(profile.responses[self.codes], [0.1, 0.9], axis=1)
        means, margins, rows = profile.means[self.codes], margins[self.codes], np.arange(len(self.codes))

        def draw() -> Figure:
            figure, axes = drawing.rows_plot(self.labels, f"Fitted {self.model.schema.target}")
            axes.hlines(rows, low, high, drawing.PALE, lw=7)
            axes.hlines(rows, means - margins, means + margins, self._colours().tolist(), lw=1.6)
            axes.scatter(means, rows, 30, self._colours(), linewidths=0, zorder=3)
            return figure

        caption = (
            "Each level is put in the place of every run. The dot is its mean response, and the pale "
            "band holds 80% of its responses. Where two thin bars do not overlap, the means clearly differ."
        )
        numbers = pd.DataFrame(
            {"level": self.labels, "mean": means, "margin": margins, "low": low, "high": high}
        )
        return Chart(f"responses-{self.slug}", "Response of each level", caption, numbers, draw)

    def _tree(self) -> Chart:
        """Each group is joined before any two groups are, so the tree cannot contradict the partition."""
        gaps = self._sorted(self.relations.distance)
        tree = tree_of(gaps + 2 * gaps.max() * (self.group_of[:, None] != self.group_of))
        members, heights, count = [[k] for k in range(len(gaps))], [0.0] * len(gaps), len(gaps)
        for a, b in tree[:, :2].astype(int):
            heights.append(max(gaps[np.ix_(members[a], members[b])].mean(), heights[a], heights[b]))
            members.append([k for side in sorted((members[a], members[b]), key=np.mean) for k in side])
        places = np.r_[np.argsort(members[-1]), np.zeros(count - 1)]

        def draw() -> Figure:
            across = f"Root-mean-square gap in {self.model.schema.target}"
            figure, axes = drawing.rows_plot([self.labels[k] for k in members[-1]], across)
            for node, (a, b) in enumerate(tree[:, :2].astype(int), count):
                places[node], within = (
                    (places[a] + places[b]) / 2,
                    len(set(self.group_of[members[node]])) == 1,
                )
                colour = self._colours()[members[node][0]] if within else drawing.GREY
                axes.plot(
                    [heights[k] for k in (a, node, node, b)], places[[a, a, b, b]], color=colour, lw=1.3
                )
            axes.set_xlim(0, 1.04 * heights[-1] or 1)
            return figure

        caption = "Two branches join at the mean gap between their levels' responses."
        caption += " Colours mark the groups." * (len(self.sizes) > 1)
        joins = [listed((str(self.labels[k]) for k in joined), _MOST_LEVELS) for joined in members[count:]]
        numbers = pd.DataFrame({"levels": joins, "gap": heights[count:]})
        return Chart(f"tree-{self.slug}", "Tree of the levels", caption, numbers, draw)

    def _descriptors(self) -> Iterator[Chart]:
        described = self.model.ensemble.runs.descriptors.get(self.index)
        if described is None or not described.bridge:
            return
        relevance = self.model.descriptor_relevance(self.name)
        shown = relevance.head(_MOST_DESCRIPTORS)

        def draw() -> Figure:
            figure, axes = drawing.rows_plot(list(shown.index), "Probability that it matters")
            axes.barh(range(len(shown)), shown["probability"], 0.6, color=drawing.BLUE)
            axes.set_xlim(0, 1)
            return figure

        caption = (
            f"The likeliest of {len(relevance)}. Descriptors that copy each other share their probability."
        )
        yield Chart(
            f"descriptors-{self.slug}", "Which descriptors matter?", caption, relevance.reset_index(), draw
        )
