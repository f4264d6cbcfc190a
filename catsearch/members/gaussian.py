"""A Gaussian process as a member."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.estimation.fit import OptimiserOptions, descend
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.estimation.starts import cold_starts
from catsearch.gp.crossvalidation import LeftOut, Redundancy, leave_one_out_with_refit, left_out, redundancy
from catsearch.gp.estimate import Estimate, estimate_from_json, estimate_to_json
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.links import LINK_NOISE, Sites
from catsearch.gp.posterior import Posterior
from catsearch.kernels import CompoundSymmetry, Structure, Term
from catsearch.kernels.factorised import correlation_of
from catsearch.kernels.inputs import Continuation, offset_ends, unit_coordinates
from catsearch.members.base import Member, register_member

_REFIT_ITERATIONS, _REFIT_TOLERANCE = 12, 0.05
_JITTER_WORTH_A_NOTE = 1e-10


@register_member("gp")
class GaussianProcess(Member):
    """An estimate, conditioned on some runs. Raises FloatingPointError if that cannot be done."""

    def __init__(self, estimate: Estimate, runs: Runs) -> None:
        super().__init__(runs)
        self.posterior: Posterior = estimate.posterior(runs)
        self.transform, self._link = self.posterior.transform, self.posterior.likelihood.link
        self.estimate = replace(estimate, sites=self.posterior.likelihood.sites)

    @classmethod
    def fit(cls, runs: Runs, seed: int, structure: Structure | None = None) -> Self:
        """A quick fit, by default of the plain Gaussian process. The search makes its own from estimates."""
        levels = tuple((f, CompoundSymmetry(n_levels=runs.n_levels[f])) for f in runs.varying_factors)
        likelihood = Likelihood(
            structure or Structure((Term("matern52", runs.varying_inputs, levels),)), runs
        )
        start = cold_starts(likelihood.layout, 1, np.random.default_rng(seed))[0]
        return cls(_improved(likelihood, start), runs)

    def predict(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """Through a soft link, the result is taken to be normal with the right mean and variance."""
        moments = self.posterior.predict(points)
        if self._link is None:
            return moments
        mean, variance, _ = self._through_link(points, *moments)
        return mean, variance

    @property
    def has_soft_link(self) -> bool:
        return self._link is not None

    def _through_link(self, points: Points, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, ...]:
        """The mean of a new run, and the parts of its variance that are due to the process and to noise."""
        noise = self.posterior.noise_variance(points)
        mean, total = self.linked(mean, variance + noise)
        own = (total - LINK_NOISE**2).clip(1e-12) * variance / (variance + noise)
        return mean, own, total - own

    def linked(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moments of a new run, from those of the process with its noise."""
        assert self._link is not None
        mean, variance = self._link.moments(mean, variance)
        return mean, variance + LINK_NOISE**2

    def mean(self, points: Points) -> np.ndarray:
        return self.posterior.mean(points) if self._link is None else self.predict(points)[0]

    def noise_variance(self, points: Points) -> np.ndarray:
        if self._link is None:
            return self.posterior.noise_variance(points)
        return self._through_link(points, *self.posterior.predict(points))[2]

    def covariance(self, points: Points, others: Points | None = None) -> np.ndarray:
        covariance = self.posterior.covariance(points, others)
        if self._link is None:
            return covariance
        left = self._link_slopes(points)
        return covariance * left[:, None] * (left if others is None else self._link_slopes(others))

    def _link_slopes(self, points: Points) -> np.ndarray:
        mean, variance = self.posterior.predict(points)
        return np.sqrt(self._through_link(points, mean, variance)[1] / variance)

    @cached_property
    def left_out(self) -> LeftOut:
        return self._cross_validated[0]

    @property
    def redundancy(self) -> Redundancy:
        return self._cross_validated[1]

    @cached_property
    def _cross_validated(self) -> tuple[LeftOut, Redundancy]:
        likelihood, state = self.posterior.likelihood, self.posterior.state
        Q, alpha = likelihood.precision(state)
        residuals = leave_one_out_with_refit(likelihood, state, (Q, alpha))
        free = self.runs.within_limits
        # On thousands of runs, a needless copy of Q would take hundreds of megabytes.
        among_free = redundancy(Q if free.all() else Q[np.ix_(free, free)], self.posterior.jitters[free])
        return left_out(likelihood, state, *residuals), among_free

    def unit_coordinates(self, points: Points) -> np.ndarray:
        """Here a log is not straightened, since the question is how far the runs are left behind."""
        past = Continuation(1e-9 * offset_ends(self.runs)[0])
        return unit_coordinates(points.x, self.runs, self.estimate.structure.logged, past)

    @property
    def columns(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return self.estimate.structure.inputs, self.estimate.structure.factors

    @property
    def round_off(self) -> float:
        return self.posterior.state.variance * self.posterior.likelihood.jitter

    def level_correlation(self, factor: int) -> np.ndarray:
        return correlation_of(self.posterior.level_covariance(factor))

    def describe(self, schema: Schema) -> str:
        return self.estimate.structure.describe(schema)

    def notes(self) -> list[str]:
        jitter = self.posterior.extra_jitter * self.posterior.likelihood.jitter
        if jitter <= _JITTER_WORTH_A_NOTE:
            return []
        return [f"A jitter of {jitter:.0e} of the variance was added to factorise the covariance."]

    def to_state(self, schema: Schema) -> dict[str, Any]:
        sites = self.estimate.sites
        return estimate_to_json(self.estimate, schema, self.runs) | {"sites": sites and sites._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, runs: Runs) -> Self:
        sites = state["sites"] and Sites(**state["sites"])
        return cls(replace(estimate_from_json(state, schema, runs), sites=sites), runs)


def _improved(likelihood: Likelihood, start: np.ndarray) -> Estimate:
    options = OptimiserOptions(_REFIT_ITERATIONS, _REFIT_TOLERANCE)
    point = descend(PenalisedLikelihood(likelihood), start, options)[0]
    return Estimate(likelihood.structure, start if point is None else point.theta, sites=likelihood.sites)
