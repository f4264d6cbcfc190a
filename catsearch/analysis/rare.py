"""A weighted sample of the inputs that reaches into a rare event, by subset simulation (Au and Beck 2001).

Each level keeps the eighth of its rows that come nearest to the event, and breeds the next level from them by
Markov chains in the space of normal scores. The rows that it drops stay in the sample with the level's
weight. A quick model steers, and since nothing is thrown away, any other can be asked afterwards.
The noise of each output is one more score, because a rare result may be mostly noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from catsearch.analysis.aims import Limits, Results
from catsearch.analysis.inputs import Laws
from catsearch.analysis.panel import Panel
from catsearch.analysis.rows import REPLICATES, stacked
from catsearch.analysis.strata import representatives
from catsearch.analysis.surface import anchor_count
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.gp.threads import one_thread

RAREST = 1e-10
_CHAIN = 8  # rows bred from each seed, so each level keeps one in so many
_ACCEPTED = 0.44  # the share of moves at which chains mix best (Papaioannou et al. 2015)
_LEVELS_PAST = 1  # after the event is reached, for the draws of the model in which it is rarer
_STRATA = 640  # in each replicate


@dataclass(frozen=True)
class Event:
    """That some output lies outside its limits, or if `every`, that all do."""

    limits: Limits
    every: bool = False

    def nearness(self, results: Results, spreads: dict[str, float]) -> np.ndarray:
        """Positive in the event."""
        each = [
            np.maximum(low - results[name], results[name] - high) / spreads[name]
            for name, (low, high) in self.limits.items()
        ]
        return np.min(each, axis=0) if self.every else np.max(each, axis=0)

    def __str__(self) -> str:
        def words(name: str, low: float, high: float) -> str:
            sides = [
                f"{side} {end:.12g}" for side, end in (("below", low), ("above", high)) if np.isfinite(end)
            ]
            return f"{name} is {' or '.join(sides)}"

        return (" and " if self.every else " or ").join(
            words(name, *ends) for name, ends in self.limits.items()
        )


class Sample(NamedTuple):
    """The weights sum to 1. `noise` holds each output's normal score, and `size` counts the first level."""

    points: Points
    noise: np.ndarray
    weights: np.ndarray
    replicate: np.ndarray
    size: int
    deep: bool  # whether there could be further levels


class _Steering:
    """The nearness of rows to the event, by each output's leading member and its usual noise."""

    def __init__(self, panel: Panel, event: Event, noise: bool) -> None:
        self.panel, self.event, self.width = panel, event, len(event.limits)
        ensembles = {name: panel.models[name].ensemble for name in event.limits}
        self.spreads = {name: float(one.runs.y.std()) or 1.0 for name, one in ensembles.items()}
        self.noises = [
            noise * np.median(_noise_deviations(one, one.runs.points)[np.argmax(one.weights)])
            for one in ensembles.values()
        ]
        places = [list(panel.models).index(name) for name in event.limits]
        self.mixing = np.linalg.cholesky(panel.correlation[np.ix_(places, places)])

    def __call__(self, points: Points, noise: np.ndarray) -> np.ndarray:
        results = {}
        for name, size, scores in zip(self.event.limits, self.noises, self.mixing @ noise.T, strict=True):
            ensemble, own = self.panel.ask(name, points)
            results[name] = ensemble.leader.transform.inverse(ensemble.leader.mean(own) + size * scores)
        return self.event.nearness(results, self.spreads)


def _noise_deviations(ensemble: Ensemble, points: Points) -> np.ndarray:
    """(members, rows), each on its member's scale."""
    noisy, free = (ensemble.predictive(points, noise).deviations for noise in (True, False))
    return np.sqrt(np.maximum(noisy**2 - free**2, 0))


