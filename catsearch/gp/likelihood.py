"""The likelihood of one structure on some runs, with its gradient and its average information.

n runs, q trend functions F, transformed results t. K = L Lᵀ is the covariance over the core's
variance σ², nugget included.

    Q = K⁻¹ - K⁻¹F (FᵀK⁻¹F)⁻¹ FᵀK⁻¹,   alpha = Q t,   σ² = tᵀQ t / m

m is n - q for the restricted likelihood and n for the plain one. For a derivative D of K, the
negative log-likelihood changes by (tr(Q D) - alphaᵀ D alpha / σ²) / 2, with K⁻¹ for Q if plain.
The vectors D alpha are the working variates of Gilmour, Thompson and Cullis (1995), here `variates`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.gp import pairs
from catsearch.gp.jit import compiled
from catsearch.gp.layout import KernelInputs, Layout
from catsearch.gp.linalg import add_multiple, cholesky, dot, gram, invert, mirror, solve
from catsearch.gp.links import SOFT_LINKS, Sites
from catsearch.gp.noise import Noise
from catsearch.gp.trend import Trend
from catsearch.kernels import Structure
from catsearch.kernels.inputs import Continuation, unit_coordinates
from catsearch.kernels.outputs import OUTPUTS, Output, Transform

JITTER_PER_ROW = 1e-15  # relative to the diagonal; a few times the round-off of a factorisation
_SMALLEST_VARIANCE = 1e-40


_outputs: WeakKeyDictionary[Runs, dict[str, Output]] = WeakKeyDictionary()


def output_of(name: str, runs: Runs) -> Output:
    """Made once for the same runs, since a search asks for each of its candidates."""
    made = _outputs.setdefault(runs, {})
    return made.get(name) or made.setdefault(name, OUTPUTS[name](runs.y))


@dataclass(slots=True)
class State:
    """The factorisation at one theta."""

    theta: np.ndarray
    nll: float  # of y over its standard deviation, so comparable between output transforms
    variance: float  # σ²
    noise: np.ndarray  # the diagonal added to K
    t: np.ndarray
    factor: np.ndarray
    whitened: np.ndarray  # (q + 1, n): an orthonormal basis of L⁻¹F, then the residual of L⁻¹t
    triangle: np.ndarray  # (q + 1, q + 1): the Gram-Schmidt coefficients of those rows
    matrices: list[np.ndarray]
    variances: np.ndarray
    inputs: KernelInputs
    warp_slopes: np.ndarray
    cached: np.ndarray


class Placed(NamedTuple):
    """New points, as the kernels and the trend see them at one theta."""

    axes: np.ndarray
    warp_slopes: np.ndarray
    z: np.ndarray
    level_entries: np.ndarray  # between the runs' levels and the points' own
    basis: np.ndarray
    cached: np.ndarray  # the first few terms' numeric kernels between the runs and the points


@compiled
def _factorise(
    K: np.ndarray, noise: np.ndarray, jitter: float, basis: np.ndarray, t: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Whitened rows, their coefficients, log|K| / 2 (NaN on failure) and log|FᵀK⁻¹F| / 2."""
    q, n = basis.shape
    rows, triangle = np.empty((q + 1, n)), np.zeros((q + 1, q + 1))
    for j in range(n):
        K[j, j] = K[j, j] * (1 + jitter) + noise[j]
        rows[q, j] = t[j]
        for k in range(q):
            rows[k, j] = basis[k, j]
    if not cholesky(K):
        return rows, triangle, np.nan, np.nan
    solve(K, rows, False)
    half_log_determinant = half_trend_determinant = 0.0
    for j in range(n):
        half_log_determinant += np.log(K[j, j])
    for k in range(q + 1):
        for earlier in range(k):
            triangle[earlier, k] = dot(rows[earlier], rows[k])
            add_multiple(rows[k], -triangle[earlier, k], rows[earlier])
        triangle[k, k] = np.sqrt(dot(rows[k], rows[k]))
        if k < q:
            half_trend_determinant += np.log(triangle[k, k])
            for j in range(n):
                rows[k, j] /= triangle[k, k]
    return rows, triangle, half_log_determinant, half_trend_determinant


