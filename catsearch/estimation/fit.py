"""Fit one structure from several starts, and score the result in closed form."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from catsearch import heuristics
from catsearch.clock import UNLIMITED, Clock
from catsearch.estimation.optimiser import Iterate, minimise
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.gp import criteria
from catsearch.gp.crossvalidation import leave_one_out_with_refit, left_out, run_scores
from catsearch.gp.estimate import Estimate
from catsearch.gp.likelihood import Likelihood, State
from catsearch.gp.links import Sites, log_normal
from catsearch.gp.sites import settle
from catsearch.kernels import Structure


class OptimiserOptions(NamedTuple):
    """How long one fit may go on."""

    iterations: int = 60
    tolerance: float = 0.02  # on the log-likelihood
    warm_up: int = 5  # iterations that each of several starts gets before the best goes on alone
    hopeless: float = -np.inf  # stop once the evidence seems unable to reach this
    clock: Clock = UNLIMITED


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted structure, light enough to keep hundreds of. Its scores are for choosing only."""

    structure: Structure
    theta: np.ndarray
    log_evidence: float
    nll: float  # unrestricted, of y over its standard deviation
    n_parameters: int
    loo_errors: np.ndarray  # y less its leave-one-out median, over the standard deviation of y
    loo_scores: np.ndarray  # standardised leave-one-out residuals
    corrected_error: float  # mean square of `loo_errors`, had the hyperparameters been estimated again
    loo_log_density: np.ndarray  # of each result in the units of `loo_errors`, corrected for leverage
    misfit: float  # the mean square of those residuals before standardising, over the core's variance
    core_variance: float
    sites: Sites | None
    steps: int
    seconds: float
    status: str  # "converged", "iteration limit", "abandoned" as hopeless, or "out of time"

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.structure, self.theta, sites=self.sites)

    @cached_property
    def loo_q2(self) -> float:
        return float(1 - np.mean(self.loo_errors**2))

    @property
    def n_rows(self) -> int:
        return len(self.loo_errors)

    @cached_property
    def loo_log_score(self) -> float:
        return float(self.loo_log_density.sum())

    @cached_property
    def loo_iae(self) -> float:
        return criteria.iae(criteria.central_levels(self.loo_scores))

    @property
    def bic(self) -> float:
        return criteria.bic(self.nll, self.n_parameters, self.n_rows)


