"""Constrained NSGA-II (Marrel and Iooss 2024): likelihood against leave-one-out IAE, under a floor on Q².

Exact data give optima far too thin to hit in the parameters' own box. So the search runs on
u = H^½ (theta - optimum), with H the curvature there: a step of length r costs about r²/2 in likelihood,
whatever its direction.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catsearch.clock import UNLIMITED, Clock
from catsearch.estimation.floors import DEFAULT_FLOORS, GENERATIONS, POPULATION, Floors
from catsearch.estimation.penalised import PenalisedLikelihood
from catsearch.gp import criteria
from catsearch.gp.crossvalidation import leave_one_out, left_out, run_scores

REACH = 6.0  # half the width of the box of u
_LEAST_CURVATURE = 1.0  # keeps the box finite along parameters that the data do not settle
_FAILED = (1e30, 1.0, 1e30)  # finite, because pymoo can rank NaN first


class Tradeoff(NamedTuple):
    """The front, by rising `nll`. It always holds the optimum's row, dominated or not."""

    front: pd.DataFrame  # nll (with the priors' penalty, if any), loo_iae, loo_q2, chosen, feasible, optimum
    thetas: np.ndarray  # one for each row
    theta: np.ndarray  # the chosen one
    floor_met: bool  # if not, the chosen point is the one with the best Q²
    q2_floor: float
    evaluations: int
    cut_short: bool  # by the deadline

    @property
    def failure(self) -> str:
        """What to tell the user when the floor was not met."""
        return (
            f"The model fails the floor of {self.q2_floor:.6g} on Q²: the best leave-one-out Q² found is "
            f"{self.front['loo_q2'].max():.6g}, and that point is used. Add runs, or lower the floor."
        )


class _Archive:
    """Every point tried, with its objective, its IAE and its mean squared error over the variance of y."""

    def __init__(self, objective: PenalisedLikelihood, clock: Clock) -> None:
        self.objective, self.clock, self.cut_short = objective, clock, False
        self.tried: dict[bytes, tuple[np.ndarray, tuple[float, float, float]]] = {}

    def score(self, theta: np.ndarray) -> tuple[float, float, float]:
        if (key := theta.tobytes()) not in self.tried:
            self.cut_short = bool(self.tried) and self.clock.expired()
            if self.cut_short:
                return _FAILED
            self.tried[key] = theta, self._measure(theta)
        return self.tried[key][1]

    def _measure(self, theta: np.ndarray) -> tuple[float, float, float]:
        value, state = self.objective.value(theta)
        if state is None:
            return _FAILED
        likelihood = self.objective.likelihood
        found = run_scores(likelihood, state, left_out(likelihood, state, *leave_one_out(likelihood, state)))
        scores = (
            value,
            criteria.iae(criteria.central_levels(found.standardised)),
            float(np.mean(found.errors**2)),
        )
        return scores if np.isfinite(scores).all() else _FAILED


def nsga2(
    objective: PenalisedLikelihood,
    optimum: np.ndarray,
    population: int = POPULATION,
    generations: int = GENERATIONS,
    seed: int = 0,
    clock: Clock = UNLIMITED,
    *,
    floors: Floors = DEFAULT_FLOORS,
    stop_at_floor: bool = False,
) -> Tradeoff:
    """Search around the optimum of `objective`. The first population counts as a generation.

    With `stop_at_floor`, nothing is searched if the default rule would accept the optimum itself.
    Raises FloatingPointError if the optimum has no scores.
    """
    archive, choose = _Archive(objective, clock), floors.choose
    noise_floor = criteria.iae_noise_floor(len(objective.likelihood.runs))
    with np.errstate(all="ignore"):
        if (first := archive.score(optimum)) == _FAILED:
            raise FloatingPointError("the likelihood's optimum gives scores that are not finite")
        ceiling = floors.error_ceiling(first[2])
        settled = (
            stop_at_floor and choose == "noise_floor" and first[1] <= noise_floor and first[2] <= ceiling
        )
        # A parameter that a bound holds, or that the user fixed, stays where it is.
        free = np.flatnonzero((objective.lower < optimum) & (optimum < objective.upper))
        if len(free) and not settled:
            _evolve(
                archive, _placer(objective, optimum, free), len(free), ceiling, population, generations, seed
            )
    return _tradeoff(archive, ceiling, choose, noise_floor)


