"""The weighted average of fitted Gaussian processes, on encoded points."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from catsearch.data.schema import Points
from catsearch.gp.compiled import one_thread
from catsearch.gp.posterior import Posterior
from catsearch.model.calibration import Calibration
from catsearch.model.law import Law

_VALUES_PER_CHUNK = 2**14
EXACT_DRAWS = 2000


@dataclass(frozen=True)
class Ensemble:
    members: list[Posterior]
    weights: np.ndarray
    calibration: Calibration = Calibration()  # noqa: RUF009  (immutable)

    @property
    def leader(self) -> Posterior:
        return self.members[int(np.argmax(self.weights))]

    @property
    def limits(self) -> tuple[float, float]:
        return self.members[0].runs.limits

    def law(self, points: Points, noise: bool = True) -> Law:
        """The law of a new run at each point, or of the noise-free function."""
        means, variances = np.array([member.predict(points) for member in self.members]).swapaxes(0, 1)
        if noise:
            variances = variances + [[member.noise_variance] for member in self.members]
        transforms = [member.transform for member in self.members]
        return Law(self.weights, transforms, means, np.sqrt(variances), self.limits, self.calibration)

    def map(
        self, read: Callable[[Law], np.ndarray], points: Points, noise: bool, width: int = 1
    ) -> np.ndarray:
        """What `read` takes from the law of each point, in chunks that keep memory flat."""
        size = max(_VALUES_PER_CHUNK // max(width, 4), 16)
        chunks = (points.take(slice(start, start + size)) for start in range(0, max(points.n_rows, 1), size))
        with one_thread():
            return np.concatenate([read(self.law(chunk, noise)) for chunk in chunks])

    def draws(
        self,
        points: Points,
        count: int,
        rng: np.random.Generator,
        noise: bool = True,
        anchors: int = EXACT_DRAWS,
    ) -> np.ndarray:
        """Joint draws of shape (rows, count). Each comes whole from one member, picked by weight.

        They are exact up to `anchors` rows. Past that, each row keeps its exact law, and its
        dependence on the others passes through that many rows taken at random.
        """
        drawn = np.empty((points.n_rows, count))
        source = rng.choice(len(self.members), size=count, p=self.weights)
        with one_thread():
            for k in np.unique(source) if points.n_rows else []:
                alone = Ensemble([self.members[k]], np.ones(1), self.calibration)
                columns = np.flatnonzero(source == k)
                for rows, shared in _shared_parts(self.members[k], points, anchors, len(columns), rng):
                    law = alone.law(points.take(rows), noise)
                    normal = _completed(*shared, law.deviations[0], rng)
                    drawn[rows, columns] = law.member_quantiles(0, normal)
        return np.clip(drawn, *self.limits, out=drawn)


def _shared_parts(
    member: Posterior, points: Points, anchors: int, count: int, rng: np.random.Generator
) -> Iterator[tuple[slice, tuple[np.ndarray, np.ndarray]]]:
    """Chunk by chunk: the part of the draws that the anchors carry, and its variance."""
    chosen = points.take(rng.permutation(points.n_rows)[:anchors])
    covariance = member.covariance(chosen)
    round_off = max(member.state.variance * member.likelihood.jitter, 1e-10 * covariance.diagonal().max())
    factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=1, tol=round_off)
    rank = rank if covariance.diagonal().max() > round_off else 0
    chosen, factor = chosen.take(pivots[:rank] - 1), factor[:rank, :rank]
    normal = rng.standard_normal((rank, count))
    for start in range(0, points.n_rows, 2048):
        rows = slice(start, start + 2048)
        loadings = solve_triangular(factor, member.covariance(chosen, points.take(rows)), lower=True).T
        yield rows, (loadings @ normal, np.einsum("ij,ij->i", loadings, loadings))


def _completed(
    shared: np.ndarray, carried: np.ndarray, deviation: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Standard normal scores: the shared part, plus an independent part for the rest of the variance."""
    rest = np.maximum(deviation**2 - carried, 0)[:, None]
    return (shared + np.sqrt(rest) * rng.standard_normal(shared.shape)) / np.sqrt(carried[:, None] + rest)
