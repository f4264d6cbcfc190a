"""Settle a likelihood's sites at one theta, by sweeps of parallel expectation propagation."""

import numpy as np

from catsearch.gp.likelihood import Likelihood
from catsearch.gp.links import Sites, Tilted, censored, log_normal, matching_sites

_STEP = 0.7  # sites that all move at once overshoot
_SETTLED = 0.03  # the largest change of a run's mean, in its deviations
_FIRST_VARIANCE = 0.05
WARM_SWEEPS, COLD_SWEEPS = 6, 20


def size_ranks(likelihood: Likelihood, theta: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Where these means of the process rank among the results, from -1/2 to 1/2, if the noise needs that."""
    if "size" not in likelihood.structure.noise:
        return np.zeros(len(means))
    t, counts = np.unique(
        likelihood.output.bend(likelihood.output.u, theta[likelihood.layout.output])[0], return_counts=True
    )
    ranks = (np.cumsum(counts) - counts / 2) / counts.sum() - 0.5
    return np.interp(means if likelihood.link is None else likelihood.link.curve(means), t, ranks)


def tilted(likelihood: Likelihood, t: np.ndarray, m: np.ndarray, v: np.ndarray) -> Tilted:
    """For the runs that have sites. The arguments are for those runs alone."""
    if likelihood.link is not None:
        return likelihood.link.tilted(m, v)
    return censored(t, likelihood.runs.sides[~likelihood.gaussian], m, v)


def settle(likelihood: Likelihood, theta: np.ndarray, update: bool = True) -> None:
    """Update the sites, or make them if there are none, and set `site_log_mass` to match."""
    if not likelihood.has_sites:
        return
    runs, rows = likelihood.runs, ~likelihood.gaussian
    sweeps = COLD_SWEEPS if likelihood.sites is None else WARM_SWEEPS if update else 0
    sites = likelihood.sites or Sites(np.zeros(len(runs)), _FIRST_VARIANCE * rows, np.zeros(len(runs)))
    for sweep in range(sweeps + 1):
        likelihood.use(sites)
        if (state := likelihood.evaluate(theta)) is None:
            return
        Q, alpha = likelihood.precision(state)
        diagonal = np.maximum(Q.diagonal(), 1e-300)
        means, t = state.t - alpha / diagonal, state.t - sites.offsets
        m, pseudo, own = means[rows], state.t[rows], sites.variances[rows]
        v = np.maximum(state.variance / diagonal[rows] - own, 1e-11 * own)
        found = tilted(likelihood, t[rows], m, v)
        likelihood.site_log_mass = float(np.sum(found.log_mass - log_normal(pseudo - m, v + own)))
        sizes = size_ranks(likelihood, theta, means)
        moves = np.r_[(found.mean - m - (pseudo - m) * v / (v + own)) / np.sqrt(v), sizes - sites.sizes]
        if sweep == sweeps or not np.abs(moves).max() > _SETTLED:
            return
        wanted, variances = matching_sites(m, v, found)
        # Damped in the natural parameters.
        precision = _STEP / variances + (1 - _STEP) / own
        sites = Sites(
            np.zeros(len(runs)), np.zeros(len(runs)), sizes if not sweep else (sizes + sites.sizes) / 2
        )
        sites.offsets[rows] = (_STEP * wanted / variances + (1 - _STEP) * pseudo / own) / precision - t[rows]
        sites.variances[rows] = 1 / precision