def _placer(
    objective: PenalisedLikelihood, optimum: np.ndarray, free: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """The map from rows of u to rows of theta."""
    state = objective.value(optimum)[1]
    assert state is not None
    values, vectors = np.linalg.eigh(np.nan_to_num(objective.slopes(state)[1][np.ix_(free, free)]))
    root = np.zeros((len(free), len(optimum)))
    root[:, free] = (vectors / np.sqrt(np.maximum(values, _LEAST_CURVATURE))) @ vectors.T
    # Crossover can return a parent with round-off added, which should not count as another point.
    return lambda u: np.clip(optimum + np.round(u, 6) @ root, objective.lower, objective.upper)


def _first_population(size: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """The optimum, and a Latin hypercube drawn in towards it: in many dimensions all of a box is far."""
    cells = rng.permuted(np.tile(np.arange(size - 1), (dimensions, 1)), axis=1).T
    u = 2 * (cells + rng.random(cells.shape)) / (size - 1) - 1
    lengths = np.geomspace(1, REACH + np.sqrt(dimensions), size - 1)
    u *= (lengths / np.linalg.norm(u, axis=1))[:, None]
    return np.vstack([np.zeros(dimensions), np.clip(u, -REACH, REACH)])


def _evolve(
    archive: _Archive, place: Callable[[np.ndarray], np.ndarray], dimensions: int, ceiling: float,
    population: int, generations: int, seed: int,
) -> None:  # fmt: skip
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem

    class Hyperparameters(Problem):
        def _evaluate(self, u: np.ndarray, out: dict[str, Any], *_: Any, **__: Any) -> None:
            scores = np.array([archive.score(theta) for theta in place(u)])
            out["F"], out["G"] = scores[:, :2], scores[:, 2] - min(ceiling, _FAILED[2] / 2)

    problem = Hyperparameters(n_var=dimensions, n_obj=2, n_ieq_constr=1, xl=-REACH, xu=REACH)
    first = _first_population(population, dimensions, np.random.default_rng(seed))
    # The archive answers for repeated points, more cheaply than pymoo can breed others.
    algorithm = NSGA2(population, first, eliminate_duplicates=False)
    algorithm.setup(problem, termination=("n_gen", generations), seed=seed)
    while algorithm.has_next() and not archive.cut_short:
        algorithm.next()


def _tradeoff(archive: _Archive, ceiling: float, choose: str, noise_floor: float) -> Tradeoff:
    thetas, scores = map(
        np.array, zip(*(pair for pair in archive.tried.values() if pair[1] != _FAILED), strict=True)
    )
    nll, iae, error = scores.T
    feasible = error <= ceiling
    floor_met = bool(feasible.any())
    order = np.lexsort([iae, nll])
    rivals = order[feasible[order]] if floor_met else order
    front = rivals[iae[rivals] < np.minimum.accumulate(np.r_[np.inf, iae[rivals]])[:-1]]
    chosen = front[_pick(scores[front, :2], choose, noise_floor)] if floor_met else np.argmin(error)
    rows = order[np.isin(order, np.r_[0, chosen, front])]
    table = pd.DataFrame(
        {
            "nll": nll[rows],
            "loo_iae": iae[rows],
            "loo_q2": 1 - error[rows],
            "chosen": rows == chosen,
            "feasible": feasible[rows],
            "optimum": rows == 0,
        }
    )
    return Tradeoff(
        table, thetas[rows], thetas[chosen], floor_met, 1 - ceiling, len(archive.tried), archive.cut_short
    )


def _pick(front: np.ndarray, rule: str, noise_floor: float) -> int:
    """A row of a front of (nll, IAE), along which nll rises and IAE falls."""
    if rule == "centre":
        scaled = (front - front[0]) / np.maximum(np.ptp(front, axis=0), 1e-300)
        return int(np.argmin(np.linalg.norm(scaled[:, None] - scaled, axis=2).sum(axis=1)))
    # An IAE below the noise floor is luck with these runs, and not worth any likelihood.
    enough = {"likelihood": np.inf, "noise_floor": noise_floor, "iae": 0.0}[rule]
    return int(np.argmax(front[:, 1] <= max(enough, front[-1, 1])))