def event_sample(
    panel: Panel, given: Laws | Points, event: Event, noise: bool, size: int, rng: np.random.Generator
) -> Sample:
    """`size` is that of each level in each replicate. A table of samples gives a first level only."""
    steer, deep = _Steering(panel, event, noise), isinstance(given, Laws) and not given.polytope
    parts = []
    shares = [] if isinstance(given, Laws) else np.array_split(rng.permutation(given.n_rows), REPLICATES)
    with one_thread():
        for replicate in range(REPLICATES):
            if isinstance(given, Laws) and deep:
                points, scores, weights = _levels(given, steer, size, rng)
            else:
                points = given.sample(size, rng) if isinstance(given, Laws) else given.take(shares[replicate])
                scores = rng.standard_normal((points.n_rows, steer.width))
                rows, weights = representatives(steer(points, scores), _STRATA, rng)
                points, scores = points.take(rows), scores[rows]
            parts.append(
                (points, scores @ steer.mixing.T, weights / weights.sum(), np.full(len(weights), replicate))
            )
    every, *columns = zip(*parts, strict=True)
    scores, weights, replicates = map(np.concatenate, columns)
    total = REPLICATES * size if isinstance(given, Laws) else given.n_rows
    return Sample(stacked(every), scores, weights / REPLICATES, replicates, total, deep)


def _levels(
    laws: Laws, steer: _Steering, size: int, rng: np.random.Generator
) -> tuple[Points, np.ndarray, np.ndarray]:
    """Rows that stand for all the levels, their noise scores and their weights."""

    def nearness(normal: np.ndarray) -> np.ndarray:
        points = laws.at_scores(normal[:, steer.width :])
        return np.where(laws.rules.allows(points), steer(points, normal[:, : steer.width]), -np.inf)

    normal = laws.scores(size, rng)
    normal = np.c_[rng.standard_normal((len(normal), steer.width)), normal]
    values, mass, step, past, layers = nearness(normal), 1.0, 0.6, 0, []
    while True:
        threshold = np.quantile(values, 1 - 1 / _CHAIN, method="lower")
        seeds, past = values > threshold, past + (threshold > 0)
        if past > _LEVELS_PAST or mass < RAREST or not seeds.any():
            layers.append((normal, values, mass))
            break
        layers.append((normal[~seeds], values[~seeds], mass * (1 - seeds.mean())))
        mass *= seeds.mean()
        starts = np.resize(rng.permutation(np.flatnonzero(seeds)), size // _CHAIN)
        normal, values, step = _bred(normal[starts], values[starts], threshold, nearness, step, rng)
    kept, weights = [], []
    for normal, values, mass in layers:
        # Equal strata of the nearness, and one row at random from each.
        edges = np.unique(np.linspace(0, len(values), _STRATA // len(layers) + 1).astype(int))
        kept.append(normal[np.argsort(values, kind="stable")[rng.integers(edges[:-1], edges[1:])]])
        weights.append(mass * np.diff(edges) / len(values))
    normal = np.concatenate(kept)
    return laws.at_scores(normal[:, steer.width :]), normal[:, : steer.width], np.concatenate(weights)


def _bred(
    normal: np.ndarray,
    values: np.ndarray,
    threshold: float,
    nearness: Callable[[np.ndarray], np.ndarray],
    step: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Chains that keep the normal law and stay above the threshold, and the step that suits them."""
    states = []
    for _ in range(_CHAIN):
        moved = np.sqrt(1 - step**2) * normal + step * rng.standard_normal(normal.shape)
        taken = (new := nearness(moved)) > threshold
        normal, values = np.where(taken[:, None], moved, normal), np.where(taken, new, values)
        step = min(step * np.exp(taken.mean() - _ACCEPTED), 1.0)
        states.append((normal, values))
    return np.concatenate([rows for rows, _ in states]), np.concatenate([own for _, own in states]), step


def occurs(
    panel: Panel, event: Event, sample: Sample, draws: int, noise: bool, rng: np.random.Generator
) -> np.ndarray:
    """(rows, draws): whether each row lies in the event, under each draw of the models."""
    results = {}
    for name, scores in zip(event.limits, sample.noise.T, strict=True):
        ensemble, points = panel.ask(name, sample.points)
        results[name] = drawn = ensemble.draws(points, draws, rng, False, anchor_count(ensemble))
        if noise:
            with one_thread():
                free = ensemble.predictive(points, noise=False)
                scatter = replace(free, deviations=_noise_deviations(ensemble, points))
            for k, weight in enumerate(ensemble.weights):
                median, moved = scatter.member_quantiles(k, np.c_[0 * scores, scores]).T
                drawn += weight * (moved - median)[:, None]
            np.clip(drawn, *ensemble.limits, out=drawn)
    return event.nearness(results, dict.fromkeys(results, 1.0)) > 0
