"""The Gaussian process in plain NumPy, straight from the formulas, and the cases that it checks."""

from itertools import combinations_with_replacement

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.gp.layout import CORE, Key
from catsearch.gp.likelihood import Likelihood
from catsearch.kernels import LVGP, CompoundSymmetry, Independent, LowRank, Structure, Term
from catsearch.kernels.outputs import OUTPUTS
from catsearch.kernels.structure import NUMERIC_KERNELS

PROFILES = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "matern12": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + np.sqrt(3) * r) * np.exp(-np.sqrt(3) * r),
    "matern52": lambda r: (1 + np.sqrt(5) * r + 5 * r**2 / 3) * np.exp(-np.sqrt(5) * r),
}


class Oracle:
    """Takes from the likelihood only where each parameter lies in theta."""

    def __init__(self, likelihood, theta):
        self.structure, self.runs, self.restricted = (
            likelihood.structure,
            likelihood.runs,
            likelihood.restricted,
        )
        self.values = {key: theta[span] for key, span in likelihood.layout.blocks.items()}
        runs, n = self.runs, len(self.runs)
        self.t = self.transform(runs.y)
        self.slope = self.transform(runs.y + 1e-30j).imag / 1e-30
        self.known = runs.noise_std is not None
        key = Key("precision" if self.known else "nugget")
        nugget = np.exp(self.values[key][0]) if key in self.values else 0.0
        self.noise = nugget * ((runs.noise_std * self.slope) ** 2 if self.known else np.ones(n))
        self.K = self.kernel(runs.points, runs.points) + np.diag(self.noise)
        self.F = self.trend(runs.points)
        self.inverse = np.linalg.inv(self.K)
        self.information = self.F.T @ self.inverse @ self.F
        self.beta = np.linalg.solve(self.information, self.F.T @ self.inverse @ self.t)
        self.residual = self.t - self.F @ self.beta
        self.freedom = n - self.F.shape[1] * self.restricted
        self.squares = self.residual @ self.inverse @ self.residual
        self.variance = 1 / nugget if self.known else self.squares / self.freedom

    def transform(self, y):
        seen, theta, name = self.runs.y, self.values[Key("output")], self.structure.output
        if name in ("none", "asinh"):
            u = (y - seen.mean()) / seen.std()
            return u if name == "none" else np.arcsinh((u - theta[0]) * np.exp(theta[1]))
        if name == "bounded":
            u, (a, b) = (y - seen.min()) / np.ptp(seen), np.exp(theta)
            return np.log((u + a) / a) - np.log((1 - u + b) / (1 + b))
        ratio, spread = y / np.exp(np.log(seen).mean()), np.log(seen).std()
        return {"log": np.log, "power": lambda v: (v ** theta[0] - 1) / theta[0]}[name](ratio) / spread

    def unit(self, points, j):
        scale = np.log if j in self.structure.logged else np.asarray
        low, high = scale(self.runs.low[j]), scale(self.runs.high[j])
        return (scale(points.x[:, j]) - low) / (high - low) - 0.5

    def warped(self, points, j):
        if j not in self.structure.warped:
            return self.unit(points, j)
        rate = self.values[Key("warp", None, j)][0]
        return (np.exp(rate * self.unit(points, j)) - 1) / rate

    def kernel(self, left, right):
        total = 0.0
        for position, term in enumerate(self.structure.terms):
            name = (term.inputs, term.factors) if position else CORE
            product = np.exp(self.values[Key("variance", name)][0]) if position else 1.0
            for j in term.inputs:
                length = np.exp(self.values[Key("length", name, None if j in term.pooled else j)][0])
                gap = np.abs(self.warped(left, j)[:, None] - self.warped(right, j))
                product = product * PROFILES[term.kernel](gap / length)
            for f, kernel in term.levels:
                shared = kernel.size > 1 and (f, kernel) in self.structure.core.levels
                T = kernel.matrix(self.values[Key("levels", CORE if shared else name, f)])
                product = product * T[np.ix_(left.z[:, f], right.z[:, f])]
            total = total + product
        return total

    def trend(self, points):
        degrees = range(["constant", "linear", "quadratic"].index(self.structure.trend) + 1)
        monomials = [
            part for d in degrees for part in combinations_with_replacement(self.structure.inputs, d)
        ]
        ones = np.ones(points.n_rows)
        return np.column_stack(
            [np.prod([ones, *(self.unit(points, j) for j in part)], axis=0) for part in monomials]
        )

    def nll(self):
        """Of y over its deviation. A restricted one is for trend functions of mean square 1, uncorrelated."""
        value = np.linalg.slogdet(self.K)[1] + self.squares / self.variance
        value += self.freedom * np.log(2 * np.pi * self.variance)
        if self.restricted:
            value += np.linalg.slogdet(self.information)[1]
            value -= np.linalg.slogdet(self.F.T @ self.F / len(self.F))[1]
        return value / 2 - np.log(self.slope * self.runs.y.std()).sum()

    def predict(self, points, rows=slice(None)):
        """Mean and covariance of the noise-free t, by the bordered kriging system on some training rows."""
        K, F, seen = self.K[rows][:, rows], self.F[rows], self.runs.points.take(rows)
        system = np.block([[K, F], [F.T, np.zeros((F.shape[1],) * 2)]])
        wanted = np.vstack([self.kernel(seen, points), self.trend(points).T])
        weights = np.linalg.solve(system, wanted)
        covariance = self.kernel(points, points) - wanted.T @ weights
        return self.t[rows] @ weights[: len(K)], self.variance * covariance