@compiled
def _precision(factor: np.ndarray, whitened: np.ndarray, restricted: bool) -> tuple[np.ndarray, np.ndarray]:
    """Q (or K⁻¹) and alpha."""
    back, Q, n = whitened.copy(), np.empty(factor.shape), np.uint64(len(factor))
    for i in range(n):
        for j in range(i // np.uint64(8) * np.uint64(8), n):
            Q[i, j] = factor[i, j]
    solve(factor, back, True)
    invert(Q)
    for k in range(len(back) - 1 if restricted else 0):
        for i in range(n):
            weight = back[k, i]
            for j in range(i, n):
                Q[i, j] -= weight * back[k, j]
    mirror(Q)
    return Q, back[-1]


@compiled
def _slopes(traces: np.ndarray, variates: np.ndarray, alpha: np.ndarray, variance: float) -> np.ndarray:
    for p in range(len(traces)):
        traces[p] = (traces[p] - dot(variates[p], alpha) / variance) / 2
    return traces


@compiled
def _information(
    factor: np.ndarray, whitened: np.ndarray, variates: np.ndarray, profiled: bool
) -> np.ndarray:
    """variates Q pushesᵀ, less the direction that only rescales σ² if that is profiled out."""
    solve(factor, variates, False)
    for k in range(len(whitened) if profiled else len(whitened) - 1):
        length = dot(whitened[k], whitened[k]) + _SMALLEST_VARIANCE
        for p in range(len(variates)):
            add_multiple(variates[p], -dot(variates[p], whitened[k]) / length, whitened[k])
    return gram(variates)


@compiled
def _trend_surprise(triangle: np.ndarray, t: np.ndarray, variance: float) -> float:
    """What integrating the coefficients out adds to the plain negative log-likelihood.

    Their prior has the mean and the variance v of t. With R the triangle's first q rows and columns, the
    estimates times R have the covariance σ² I + v R Rᵀ.
    """
    q, centre, spread = len(triangle) - 1, 0.0, 0.0
    for value in t:
        centre += value / len(t)
    for value in t:
        spread += (value - centre) ** 2 / len(t)
    covariance, gap = np.empty((q, q)), np.empty((1, q))
    for a in range(q):
        gap[0, a] = triangle[a, q] - centre * triangle[a, 0]
        for b in range(a, q):
            covariance[a, b] = (spread or 1.0) * dot(triangle[a, :q], triangle[b, :q]) + variance * (a == b)
    if not cholesky(covariance):
        return np.nan
    solve(covariance, gap, False)
    total = dot(gap[0], gap[0]) / 2
    for a in range(q):
        total += np.log(covariance[a, a]) - np.log(variance) / 2
    return total


class Likelihood:
    """Evaluates one structure on one set of runs. The trend is profiled out, and σ² where it can be."""

    def __init__(
        self,
        structure: Structure,
        runs: Runs,
        restricted: bool = True,
        continuation: Continuation | None = None,
    ) -> None:
        self.structure, self.runs, self.restricted = structure, runs, restricted
        self.continuation = continuation or Continuation.of(runs)
        self.layout = Layout(structure, runs)
        self.output = output_of(structure.output, runs)
        self.unit = self.unit_coordinates(runs.points)
        self.noise = Noise(structure, runs, self.output, self.unit, self.layout.noise)
        self.link = SOFT_LINKS[structure.link](runs, self.output) if structure.link in SOFT_LINKS else None
        # The runs whose likelihood is Gaussian. Sites stand in for the others.
        self.gaussian = (
            runs.sides == 0 if structure.link == "censored" else np.full(len(runs), self.link is None)
        )
        self.has_sites = structure.link != "identity" or "size" in structure.noise
        self.sites: Sites | None = None
        self.site_log_mass = 0.0  # from the pseudo-results' likelihood to that of the results
        self._log_slope = float(self.output.log_slopes[self.gaussian].sum())
        self.trend = Trend(structure, self.unit)
        self.basis = self.trend.basis(self.unit)
        self.freedom = max(len(runs) - len(self.basis), 1) if restricted else len(runs)
        self.jitter = JITTER_PER_ROW * max(len(runs), 30)
        self._level_index = self.layout.level_index(
            runs.points.z, [slot.kernel.n_levels for slot in self.layout.slots]
        )
        self._codes = np.ascontiguousarray(runs.points.z.T)

    def unit_coordinates(self, points: Points) -> np.ndarray:
        """The numeric inputs, logged where the structure says so, and scaled to the training range."""
        return unit_coordinates(points.x, self.runs, self.structure.logged, self.continuation)

    def use(self, sites: Sites | None) -> None:
        """Hold these sites fixed in all further evaluations. `gp.sites` finds them."""
        self.sites = sites
        self.noise.use(sites)

    def transform(self, theta: np.ndarray, knees: np.ndarray | None = None) -> Transform:
        return self.output.at(theta[self.layout.output], knees)

    def evaluate(self, theta: np.ndarray, extra_jitter: float = 1.0) -> State | None:
        """The state at theta, or None where K cannot be factorised."""
        layout, n = self.layout, len(self.runs)
        matrices, variances = layout.level_matrices(theta), layout.variances(theta)
        axes, warp_slopes = layout.axes(theta, self.unit)
        inputs = KernelInputs(axes, self._level_index, layout.level_entries(self.runs.points.z, matrices))
        K, cached = pairs.room(n, n, len(variances))
        pairs.fill(K, layout.terms, variances, axes, *inputs, True, cached)
        noise = self.noise.add_to(K, theta)
        t, log_slope = self.output.u, self._log_slope
        if len(bending := theta[layout.output]):
            t, slope = self.output.bend(t, bending)
            log_slope += np.log(slope) @ self.gaussian
        if self.sites is not None:
            t = t + self.sites.offsets
        whitened, triangle, nll, trend_part = _factorise(K, noise, self.jitter * extra_jitter, self.basis, t)
        squares = float(triangle[-1, -1] ** 2)
        if self.noise.fixes_scale:
            variance = self.noise.core_variance(theta)
        else:
            variance = squares / self.freedom + _SMALLEST_VARIANCE
        nll += (
            (self.freedom * math.log(math.tau * variance) + squares / variance) / 2
            - log_slope
            - self.site_log_mass
        )
        if self.restricted:
            nll += trend_part
        if not math.isfinite(nll):
            return None
        return State(
            theta,
            nll,
            variance,
            noise,
            t,
            K,
            whitened,
            triangle,
            matrices,
            variances,
            inputs,
            warp_slopes,
            cached,
        )

    def precision(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        """Q and alpha, from which cross-validation follows in closed form."""
        return _precision(state.factor, state.whitened, True)

    def jacobians(self, state: State) -> dict[int, np.ndarray]:
        """Of each level kernel that has parameters, by the position of its first."""
        layout, jacobians = self.layout, {}
        for slot, T in zip(layout.slots, state.matrices, strict=True):
            if slot.parameters.stop > slot.parameters.start and slot.parameters.start not in jacobians:
                jacobians[slot.parameters.start] = slot.kernel.jacobian(state.theta[slot.parameters], T)
        return jacobians

    def contract(self, state: State, W: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the derivative D of K by each parameter: tr(W D), and D alpha as a row. W is symmetric."""
        return self._gather(state, W, alpha, self.jacobians(state), None)

    def variates(
        self, state: State, alpha: np.ndarray, jacobians: dict[int, np.ndarray], at: Placed | None = None
    ) -> np.ndarray:
        """D alpha alone. With `at`, D is a derivative of the covariance between those points and the runs."""
        return self._gather(state, np.empty((0, 0)), alpha, jacobians, at)[1]

    def _gather(
        self,
        state: State,
        W: np.ndarray,
        alpha: np.ndarray,
        jacobians: dict[int, np.ndarray],
        at: Placed | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        layout, inputs = self.layout, state.inputs
        if at is None:
            jitter, codes = self.jitter, self._codes
            columns = inputs.axes, state.warp_slopes, inputs.level_entries
            cached = state.cached if len(W) else pairs.NOTHING_CACHED
        else:
            jitter, codes = 0.0, at.z.T.copy()
            columns, cached = (at.axes, at.warp_slopes, at.level_entries), at.cached
        traces, variates, *by_level = pairs.gather(
            W, alpha, jitter, layout.terms, state.variances, layout.targets, layout.size,
            inputs.axes, state.warp_slopes, inputs.level_index, *columns, cached,
        )  # fmt: skip
        line = 0
        for _, factor, kernel, span, _ in layout.slots:
            if span.stop > span.start:
                pairs.pull_back_levels(
                    jacobians[span.start], codes[factor], line, span.start, *by_level, traces, variates
                )
            line += kernel.n_levels
        if at is None:
            traces[layout.noise], variates[layout.noise] = self.noise.derivatives(state.theta, W, alpha)
        return traces, variates

    def gradient(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of `state.nll`, and the vectors from which `information` is built."""
        W, alpha = _precision(state.factor, state.whitened, self.restricted)
        traces, variates = self.contract(state, W, alpha)
        span = self.layout.output
        if span.stop > span.start:
            moves, slopes = self.output.derivatives(state.theta[span])
            traces[span], variates[span] = -2 * slopes @ self.gaussian, -2 * moves
        if self.noise.fixes_scale:  # the precision also divides the whole covariance
            traces[self.layout.precision] -= self.freedom
            variates[self.layout.precision] -= state.t - self.coefficients(state) @ self.basis
        return _slopes(traces, variates, alpha, state.variance), variates

    def information(self, state: State, variates: np.ndarray) -> np.ndarray:
        """The average information matrix (Gilmour et al. 1995), which overwrites `variates`.

        It stands in for the Hessian, is never indefinite, and costs little beyond the gradient.
        """
        return _information(state.factor, state.whitened, variates, not self.noise.fixes_scale) / (
            2 * state.variance
        )

    def coefficients(self, state: State) -> np.ndarray:
        return np.linalg.solve(state.triangle[:-1, :-1], state.triangle[:-1, -1])

    def marginal_nll(self, state: State) -> float:
        """The negative log-likelihood with the trend's coefficients drawn from a proper prior.

        Unlike restricted likelihoods, these can be compared between trends.
        """
        return self.plain_nll(state) + _trend_surprise(state.triangle, state.t, state.variance)

    def plain_nll(self, state: State) -> float:
        """The unrestricted negative log-likelihood at this state's parameters and σ²."""
        if not self.restricted:
            return float(state.nll)
        scales = state.triangle.diagonal()[:-1] / math.sqrt(math.tau * state.variance)
        return float(state.nll - np.log(scales).sum())
