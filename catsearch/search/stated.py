"""One stated structure, with no search."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Schema
from catsearch.errors import CatSearchWarning, InputError
from catsearch.estimation.fit import Effort, Fit, fit
from catsearch.estimation.loo import LeaveOneOutError, residual_scale
from catsearch.estimation.nsga2 import Tradeoff, nsga2
from catsearch.estimation.optimiser import minimise
from catsearch.estimation.penalised import Penalised
from catsearch.estimation.robust import Robust
from catsearch.estimation.starts import cold_starts, inherited_starts
from catsearch.gp.compiled import one_thread
from catsearch.gp.layout import CORE, Key
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.kernels import CompoundSymmetry, Structure
from catsearch.model.calibration import Calibration
from catsearch.model.ensemble import Ensemble
from catsearch.model.fitted import Estimate, Model
from catsearch.search.candidates import Candidate
from catsearch.search.leaderboard import leaderboard
from catsearch.search.record import provenance
from catsearch.space.definition import Estimation
from catsearch.space.hints import LevelHints


@dataclass(frozen=True)
class Settings:
    restricted: bool = True
    shrinkage: bool = True
    n_starts: int = 4
    effort: Effort = Effort(100, 0.005, heat=12)  # noqa: RUF009  (immutable)
    seed: int = 0
    lengths: tuple[tuple[int, float], ...] = ()  # fixed length-scales of the core, relative to the range
    estimation: str = "likelihood"  # a key of ESTIMATORS
    population: int = 80
    generations: int = 50
    floors: Estimation = Estimation()  # noqa: RUF009  (immutable)


class Estimated(NamedTuple):
    fit: Fit
    calibration: Calibration = Calibration()
    tradeoff: Tradeoff | None = None


def _objective(likelihood: Likelihood, settings: Settings, kind: type[Penalised] = Penalised) -> Penalised:
    objective = kind(likelihood, settings.shrinkage)
    for j, length in settings.lengths:
        span = likelihood.layout.blocks[Key("length", CORE, j)]
        objective.lower[span] = objective.upper[span] = np.log(length)
    return objective


def fit_stated(structure: Structure, runs: Runs, settings: Settings) -> tuple[Likelihood, Fit]:
    """From cold starts, and from the curves of a first fit with compound symmetry."""
    likelihood = Likelihood(structure, runs, settings.restricted)
    starts = cold_starts(likelihood.layout, settings.n_starts, np.random.default_rng(settings.seed))
    plain = {
        f: CompoundSymmetry(n_levels=kernel.n_levels)
        for f, kernel in structure.core.levels
        if kernel.size > 1
    }
    with np.errstate(all="ignore"):
        if plain:
            simpler = structure.with_core(structure.core.with_levels(plain))
            parent, first = fit_stated(simpler, runs, replace(settings, n_starts=2, effort=Effort(25, 0.1)))
            posterior = Posterior(parent, first.theta)
            hints = [LevelHints(posterior, f) for f in range(len(runs.n_levels))]
            starts = (
                inherited_starts(likelihood.layout, first, parent.layout, lambda f: hints[f].views)
                + starts[:-1]
            )
        return likelihood, fit(_objective(likelihood, settings), starts, settings.effort)


def _moved(likelihood: Likelihood, optimum: Fit, theta: np.ndarray, settings: Settings) -> Fit:
    """The scores at another theta. The evidence belongs to the structure, so it stays."""
    scored = fit(_objective(likelihood, settings), [theta], Effort(0))
    return replace(scored, log_evidence=optimum.log_evidence, steps=optimum.steps)


def _least(objective: Penalised, optimum: Fit, settings: Settings) -> np.ndarray:
    """Another objective's minimum, sought from the likelihood's and from cold starts."""
    cold = cold_starts(objective.likelihood.layout, settings.n_starts, np.random.default_rng(settings.seed))
    iterations, tolerance = settings.effort.iterations, settings.effort.tolerance
    reached = [minimise(objective, start, iterations, tolerance)[0] for start in (optimum.theta, *cold[:-1])]
    if not (points := [point for point in reached if point is not None]):
        raise FloatingPointError(f"the {settings.estimation} criterion has no value at any start")
    return min(points, key=lambda point: point.value).theta


def _by_robust_prior(likelihood: Likelihood, optimum: Fit, settings: Settings) -> Estimated:
    theta = _least(_objective(likelihood, settings, Robust), optimum, settings)
    # Student's law comes from integrating the variance out, which known noise rules out.
    degrees = None if likelihood.known_noise else float(likelihood.freedom)
    return Estimated(_moved(likelihood, optimum, theta, settings), Calibration(degrees=degrees))


def _by_leave_one_out(likelihood: Likelihood, optimum: Fit, settings: Settings) -> Estimated:
    objective = _objective(LeaveOneOutError(likelihood.structure, likelihood.runs), settings)
    transform = likelihood.layout.output
    objective.lower[transform] = objective.upper[transform] = optimum.theta[transform]
    result = _moved(likelihood, optimum, _least(objective, optimum, settings), settings)
    # Known noise already fixes the scale.
    scale = 1.0 if likelihood.known_noise else residual_scale(result.loo_scores)
    return Estimated(replace(result, loo_scores=result.loo_scores / scale), Calibration(scale))


def _by_nsga2(likelihood: Likelihood, optimum: Fit, settings: Settings) -> Estimated:
    tradeoff = nsga2(
        _objective(likelihood, settings), optimum.theta, settings.population, settings.generations,
        settings.seed, **settings.floors.model_dump(),
    )  # fmt: skip
    return Estimated(_moved(likelihood, optimum, tradeoff.theta, settings), tradeoff=tradeoff)


# Each sets out from the likelihood's optimum.
ESTIMATORS: dict[str, Callable[[Likelihood, Fit, Settings], Estimated]] = {
    "likelihood": lambda likelihood, optimum, settings: Estimated(optimum),
    "nsga2": _by_nsga2,
    "robust": _by_robust_prior,
    "loo": _by_leave_one_out,
}


def stated_model(structure: Structure, schema: Schema, runs: Runs, settings: Settings) -> Model:
    began = time.perf_counter()
    with one_thread(), np.errstate(all="ignore"):
        try:
            likelihood, optimum = fit_stated(structure, runs, settings)
            estimator = ESTIMATORS[settings.estimation if np.ptp(runs.y) > 0 else "likelihood"]
            result, calibration, tradeoff = estimator(likelihood, optimum, settings)
        except FloatingPointError as error:
            remedy = (
                "Try it with more runs or a simpler trend" if structure.nugget else "Try it with a nugget"
            )
            raise InputError(f"This model cannot be fitted: {error}. {remedy}.") from error
        result = replace(result, seconds=time.perf_counter() - began)
        candidate = Candidate(structure, (), result, result.log_evidence)
        board, front = leaderboard([candidate], schema, {candidate: {"weight": 1.0}}, None)
        ensemble = Ensemble([Posterior(likelihood, result.theta)], np.ones(1), calibration)
    record = provenance(runs, seed=settings.seed, seconds=result.seconds, front_criteria=list(front))
    model = Model(
        schema, runs, ensemble, [0], board, {0: Estimate(structure, result.theta)}, provenance=record
    )
    if tradeoff is not None:
        model.tables["nsga2_front"] = tradeoff.front
        if not tradeoff.floor_met:
            model.notes.append(tradeoff.failure)
            warnings.warn(tradeoff.failure, CatSearchWarning, stacklevel=3)
    return model
