"""Choose a batch that improves on the finished runs, one row at a time, each in the light of those before."""

import numpy as np
from scipy.special import ndtri

from catsearch.analysis.aims import Aims, Worth
from catsearch.analysis.panel import Panel
from catsearch.analysis.rows import sobol_sample, stacked
from catsearch.analysis.slots import Slots
from catsearch.data.schema import Points
from catsearch.ensemble.predictive import Predictive

_DRAWS = 1024
_DIRECTIONS_PER_DRAW = 4  # with several goals, since each direction sees one spot of the front
_QUICK_DRAWS = 128
_WIDENING = 1.5  # of the quick draws, which are weighted back, so that they reach into the tails
_ROWS_PER_CHUNK = 4096
_WELL_APART = 20  # times the distance at which two rows count as one
_SOFTNESS = 1e-3  # of the results' deviation


def _soft_gain(gap: np.ndarray) -> np.ndarray:
    """max(gap, 0) with a thin tail, so that rows are still ranked when no draw improves."""
    return (gap + np.sqrt(gap * gap + _SOFTNESS**2)) / 2


def outputs_of(aims: Aims) -> list[str]:
    return list(dict.fromkeys([*aims.goals, *aims.limits]))


class Promise:
    """The expected gain of each row taken alone. All rows meet the same draws, so they compare well."""

    def __init__(self, panel: Panel, worth: Worth, rng: np.random.Generator) -> None:
        self.panel, self.worth, self.names = panel, worth, outputs_of(worth.aims)
        unit = sobol_sample(2 * len(self.names), _QUICK_DRAWS, rng).T
        self.scores, self.picks = _WIDENING * ndtri(unit[::2]), unit[1::2]
        shares = np.exp(-(self.scores**2).sum(axis=0) * (1 - _WIDENING**-2) / 2)
        self.shares, self.directions = shares / shares.sum(), worth.directions(_QUICK_DRAWS, rng)
        self.reached = worth.reached(self.directions)

    def __call__(self, points: Points) -> np.ndarray:
        gains = [np.empty(0)]
        for start in range(0, points.n_rows, _ROWS_PER_CHUNK):
            part = points.take(slice(start, start + _ROWS_PER_CHUNK))
            drawn = {name: self._drawn(k, part) for k, name in enumerate(self.names)}
            gains.append(_soft_gain(self.worth.of(drawn, self.directions) - self.reached) @ self.shares)
        return np.concatenate(gains)

    def _drawn(self, k: int, points: Points) -> np.ndarray:
        ensemble, own = self.panel.ask(self.names[k], points)
        source = np.searchsorted(np.cumsum(ensemble.weights)[:-1], self.picks[k])

        def read(predictive: Predictive) -> np.ndarray:
            values = np.empty((predictive.means.shape[1], len(source)))
            for member in np.unique(source):
                values[:, source == member] = predictive.member_quantiles(
                    member, self.scores[k, source == member]
                )
            return np.clip(values, *predictive.limits)

        return ensemble.map(read, own, noise=True)


def _draws(
    panel: Panel, aims: Aims, points: Points, count: int, rng: np.random.Generator, noise: bool
) -> dict[str, np.ndarray]:
    asked = {name: panel.ask(name, points) for name in outputs_of(aims)}
    return {name: ensemble.draws(own, count, rng, noise) for name, (ensemble, own) in asked.items()}


def improve(
    panel: Panel,
    worth: Worth,
    points: Points,
    pending: Points,
    leaders: Points | None,
    slots: Slots,
    rng: np.random.Generator,
) -> None:
    """Fill the slots so as to raise the expected worth of the batch, the pending runs and the finished ones.

    With `leaders`, the best finished runs, true values count and measured ones do not. That is for numbers
    that are ours to choose, where near copies would each be a new ticket for lucky noise.
    """
    copies = _DIRECTIONS_PER_DRAW if len(worth.aims.goals) > 1 else 1
    rows = stacked([points, pending] if leaders is None else [points, pending, leaders])
    drawn = _draws(panel, worth.aims, rows, _DRAWS, rng, noise=leaders is None)
    directions = worth.directions(copies * _DRAWS, rng)
    values = np.hstack([worth.of(drawn, part) for part in np.hsplit(directions, copies)])
    values, reached = values[: points.n_rows], values[points.n_rows :].max(axis=0, initial=-np.inf)
    if leaders is None or not leaders.n_rows:
        reached = np.maximum(reached, worth.reached(directions))
    # Rows fail together, the riskier first, so that a near copy is no insurance.
    luck = rng.random(len(reached))
    values = np.where(luck < slots.failing[:, None], np.minimum(values, reached - 1), values)
    gains = _soft_gain(values - reached).sum(axis=1)
    while (free := slots.open()).any():
        # With nothing left to gain, the next best row would be the neighbour of one already chosen.
        apart = free & (slots.distance >= _WELL_APART)
        spent = gains[free].max() < _SOFTNESS * len(reached) / copies**2 and apart.any()
        row = slots.take(gains, apart if spent else free)
        raised = np.flatnonzero(values[row] > reached)
        own = values[:, raised]
        gains += (_soft_gain(own - own[row]) - _soft_gain(own - reached[raised])).sum(axis=1)
        reached[raised] = own[row]


def chances_of_gain(
    panel: Panel,
    aims: Aims,
    points: Points,
    leaders: Points,
    margins: np.ndarray,
    failing: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """For each row and for any: that it works, keeps the limits, and beats each leader by some margin.

    A lucky measurement is no better run, so the noise is left out.
    """
    drawn = _draws(panel, aims, stacked([points, leaders]), _DRAWS // 2, rng, noise=False)
    utilities, rivals = np.split(aims.utilities(drawn), [points.n_rows], axis=1)
    gains = aims.within(drawn)[: points.n_rows] & (rng.random(_DRAWS // 2) >= failing[:, None])
    if len(aims.goals) == 1:
        rivals = rivals.max(axis=1, keepdims=True, initial=-np.inf)
    for rival in rivals.swapaxes(0, 1):
        gains &= (utilities > (rival + margins[:, None])[:, None]).any(axis=0)
    return gains.mean(axis=1), float(gains.any(axis=0).mean())
