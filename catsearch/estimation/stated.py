"""The four estimators of the hyperparameters of one stated structure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from catsearch.data.runs import Runs
from catsearch.estimation.fit import Fit, OptimiserOptions, fit, rescored
from catsearch.estimation.floors import DEFAULT_FLOORS, GENERATIONS, POPULATION, Floors
from catsearch.estimation.hints import LevelHints
from catsearch.estimation.loo import LeaveOneOutError, residual_scale
from catsearch.estimation.nsga2 import Tradeoff, nsga2
from catsearch.estimation.optimiser import minimise
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.estimation.robust import RobustPosterior
from catsearch.estimation.starts import cold_starts, inherited_starts
from catsearch.gp.layout import CORE, Key
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.kernels import CompoundSymmetry, Structure

_FIRST_FIT = OptimiserOptions(25, 0.1)
_RICH = 3  # times the starts and iterations


@dataclass(frozen=True)
class EstimationSettings:
    """How `GPRegressor` was asked to estimate."""

    restricted: bool = True
    shrinkage: bool = True
    n_starts: int = 4
    options: OptimiserOptions = OptimiserOptions(100, 0.005, warm_up=12)  # noqa: RUF009  (immutable)
    seed: int = 0
    lengths: tuple[tuple[int, float], ...] = ()  # fixed length-scales of the core, relative to the range
    estimation: str = "likelihood"  # a key of ESTIMATORS
    population: int = POPULATION
    generations: int = GENERATIONS
    floors: Floors = DEFAULT_FLOORS


class Estimated(NamedTuple):
    fit: Fit
    scale: float = 1.0  # on the predicted deviations
    degrees: float | None = None  # of Student's distribution, in place of the normal one
    tradeoff: Tradeoff | None = None


def _objective(
    likelihood: Likelihood,
    settings: EstimationSettings,
    kind: type[PenalisedLikelihood] = PenalisedLikelihood,
) -> PenalisedLikelihood:
    objective = kind(likelihood, settings.shrinkage)
    for j, length in settings.lengths:
        if span := likelihood.layout.blocks.get(Key("length", CORE, j)):
            objective.lower[span] = objective.upper[span] = np.log(length)
    return objective


def _simpler(structure: Structure) -> Structure | None:
    """The structure with compound symmetry for its level kernels, or else without its warps."""
    plain = {
        f: CompoundSymmetry(n_levels=kernel.n_levels)
        for f, kernel in structure.core.levels
        if kernel.size > 1
    }
    if plain:
        return structure.with_levels(plain)
    return replace(structure, warped=()) if structure.warped else None


def stated_starts(likelihood: Likelihood, settings: EstimationSettings) -> list[np.ndarray]:
    """Cold starts, and starts from the fit of a simpler structure, which is itself found in this way."""
    runs = likelihood.runs
    starts = cold_starts(likelihood.layout, settings.n_starts, np.random.default_rng(settings.seed))
    if (simpler := _simpler(likelihood.structure)) is None:
        return starts
    parent, first = fit_stated(simpler, runs, replace(settings, n_starts=2, options=_FIRST_FIT))
    posterior = Posterior(parent, first.theta)
    hints = [LevelHints(posterior, f) for f in range(len(runs.n_levels))]
    return inherited_starts(likelihood.layout, first, parent.layout, lambda f: hints[f].views) + starts[:-1]


def suited_to(structure: Structure, settings: EstimationSettings) -> EstimationSettings:
    """Sums and warps have many optima, so they get more starts, and each start is followed to its end."""
    if len(structure.terms) == 1 and not structure.warped:
        return settings
    iterations = settings.options.iterations
    options = settings.options._replace(warm_up=iterations, iterations=_RICH * iterations)
    return replace(settings, n_starts=_RICH * settings.n_starts, options=options)


def fit_stated(structure: Structure, runs: Runs, settings: EstimationSettings) -> tuple[Likelihood, Fit]:
    """The likelihood's optimum. Raises FloatingPointError if no start can be evaluated."""
    likelihood, settings = Likelihood(structure, runs, settings.restricted), suited_to(structure, settings)
    with np.errstate(all="ignore"):
        starts = stated_starts(likelihood, settings)
        return likelihood, fit(_objective(likelihood, settings), starts, settings.options)


def _moved(likelihood: Likelihood, optimum: Fit, theta: np.ndarray, settings: EstimationSettings) -> Fit:
    return rescored(_objective(likelihood, settings), optimum, theta)


def _least(objective: PenalisedLikelihood, optimum: Fit, settings: EstimationSettings) -> np.ndarray:
    """Another objective's minimum, sought from the likelihood's and from cold starts."""
    cold = cold_starts(objective.likelihood.layout, settings.n_starts, np.random.default_rng(settings.seed))
    iterations, tolerance = settings.options.iterations, settings.options.tolerance
    reached = [minimise(objective, start, iterations, tolerance)[0] for start in (optimum.theta, *cold[:-1])]
    if not (points := [point for point in reached if point is not None]):
        raise FloatingPointError(f"the {settings.estimation} criterion has no value at any start")
    return min(points, key=lambda point: point.value).theta


def _by_robust_prior(likelihood: Likelihood, optimum: Fit, settings: EstimationSettings) -> Estimated:
    theta = _least(_objective(likelihood, settings, RobustPosterior), optimum, settings)
    # Student's distribution comes from integrating the variance out, which known noise rules out.
    degrees = None if likelihood.noise.fixes_scale else float(likelihood.freedom)
    return Estimated(_moved(likelihood, optimum, theta, settings), degrees=degrees)


def _by_leave_one_out(likelihood: Likelihood, optimum: Fit, settings: EstimationSettings) -> Estimated:
    objective = _objective(LeaveOneOutError(likelihood.structure, likelihood.runs), settings)
    objective.likelihood.use(likelihood.sites)
    transform = likelihood.layout.output
    objective.lower[transform] = objective.upper[transform] = optimum.theta[transform]
    result = _moved(likelihood, optimum, _least(objective, optimum, settings), settings)
    # Known noise already fixes the scale.
    scale = 1.0 if likelihood.noise.fixes_scale else residual_scale(result.loo_scores)
    return Estimated(replace(result, loo_scores=result.loo_scores / scale), scale)


def _by_nsga2(likelihood: Likelihood, optimum: Fit, settings: EstimationSettings) -> Estimated:
    tradeoff = nsga2(
        _objective(likelihood, settings), optimum.theta, settings.population, settings.generations,
        settings.seed, floors=settings.floors,
    )  # fmt: skip
    return Estimated(_moved(likelihood, optimum, tradeoff.theta, settings), tradeoff=tradeoff)


# Each sets out from the likelihood's optimum.
ESTIMATORS: dict[str, Callable[[Likelihood, Fit, EstimationSettings], Estimated]] = {
    "likelihood": lambda likelihood, optimum, settings: Estimated(optimum),
    "nsga2": _by_nsga2,
    "robust": _by_robust_prior,
    "loo": _by_leave_one_out,
}
