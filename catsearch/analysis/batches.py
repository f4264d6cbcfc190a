"""From a question to its batch: the open rows, the shortlist, and the choice for each kind of aim."""

from dataclasses import dataclass, field, replace

import numpy as np

from catsearch.analysis import openings
from catsearch.analysis.acquisition import Promise, chances_of_gain, improve, outputs_of
from catsearch.analysis.aims import Aims, Worth, on_front
from catsearch.analysis.failures import FailureModel
from catsearch.analysis.incumbents import like_candidates
from catsearch.analysis.inputs import Laws
from catsearch.analysis.learning import Learner, LimitLearner, chance_outside, learn
from catsearch.analysis.openings import SHORTLIST, Openings
from catsearch.analysis.panel import Panel
from catsearch.analysis.rare import Event, event_sample
from catsearch.analysis.region import Region, allowed_by
from catsearch.analysis.rows import stacked
from catsearch.analysis.rules import Choices, Rules
from catsearch.analysis.slots import Slots
from catsearch.data.schema import Points

_REFERENCE = 512
_LEADERS = 32
_USEFUL_MARGIN = 0.05  # of the range of the results
_NEAR_LIMIT = 0.05  # of the results' deviation
_ROWS_PER_LEVEL = 2048  # of the sample around a limit, in each replicate


@dataclass(frozen=True)
class Question:
    """`choices` and `rules` are what the user stated, without the habits of the runs that `region` adds."""

    panel: Panel
    aims: Aims
    n: int
    region: Region
    choices: Choices
    rules: Rules
    candidates: Points | None
    pending: Points
    margin: float | None
    laws: Laws | Points | None  # of the inputs, under which a limit is refined

    @property
    def outputs(self) -> list[str]:
        """Those that the batch is chosen for."""
        return list(self.panel.models) if self.aims.learning == "learn" else outputs_of(self.aims)


@dataclass
class Batch:
    """`gains` holds each row's chance of a gain, or the share of the doubt that it removes."""

    openings: Openings
    rows: np.ndarray = field(default_factory=lambda: np.arange(0))
    gains: np.ndarray = field(default_factory=lambda: np.empty(0))
    failing: np.ndarray = field(default_factory=lambda: np.empty(0))
    chance: float = np.nan  # of a gain by any open row
    margins: np.ndarray = field(default_factory=lambda: np.empty(0))
    reopened: bool = False  # whether the table's rows without a result were taken as candidates

    @property
    def points(self) -> Points:
        return self.openings.points.take(self.rows)