def differences(function, theta, step=1e-5):
    """Central differences, with the parameters along the last axis."""
    slopes = [
        (function(theta + move) - function(theta - move)) / (2 * step) for move in step * np.eye(len(theta))
    ]
    return np.moveaxis(np.array(slopes), 0, -1)


def synthetic_runs(n=37, known_noise=False, seed=0):
    """Three positive inputs of unlike sizes, factors of 4 and 3 levels, and a positive result."""
    rng = np.random.default_rng(seed)
    u = rng.random((n, 3))
    z = np.column_stack([rng.permutation(n) % count for count in (4, 3)])
    y = 20 * np.exp(
        np.sin(4 * u[:, 0] + z[:, 0] / 3) + u[:, 1] * u[:, 2] + z[:, 1] / 4 + rng.normal(0, 0.1, n)
    )
    x = (u + 0.2) * [1, 1e4, 1e-3]
    noise_std = rng.uniform(1, 8, n) if known_noise else None
    return Runs(Points(x, z), y, (4, 3), x.min(axis=0), x.max(axis=0), np.arange(n), noise_std)


def some_theta(likelihood, seed=1):
    """Parameters at which K is well conditioned, whatever the priors are."""
    layout = likelihood.layout
    theta = np.random.default_rng(seed).uniform(-0.6, 0.6, layout.size)
    theta[layout.lengths] -= 1.2
    theta[layout.noise] -= 2
    return theta


_INPUTS = (0, 1, 2)
_LEVELS = ((0, LVGP(n_levels=4)), (1, CompoundSymmetry(n_levels=3, variances=True)))
_CORE = Term("matern52", _INPUTS, _LEVELS)
_SUM = (
    _CORE,
    Term("gaussian", (0,)),
    Term("matern32", (0, 2), ((0, LowRank(2, n_levels=4, variances=True)),)),
    Term("gaussian", (), ((1, Independent(n_levels=3)),)),
)
STRUCTURES = {
    **{name: Structure((Term(name, _INPUTS, _LEVELS),)) for name in NUMERIC_KERNELS},
    **{f"warped {name}": Structure((Term(name, _INPUTS),), warped=(0, 2)) for name in NUMERIC_KERNELS},
    **{f"{name} output": Structure((_CORE,), output=name) for name in OUTPUTS if name != "none"},
    "log inputs": Structure((_CORE,), logged=(0, 1), warped=(1,)),
    "linear trend": Structure((_CORE,), trend="linear"),
    "quadratic trend": Structure((_CORE,), trend="quadratic", logged=(2,)),
    "pooled": Structure((Term("matern32", _INPUTS, pooled=(0, 2)),), warped=(2,)),
    "factors only": Structure((Term("gaussian", (), _LEVELS), Term("matern12", (1,)))),
    "sum": Structure(_SUM),
    "shared levels": Structure((_CORE, Term("gaussian", (1,), _LEVELS[:1]), Term("gaussian", (), _LEVELS))),
    "everything": Structure(_SUM, "log", logged=(1,), warped=(0, 1), trend="linear"),
    "everything bent": Structure(_SUM, "bounded", logged=(1,), warped=(0, 1), trend="linear"),
}


def likelihood_of(name, noise="estimated", restricted=True):
    """`noise` is "estimated", "absent" or "known"."""
    structure = Structure(**vars(STRUCTURES[name]) | {"nugget": noise != "absent"})
    return Likelihood(structure, synthetic_runs(known_noise=noise == "known"), restricted)


# Known noise is not offered with a transform that has parameters.
CASES = [
    (name, noise)
    for name, structure in STRUCTURES.items()
    for noise in ("estimated", "absent", "known")
    if noise != "known" or structure.output in ("none", "log")
]
