"""A Gaussian process as a member."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.estimation.optimiser import minimise
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.estimation.starts import cold_starts
from catsearch.gp.crossvalidation import leave_one_out_with_refit
from catsearch.gp.estimate import Estimate, estimate_from_json, estimate_to_json
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.kernels import CompoundSymmetry, Structure, Term
from catsearch.kernels.factorised import correlation_of
from catsearch.members.base import LeftOut, Member, register_member

_REFIT_ITERATIONS, _REFIT_TOLERANCE = 12, 0.05
_JITTER_WORTH_A_NOTE = 1e-10


@register_member("gp")
class GaussianProcess(Member):
    """An estimate, conditioned on some runs. Raises FloatingPointError if that cannot be done."""

    def __init__(self, estimate: Estimate, runs: Runs) -> None:
        super().__init__(runs)
        self.estimate = estimate
        self.posterior: Posterior = estimate.posterior(runs)
        self.transform = self.posterior.transform

    @classmethod
    def fit(cls, runs: Runs, seed: int) -> Self:
        """The plain Gaussian process. The search makes all others from estimates."""
        levels = tuple((f, CompoundSymmetry(n_levels=runs.n_levels[f])) for f in runs.varying_factors)
        likelihood = Likelihood(Structure((Term("matern52", runs.varying_inputs, levels),)), runs)
        start = cold_starts(likelihood.layout, 1, np.random.default_rng(seed))[0]
        return cls(_improved(likelihood, start), runs)

    def refit(self, runs: Runs, reestimate: bool = True) -> Member:
        estimate = self.estimate
        if not self.transform.output.applies(runs.y):
            return self
        if reestimate:
            estimate = _improved(Likelihood(estimate.structure, runs), estimate.theta)
        return GaussianProcess(estimate, runs)

    def predict(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        return self.posterior.predict(points)

    def mean(self, points: Points) -> np.ndarray:
        return self.posterior.mean(points)

    def noise_variance(self, points: Points) -> np.ndarray:
        return np.full(points.n_rows, self.posterior.noise_variance)

    def covariance(self, points: Points, others: Points | None = None) -> np.ndarray:
        return self.posterior.covariance(points, others)

    @cached_property
    def left_out(self) -> LeftOut:
        state = self.posterior.state
        residual, variance, leverage = leave_one_out_with_refit(self.posterior.likelihood, state)
        return LeftOut(state.t - residual / (1 - leverage), variance / (1 - leverage), leverage)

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
        return estimate_to_json(self.estimate, schema, self.runs)

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, runs: Runs) -> Self:
        return cls(estimate_from_json(state, schema, runs), runs)


def _improved(likelihood: Likelihood, start: np.ndarray) -> Estimate:
    point = minimise(PenalisedLikelihood(likelihood), start, _REFIT_ITERATIONS, _REFIT_TOLERANCE)[0]
    return Estimate(likelihood.structure, start if point is None else point.theta)