class Chooser:
    """`runs` and `results` are the finished runs, and `allowed` marks those that the question would allow."""

    def __init__(self, question: Question, rng: np.random.Generator) -> None:
        self.question, self.rng = question, rng
        self.panel, self.aims, self.region = question.panel, question.aims, question.region
        self.runs, self.results = self.panel.finished()
        self.failed = self.panel.unfinished("failed", question.outputs)
        self.pending = stacked([self.panel.unfinished("pending", question.outputs), question.pending])
        worked = self.runs if len(self.panel.models) == 1 else self.runs.take(~self._among(self.failed))
        self.failing = FailureModel(self.region, worked, self.failed, rng)
        self.allowed = allowed_by(question.choices, question.rules, self.runs)
        if question.candidates is not None and self.aims.goals:
            self.allowed &= like_candidates(self.region, self.runs, question.candidates, rng)

    def _among(self, points: Points) -> np.ndarray:
        return self.region.repeats(self.runs, points, free=False)

    @property
    def made(self) -> Points:
        return stacked([self.panel.made(), self.pending, self.failed])

    def leaders(self) -> np.ndarray:
        """The allowed runs within the limits: those on the front, and then the next best."""
        rows = np.flatnonzero(self.allowed & self.aims.within(self.results))
        utilities = self.aims.utilities(self.results)[:, rows]
        ranks = np.argsort(np.argsort(utilities, axis=1), axis=1).sum(axis=0)
        front = on_front(utilities)
        return rows[np.lexsort([-ranks, ~front])[: max(_LEADERS, front.sum())]]

    def batch(self) -> Batch:
        found, reopened = self._openings(), False
        if self.question.candidates is not None and not len(found.rows):
            # A table of all possible runs, with the results so far, is its own list of candidates.
            self.pending = self.question.pending
            found = self._openings()
            reopened = bool(len(found.rows))
        if not len(found.rows):
            return Batch(found)
        return replace(
            self._learning(found) if self.aims.learning else self._improving(found), reopened=reopened
        )

    def _openings(self) -> Openings:
        asked = self.question
        if asked.candidates is None:
            return openings.in_region(self.region, self.made, asked.n, self.rng)
        return openings.among_candidates(self.region, asked.candidates, asked.choices, asked.rules, self.made)

    def _slots(self, found: Openings, points: Points) -> Slots:
        places = self.region.coordinates(stacked([points, self.pending]), found.free)
        return Slots(self.question.n, places, self.failing(points))

    def _improving(self, found: Openings) -> Batch:
        panel, aims, rng, leaders = self.panel, self.aims, self.rng, self.runs.take(self.leaders())
        some = found.points.take(rng.permutation(found.rows)[: 4 * SHORTLIST])
        expected = {name: panel.moments(name, some)[0] for name in outputs_of(aims) if len(aims.goals) > 1}
        worth = Worth(aims, self.results, self.allowed, expected)
        alone = Promise(panel, worth, rng)

        def promise(points: Points) -> np.ndarray:
            return alone(points) * (1 - self.failing(points))

        if found.free:
            found, scores = openings.refined(self.region, found, self.made, leaders, promise, rng)
        if len(rows := found.rows) > max(SHORTLIST, 3 * self.question.n):
            scores = scores[rows] if found.free else promise(found.points.take(rows))
            rows = rows[
                openings.shortlist(scores, self.failing(found.points.take(rows)), self.question.n, rng)
            ]
        slots, margins = self._slots(found, points := found.points.take(rows)), self._margins()
        improve(panel, worth, points, self.pending, leaders if found.free else None, slots, rng)
        each, chance = chances_of_gain(panel, aims, points, leaders, margins, slots.failing, rng)
        return Batch(found, rows[slots.rows], each[slots.rows], slots.failing[slots.rows], chance, margins)

    def room(self) -> np.ndarray:
        """For each goal, how far the best allowed run is from the best that any result could be."""
        best = self.aims.utilities(self.results)[:, self.leaders()].max(axis=1, initial=-np.inf)
        ends = {}
        for name, goal in self.aims.goals.items():
            bounds = np.clip(
                self.panel.models[name].ensemble.limits, *self.aims.limits.get(name, (None, np.inf))
            )
            ends[name] = bounds if goal.sign else np.clip(np.full(2, goal.value), *bounds)
        return self.aims.utilities(ends).max(axis=1) - best

    def _margins(self) -> np.ndarray:
        if self.question.margin is not None:
            return np.full(len(self.aims.goals), self.question.margin)
        usual = np.array([_USEFUL_MARGIN * np.ptp(self.results[name]) for name in self.aims.goals])
        return np.minimum(usual, self.room() / 2) if len(usual) == 1 else usual

    def _learning(self, found: Openings) -> Batch:
        panel, rng, size = self.panel, self.rng, max(2 * SHORTLIST, 3 * self.question.n)
        rows = rng.permutation(found.rows)[:size]
        if self.aims.learning == "learn":
            reference = self._everywhere(found)
        else:
            doubted = {name: self._doubted(name) for name in self.aims.limits}
            if found.free:
                # The best places to test a limit are mostly among the rows in doubt, however far in a tail.
                near = stacked(points for points, _, _ in doubted.values())
                near = self.region.widened(near, self.question.choices).around(
                    near.take(rng.permutation(near.n_rows)[: size // 2]), 0.0, rng
                )
                found = openings.sampled(self.region, stacked([near, found.points.take(rows)]), self.made)
                rows = found.rows[:size]
        slots = self._slots(found, points := found.points.take(rows))
        learners = list[Learner]()
        for name in self.question.outputs:
            ensemble, choices = panel.ask(name, stacked([points, self.pending]))
            if self.aims.learning == "learn":
                learners.append(Learner(ensemble, panel.ask(name, reference)[1], choices))
            else:
                own, weights, passing = doubted[name]
                learners.append(LimitLearner(ensemble, panel.ask(name, own)[1], choices, weights, passing))
        removed = learn(learners, self.pending.n_rows, slots)
        return Batch(found, rows[slots.rows], removed, slots.failing[slots.rows])

    def _everywhere(self, found: Openings) -> Points:
        """The rows on which accuracy counts."""
        points = found.points.take(found.allowed)
        if found.free:
            even = self.region.sampled(_REFERENCE, self.rng)
            if (kept := self.region.rules.allows(even)).mean() > 0.25:
                points = even.take(kept)
        return points.take(self.rng.permutation(points.n_rows)[:_REFERENCE])

    def _doubted(self, name: str) -> tuple[Points, np.ndarray, np.ndarray]:
        """Rows that stand for the doubt about one output's limits, with weights and chances to pass."""
        assert self.question.laws is not None
        low, high = self.aims.limits[name]
        event = Event({name: (low, high)})
        sample = event_sample(self.panel, self.question.laws, event, False, _ROWS_PER_LEVEL, self.rng)
        passing = chance_outside(*self.panel.ask(name, sample.points), low, high)
        # A model that has no doubt left is best tested next to the limit.
        means, spread = self.panel.moments(name, sample.points)[0], self.results[name].std() or 1.0
        gaps = np.minimum(np.abs(means - low), np.abs(means - high)) / (_NEAR_LIMIT * spread)
        doubt = sample.weights * (passing * (1 - passing) + 1e-9 * np.exp(-np.minimum(gaps**2, 100)))
        # Each row is drawn in proportion to its doubt, and so stands for as much of it as any other.
        marks = (np.arange(_REFERENCE) + self.rng.random()) / _REFERENCE
        rows, counts = np.unique(np.searchsorted(np.cumsum(doubt) / doubt.sum(), marks), return_counts=True)
        passing = np.clip(passing[rows], 1e-15, 1 - 1e-15)
        return sample.points.take(rows), counts / (passing * (1 - passing)), passing
