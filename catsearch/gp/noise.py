"""The noise of the runs: the one place that knows whether it is estimated, known, varying or shared.

The covariance of the transformed results is σ² (R + N), with R from the kernels and

    N = diag(exp(βᵀφ)) + b S + diag(fixed) / σ²

φ holds 1 (the nugget), and whatever the noise varies with: the inputs, the levels, the size of the result.
S is 1 between runs of one batch. `fixed` is known noise and the sites' variances; where there is any, σ² is
a parameter, since it can no longer be profiled out.
"""

import math
from collections.abc import Iterator

import numpy as np

from catsearch.data.runs import Runs
from catsearch.gp.links import Sites
from catsearch.kernels import Structure
from catsearch.kernels.outputs import OUTPUTS, Output, without_round_off
from catsearch.kernels.prior import Prior, prior

PRECISION_PRIOR = prior(1, 0, 3, -25, 25)


def noise_priors(structure: Structure, runs: Runs) -> Iterator[tuple[str, int | None, Prior]]:
    """The name, column and prior of each block of the noise's parameters, which are all logs."""
    if structure.nugget and runs.noise_std is None:
        yield "nugget", None, prior(1, -3.5, 1.7, -36, 8)
        if "inputs" in structure.noise:
            yield from (("noise slope", j, prior(1, 0, 1.5, -12, 12)) for j in range(len(runs.low)))
        if "levels" in structure.noise:
            yield from (
                ("noise levels", f, prior(count, 0, 0.7, -6, 6)) for f, count in enumerate(runs.n_levels)
            )
        if "size" in structure.noise:
            yield "noise size", None, prior(2, 0, [2.0, 1.0], -8, 8)
    if "batches" in structure.noise:
        yield "batch", None, prior(1, -3.5, 1.7, -36, 8)
    if runs.noise_std is not None or structure.link != "identity":
        yield "precision", None, PRECISION_PRIOR


def allows_output(name: str, runs: Runs) -> bool:
    """Known noise is carried to the transformed scale once, so that scale must have no parameters."""
    return runs.noise_std is None or not len(OUTPUTS[name].prior.centre)


class Noise:
    """N for one structure on some runs. `span` locates its parameters in theta."""

    def __init__(
        self, structure: Structure, runs: Runs, output: Output, unit: np.ndarray, span: slice
    ) -> None:
        self.span, self._sources, self._runs, self._unit = span, structure.noise, runs, unit
        self.fixes_scale = runs.noise_std is not None or structure.link != "identity"
        self._same_batch = None
        if "batches" in structure.noise:
            self._same_batch = (runs.blocks[:, None] == runs.blocks).astype(float)
            self._batch_pairs = np.nonzero(np.triu(self._same_batch))  # only that half of K is set
        self._batch = span.stop - 1 - self.fixes_scale
        self._slopes = slice(span.start, self._batch + (self._same_batch is None))
        self._known = np.zeros(len(runs))
        if runs.noise_std is not None:
            slope = output.at(output.prior.centre).forward(runs.y)[1]  # the delta method
            self._known = without_round_off(runs.noise_std * slope) ** 2
        self.use(None)

    def use(self, sites: Sites | None) -> None:
        """Take the sites' variances, and the sizes that they expect."""
        self._fixed = self._known if sites is None else self._known + sites.variances
        sizes = np.zeros(len(self._runs)) if sites is None else sites.sizes
        self._features = self.features(self._unit, self._runs.points.z, sizes)

    def features(self, unit: np.ndarray, z: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """φ, of shape (slopes, rows). Noise is not extrapolated, and an unseen level has the usual noise."""
        if self._slopes.stop == self._slopes.start:
            return np.empty((0, len(z)))
        parts = [np.ones((1, len(z)))]
        if "inputs" in self._sources:
            parts.append(np.clip(unit, -0.5, 0.5))
        if "levels" in self._sources:
            parts += [
                np.arange(count)[:, None] == codes
                for count, codes in zip(self._runs.n_levels, z.T, strict=True)
            ]
        if "size" in self._sources:
            parts.append(np.array([sizes, 4 * sizes**2 - 1 / 3]))
        return np.concatenate(parts)

    def _estimated(self, theta: np.ndarray, features: np.ndarray) -> np.ndarray:
        return np.exp(theta[self._slopes] @ features) if len(features) else np.zeros(features.shape[1])

    def add_to(self, K: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Add what runs share to K, and give the diagonal that is still to be added."""
        if self._same_batch is not None:
            K[self._batch_pairs] += math.exp(theta[self._batch])
        diagonal = self._estimated(theta, self._features)
        return diagonal + self._fixed / self.core_variance(theta) if self.fixes_scale else diagonal

    def derivatives(
        self, theta: np.ndarray, W: np.ndarray, alpha: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the derivative D of N by each parameter: tr(W D), or zeros if W is empty, and D alpha."""
        diagonals = self._features * self._estimated(theta, self._features)
        if self.fixes_scale:
            diagonals = np.vstack([diagonals, self._fixed / self.core_variance(theta)])
        traces, variates = diagonals @ W.diagonal() if len(W) else np.zeros(len(diagonals)), diagonals * alpha
        if self._same_batch is None:
            return traces, variates
        size, place = math.exp(theta[self._batch]), len(self._features)
        trace = size * np.vdot(W, self._same_batch) if len(W) else 0.0
        return np.insert(traces, place, trace), np.insert(
            variates, place, size * self._same_batch @ alpha, axis=0
        )

    def core_variance(self, theta: np.ndarray) -> float:
        """σ², where the noise fixes it."""
        return 1 / math.exp(theta[self.span.stop - 1])

    def of_new_runs(self, theta: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Their variance over σ², each in a batch of its own. Known noise enters with its mean."""
        variance = self._estimated(theta, features)
        if self._same_batch is not None:
            variance += math.exp(theta[self._batch])
        return variance + self._known.mean() / self.core_variance(theta) if self.fixes_scale else variance