def descend(
    objective: PenalisedLikelihood, start: np.ndarray, options: OptimiserOptions
) -> tuple[Iterate | None, int, str]:
    """As `minimise`. Where there are sites, it takes turns with settling them."""
    likelihood = objective.likelihood

    def give_up(iteration: int, point: Iterate, pace: float) -> str | None:
        if options.clock.expired():
            return "out of time"
        reach = pace * min(options.iterations - iteration, heuristics.HOPELESS_HORIZON)
        is_judged = iteration % 3 == 2 and options.hopeless > -np.inf
        if is_judged and objective.log_evidence(point) + reach < options.hopeless:
            return "abandoned"
        return None

    if not likelihood.has_sites:
        return minimise(objective, start, options.iterations, options.tolerance, give_up)
    theta, steps, status = np.clip(start, objective.lower, objective.upper), 0, "converged"
    settle(likelihood, theta, update=options.iterations > 0)
    iterations = -(-options.iterations // 2)
    for _ in range(heuristics.SITE_ROUNDS if iterations else 0):
        point, spent, status = minimise(objective, theta, iterations, options.tolerance, give_up)
        if point is None:
            break
        theta, steps = point.theta, steps + spent
        settle(likelihood, theta)
        if spent <= 3 or status in ("abandoned", "out of time"):
            break
    return minimise(objective, theta, 0, options.tolerance)[0], steps, status


def fit(objective: PenalisedLikelihood, starts: list[np.ndarray], options: OptimiserOptions) -> Fit:
    """Raises FloatingPointError if no start gives a covariance matrix that can be factorised."""
    began, steps, likelihood, best = time.perf_counter(), 0, objective.likelihood, starts[0]
    if len(starts) > 1:
        reached, first_sites = [], likelihood.sites
        for start in starts:
            likelihood.use(first_sites)
            point, spent, _ = descend(objective, start, options._replace(iterations=options.warm_up))
            steps += spent
            reached.append(
                (np.inf, start, None) if point is None else (point.value, point.theta, likelihood.sites)
            )
            if options.clock.expired():
                break
        _, best, sites = min(reached, key=lambda found: found[0])
        likelihood.use(sites)
    point, spent, status = descend(objective, best, options)
    if point is None:
        raise FloatingPointError("the covariance matrix cannot be factorised at any start")
    if options.clock.expired():
        status = "out of time"
    return _scored(objective, point, steps + spent, began, status)


def rescored(objective: PenalisedLikelihood, earlier: Fit, theta: np.ndarray) -> Fit:
    """A fit's scores at another theta. The evidence belongs to the structure, so it stays."""
    objective.likelihood.use(earlier.sites if earlier.n_rows == len(objective.likelihood.runs) else None)
    scored = fit(objective, [theta], OptimiserOptions(iterations=0))
    kept = ("log_evidence", "steps", "seconds", "status")
    return replace(scored, **{name: getattr(earlier, name) for name in kept})


def _scored(objective: PenalisedLikelihood, point: Iterate, steps: int, began: float, status: str) -> Fit:
    likelihood: Likelihood = objective.likelihood
    layout, state, runs = likelihood.layout, point.state, likelihood.runs
    residual, variance, leverage = leave_one_out_with_refit(likelihood, state)
    errors, standardised, log_densities = run_scores(
        likelihood, state, left_out(likelihood, state, residual, variance)
    )
    corrected = run_scores(likelihood, state, left_out(likelihood, state, residual, variance, leverage))
    evidence = objective.log_evidence(point)
    if (rows := likelihood.gaussian & (runs.sides != 0)).any():
        # A result on a limit has a probability, where this likelihood gave it a density without bound.
        slopes = likelihood.transform(point.theta).forward(runs.y[rows])[1] * runs.deviation
        evidence += np.sum(log_densities[rows] - np.log(slopes) - log_normal(residual[rows], variance[rows]))
    evidence -= _credit_for_repeats(likelihood, state, log_densities)
    if not (np.isfinite(evidence) and np.isfinite([errors, leverage]).all()):
        raise FloatingPointError("the fitted model gives scores that are not finite")
    return Fit(
        structure=likelihood.structure,
        theta=point.theta,
        log_evidence=evidence,
        nll=likelihood.plain_nll(state),
        n_parameters=layout.n_free + len(likelihood.basis) + int(not likelihood.noise.fixes_scale),
        loo_errors=errors,
        loo_scores=standardised,
        corrected_error=float(np.mean(likelihood.runs.weights * (errors / (1 - leverage)) ** 2)) + 1e-18,
        loo_log_density=corrected.log_densities,
        misfit=float(residual**2 @ likelihood.gaussian / max(likelihood.gaussian.sum(), 1) / state.variance),
        core_variance=state.variance,
        sites=likelihood.sites,
        steps=steps,
        seconds=time.perf_counter() - began,
        status=status,
    )


def _credit_for_repeats(likelihood: Likelihood, state: State, left_out_densities: np.ndarray) -> float:
    """What the evidence gains by giving repeated results a probability above 1.

    Rounded results repeat by chance. A structure that pairs those runs up would predict them exactly, and
    win with densities that have no bound. So would a transform that stretches the scale where results pile
    up, as on a plateau, and its steep inverse would then ruin the means.
    """
    runs = likelihood.runs
    if not (rows := runs.repeat_steps > 0).any():
        return 0.0
    # The likelihood is the product of each run's density given the runs before it.
    roots, slopes = state.factor.diagonal(), likelihood.transform(state.theta).forward(runs.y)[1]
    in_turn = log_normal(state.whitened[-1], state.variance) + np.log(slopes * runs.deviation / roots)
    stretch = np.log(slopes) - np.log(slopes[~runs.piled_up]).mean()
    from_spike = (np.maximum(stretch, 0) * runs.piled_up)[rows]
    log_densities = np.where(likelihood.gaussian, in_turn, left_out_densities)[rows]
    above_one = log_densities + np.log(runs.repeat_steps[rows] / runs.deviation)
    return float(np.sum(np.maximum(above_one, from_spike)))
