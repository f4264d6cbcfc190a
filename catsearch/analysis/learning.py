"""Choose a batch that improves the model: everywhere, or on which side of a limit each row lies."""

import numpy as np
from scipy.special import ndtri, owens_t

from catsearch.analysis.rows import stacked
from catsearch.analysis.slots import Slots
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.predictive import Predictive
from catsearch.gp.threads import one_thread

_EXHAUSTED = 1e-6  # of the doubt at the start of a batch
_SHARES = np.linspace(
    0, 1, 65
)  # of a row's variance that is removed, between which its doubt is interpolated


class Learner:
    """One output's doubt over the reference rows: the sum of their variances, in the units of y."""

    def __init__(self, ensemble: Ensemble, reference: Points, choices: Points) -> None:
        self.cross, self.among, noise = _covariances(ensemble, reference, choices)
        self.variances = ensemble.map(lambda found: found.std(), reference, noise=False) ** 2
        self.first_variances = np.maximum(self.variances, 1e-300)
        self.remaining = np.maximum(self.among.diagonal(), 0)
        # A smooth model's covariances are differences of nearly equal numbers, so they can pass their bounds.
        self.noise = noise + 1e-8 * self.remaining.max() + 1e-300
        self.updates = np.empty((0, choices.n_rows))

    def doubt(self) -> float:
        """As a share of what it was at first."""
        return self.variances.sum() / self.first_variances.sum()

    def gains(self) -> np.ndarray:
        """The share that each choice would remove."""
        removed = np.einsum("ij,ij->j", self.cross, self.cross) / (self.remaining + self.noise)
        return removed / self.first_variances.sum()

    def observe(self, row: int) -> None:
        scale = np.sqrt(self.remaining[row] + self.noise[row])
        update = _within((self.among[row] - self.updates[:, row] @ self.updates) / scale, self.remaining)
        learned = _within(self.cross[:, row] / scale, self.variances)
        self.cross -= np.outer(learned, update)
        self.remaining = np.maximum(self.remaining - update**2, 0)
        self.variances = np.maximum(self.variances - learned**2, 0)
        self.updates = np.vstack([self.updates, update])


class LimitLearner(Learner):
    """The doubt is the weighted sum of p (1 - p), where p is a row's chance to pass the limit.

    Once a share s of the row's variance is removed, this is expected to be 2 T(h, sqrt((1 - s) / (1 + s))),
    where h is the normal score of p and T is Owen's function (Chevalier et al. 2014).
    """

    def __init__(
        self, ensemble: Ensemble, reference: Points, choices: Points, weights: np.ndarray, passing: np.ndarray
    ) -> None:
        super().__init__(ensemble, reference, choices)
        scores = ndtri(np.clip(passing, 1e-15, 1 - 1e-15))[:, None]
        self.table = weights[:, None] * owens_t(scores, np.sqrt((1 - _SHARES) / (1 + _SHARES)))
        self.table /= self.table[:, 0].sum()

    def _doubts(self, variances: np.ndarray) -> np.ndarray:
        place = np.clip(1 - variances / self.first_variances[:, None], 0, 1 - 1e-12) * (len(_SHARES) - 1)
        below, above = (np.take_along_axis(self.table, place.astype(int) + k, axis=1) for k in (0, 1))
        return np.sum(below + (above - below) * (place % 1), axis=0)

    def doubt(self) -> float:
        return float(self._doubts(self.variances[:, None])[0])

    def gains(self) -> np.ndarray:
        return self.doubt() - self._doubts(
            self.variances[:, None] - self.cross**2 / (self.remaining + self.noise)
        )


def chance_outside(ensemble: Ensemble, points: Points, low: float, high: float) -> np.ndarray:
    """That the noise-free output lies outside its limits."""

    def read(found: Predictive) -> np.ndarray:
        def below(limit: float, ties: float) -> np.ndarray:
            if not found.limits[0] <= limit <= found.limits[1] or np.isinf(limit):
                return np.full(found.means.shape[1], float(limit > found.limits[0]))
            return found.probabilities(np.full(found.means.shape[1], limit), ties)

        return below(low, 0) + 1 - below(high, 1)

    return np.clip(ensemble.map(read, points, noise=False), 0, 1)


def learn(learners: list[Learner], n_pending: int, slots: Slots) -> np.ndarray:
    """Fill the slots, and give the share of the doubt that each row removes. Pending runs end the choices."""
    n_open, removed = len(slots.failing), []

    def observe(row: int) -> float:
        before = sum(learner.doubt() for learner in learners)
        for learner in learners:
            learner.observe(row)
        return (before - sum(learner.doubt() for learner in learners)) / len(learners)

    for row in range(n_open, n_open + n_pending):
        observe(row)
    while (free := slots.open()).any():
        # Once the model expects to learn no more, runs far from the others test it best.
        gains = slots.distance
        if sum(learner.doubt() for learner in learners) >= _EXHAUSTED:
            gains = (1 - slots.failing) * sum(learner.gains()[:n_open] for learner in learners)
        removed.append(observe(slots.take(gains, free)))
    return np.array(removed)


def _within(covariances: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Covariances with a variable of unit variance, kept inside the Cauchy-Schwarz bound."""
    return np.clip(covariances, -np.sqrt(variances), np.sqrt(variances))


def _covariances(ensemble: Ensemble, reference: Points, choices: Points) -> tuple[np.ndarray, ...]:
    """Of the mixture, with each member linearised: reference by choices, among choices, and their noise."""
    both, split = stacked([reference, choices]), reference.n_rows
    with one_thread():
        predictive = ensemble.predictive(both, noise=False)
        means, deviations = predictive.member_moments()
        slopes, gaps = deviations / predictive.deviations, means - predictive.weights @ means
        covariance = (gaps.T * predictive.weights) @ gaps[:, split:]
        between_settings = ensemble.gap_loadings(both) @ ensemble.gap_loadings(choices).T
        weighted = slopes * np.sqrt(predictive.weights)[:, None]
        for member, slope, scale in zip(ensemble.members, weighted, ensemble.gap_scales, strict=True):
            own = member.covariance(both, choices)
            if ensemble.gaps:
                own += scale**2 * between_settings
            own *= slope[:, None]
            own *= slope[split:]
            covariance += own
    noise = predictive.weights @ (
        [member.noise_variance(choices) for member in ensemble.members] * slopes[:, split:] ** 2
    )
    return covariance[:split], covariance[split:], noise
