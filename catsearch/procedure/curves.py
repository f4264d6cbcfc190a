"""From curves to a model of them. One function chooses the basis and fits its scores, in every fold too."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from catsearch.clock import Clock
from catsearch.curves.basis import Basis, recipes
from catsearch.curves.model import Curves, HeldOutCurves
from catsearch.curves.table import Axis
from catsearch.data.dataset import Dataset
from catsearch.data.runs import Runs
from catsearch.ensemble.calibration import Calibration
from catsearch.gp import criteria
from catsearch.gp.threads import one_thread
from catsearch.members import GaussianProcess
from catsearch.model.fitted import Model
from catsearch.procedure import presets
from catsearch.procedure.calibrate import optimism
from catsearch.procedure.fitting import searched_model
from catsearch.procedure.result import Request
from catsearch.procedure.splits import Split, own_splits
from catsearch.procedure.workers import count_workers, in_background
from catsearch.space.bound import BoundSpace
from catsearch.space.definition import SearchSpace

_ROWS_FOR_CHOICE, _POINTS_FOR_SCORES = 300, 400
_FEWEST_TRIALS, _FOLD_SHARE = 3, 0.3
_WORTH_DIRECTIONS = 0.1  # of the largest error that any score causes
_HANDICAP = 1.25  # on the squared error, for each step beyond plain components, since pilots are noisy
_EXAMPLES = (0.1, 0.35, 0.6, 0.8, 0.95, 1.0)  # quantiles of the held-out curves' errors


def _left_out(dataset: Dataset, runs: Runs) -> np.ndarray:
    """Each result as predicted without it by the best of two quick fits: as it is, and on log scales."""
    space, found = BoundSpace(SearchSpace(), dataset.schema, runs), []
    logged = replace(space.plain, output="log", logged=space.loggable)
    for structure in [space.plain, *[logged] * ("log" in space.outputs)]:
        with suppress(FloatingPointError):
            member = GaussianProcess.fit(runs, 0, structure)
            found.append(np.clip(member.transform.inverse(member.left_out.mean), *runs.limits))
    return min(
        found,
        key=lambda predicted: np.sum((predicted - runs.y) ** 2),
        default=np.full(len(runs), runs.y.mean()),
    )


def _pilot(basis: Basis, dataset: Dataset, runs: Runs, curves: np.ndarray) -> tuple[float, np.ndarray]:
    """The leave-one-out error of the curves under plain models, and the part that each score causes."""
    scores = basis.encode(curves)
    predicted = np.column_stack(
        [_left_out(dataset, replace(runs, y=y)) if np.ptp(y) else y for y in scores.T]
    )
    exact = basis.decode(scores)
    caused = [
        np.mean((basis.decode(np.where(axis, predicted, scores)) - exact) ** 2)
        for axis in np.eye(len(scores.T))
    ]
    return float(np.mean((basis.decode(predicted) - curves) ** 2)), np.array(caused) / (max(caused) or 1.0)


def _parts(
    dataset: Dataset, curves: np.ndarray, request: Request, trials: int, clock: Clock
) -> tuple[Basis, tuple[Model, ...]]:
    """The best basis, and a search for each score, whose length follows the error that the score causes."""
    runs = dataset.runs
    rows = np.arange(len(runs))[:: -(-len(runs) // _ROWS_FOR_CHOICE)]
    sample = curves[rows][:, :: -(-curves.shape[1] // _POINTS_FOR_SCORES)]
    with one_thread(), np.errstate(all="ignore"):
        pilots = {
            recipe: _pilot(Basis.of(sample, recipe), dataset, runs.take(rows), sample)
            for recipe in recipes(curves)
        }
        recipe = min(pilots, key=lambda recipe: float(f"{pilots[recipe][0] * _HANDICAP ** sum(recipe):.3g}"))
        basis = Basis.of(curves, recipe)
    needs, parts = np.r_[pilots[recipe][1], np.zeros(len(basis.names))], []
    for k, (name, scores) in enumerate(zip(basis.names, basis.encode(curves).T, strict=True)):
        changes = {
            "trials": max(round(trials * np.sqrt(needs[k])), min(_FEWEST_TRIALS, trials)),
            "networks": request.space.networks and bool(needs[k] >= _WORTH_DIRECTIONS),
            "ridges": request.space.ridges and bool(needs[k] >= _WORTH_DIRECTIONS),
            "outliers": False,  # every score must keep every run
        }
        left = max(clock.length - clock.elapsed(), 1e-3) / (len(basis.names) - k)
        own = Request(
            "fast",
            request.space.model_copy(update=changes),
            request.seed,
            left if request.time_limit else None,
        )
        schema = replace(dataset.schema, target=name)
        parts.append(searched_model(replace(dataset, schema=schema, runs=replace(runs, y=scores)), own))
    return basis, tuple(parts)


class _Predicted(NamedTuple):
    observed: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def _fold(model: _Fitter, dataset: Dataset, curves: np.ndarray, split: Split) -> tuple[np.ndarray, ...]:
    training = replace(dataset, runs=dataset.runs.only(split.training), index=dataset.index[split.training])
    return model(training, curves).moments(dataset.runs.points.take(split.held_out))


def _calibration(found: list[_Predicted], limits: tuple[float, float]) -> Calibration:
    """The map under which the 50% and the 95% intervals hold just that, over points that are on no limit."""
    y, mean, deviation = (np.concatenate(part).ravel() for part in zip(*found, strict=True))
    free = (y > limits[0]) & (y < limits[1]) & (deviation > 0)
    if not free.any():
        return Calibration()
    middle, far = np.quantile(np.abs(y - mean)[free] / deviation[free], [0.5, 0.95])
    near_score, far_score = ndtri([0.75, 0.975])

    def excess(tail: float) -> float:
        return float(np.sinh(tail * far_score) / np.sinh(tail * near_score) * middle - far)

    tail = 1e-3 if excess(1e-3) >= 0 else 1.0 if excess(1.0) <= 0 else brentq(excess, 1e-3, 1.0)
    return Calibration(float(far * tail / np.sinh(tail * far_score)) or 1.0, float(tail))


def _held_out(model: Curves, folds: list[_Predicted]) -> HeldOutCurves:
    """Each fold's intervals are calibrated on the other folds alone."""
    ends, levels = [], []
    for k, (y, mean, deviation) in enumerate(folds):
        own = replace(model, calibration=_calibration(folds[:k] + folds[k + 1 :] or folds, model.limits))
        ends.append(own.quantiles(mean, deviation, np.array([0.025, 0.975])))
        normal = own.calibration.unstretch(np.abs(y - mean) / np.maximum(deviation, 1e-300))[0]
        levels.append(2 * ndtr(normal[(y > model.limits[0]) & (y < model.limits[1])]) - 1)
    (y, mean, _), (lower, upper) = (
        map(np.concatenate, zip(*folds, strict=True)),
        np.concatenate(ends).T.swapaxes(1, 2),
    )
    errors, spread = np.mean((y - mean) ** 2, axis=1), y.var(axis=0).mean()
    scores: dict[str, Any] = {
        "q2": float(1 - errors.mean() / spread) if spread else np.nan,
        "q2_peak": criteria.q2(np.abs(y).max(axis=1), np.abs(mean).max(axis=1)),
        "rmse": float(np.sqrt(errors.mean())),
        "coverage": float(np.mean((lower <= y) & (y <= upper))),
        "iae": criteria.iae(np.concatenate(levels)) if sum(map(len, levels)) else np.nan,
        "rows": len(y),
        "source": "outer folds",
    }
    shown = np.argsort(errors, kind="stable")[np.round(np.array(_EXAMPLES) * (len(y) - 1)).astype(int)]
    return HeldOutCurves(scores, np.stack([part[shown] for part in (y, mean, lower, upper)], axis=1))


class _Fitter(NamedTuple):
    """Plain data, so that it can be sent to workers."""

    axis: Axis
    request: Request
    bounds: tuple[float | None, float | None]
    trials: int
    clock: Clock
    seconds: float

    def __call__(self, dataset: Dataset, curves: np.ndarray) -> Curves:
        basis, parts = _parts(dataset, curves, self.request, self.trials, self.clock.from_now(self.seconds))
        low, high = self.bounds
        # Curves that never change sign are amounts, and a prediction must not either.
        low = (
            (0.0 if curves.min() >= 0 and curves.min() < 0.05 * curves.std() else -np.inf)
            if low is None
            else low
        )
        request, limits = self.request, (low, np.inf if high is None else high)
        asked: dict[str, Any] = {
            "preset": request.preset,
            "space": request.space.model_dump(mode="json"),
            "time_limit": request.time_limit,
        }
        asked["bounds"] = None if self.bounds == (None, None) else list(self.bounds)
        return Curves(self.axis, curves, basis, parts, Calibration(), limits, asked)


def curve_model(
    dataset: Dataset,
    curves: np.ndarray,
    axis: Axis,
    request: Request,
    n_jobs: int | None,
    progress: Callable[[str, float], None],
) -> Curves:
    """`dataset` holds the inputs, with any result and with the curves' bounds."""
    preset, clock, runs = presets.preset(request.preset), Clock.lasting(request.time_limit), dataset.runs
    trials = min(preset.search.trials, presets.PRESETS["balanced"].search.trials // 2)
    trials = trials if request.space.trials is None else request.space.trials
    splits = list(request.splits)
    if preset.fold and not splits and len(runs) >= 15:
        splits = own_splits(runs, presets.N_FOLDS, np.random.default_rng(request.seed))
    fit = _Fitter(axis, request, runs.bounds, trials, clock, clock.length * (0.4 if splits else 0.9))
    dataset = replace(dataset, runs=replace(runs, bounds=(None, None)))
    model = fit(dataset, curves)
    progress("search", 0.4)
    shorter = fit._replace(trials=round(_FOLD_SHARE * trials), seconds=clock.length / 2 / max(len(splits), 1))
    tasks = [partial(_fold, shorter, dataset, curves[split.training], split) for split in splits]
    folds = []
    with in_background(tasks, count_workers(n_jobs)) as results:
        for split, moments in zip(splits, results, strict=True):
            folds.append(_Predicted(curves[split.held_out], *moments))
            progress("validation", 0.4 + 0.6 * len(folds) / len(splits))
    # The runs' own residuals flatter the model, and the folds' are those of simpler models. So the wider
    # counts.
    with one_thread():
        mean, deviation = np.stack([part.ensemble.left_out().moments() for part in model.parts], axis=2)
    own = _calibration([_Predicted(curves, *model.basis.moments(mean, deviation))], model.limits)
    shortfall = np.exp(np.mean([optimism(part.ensemble) for part in model.parts]))
    choices = [own._replace(scale=own.scale * float(shortfall))]
    choices += [_calibration(folds, model.limits)] if folds else []
    calibration = max(choices, key=lambda one: float(one.stretch(np.array(1.96))))
    model = replace(model, calibration=calibration, held_out=_held_out(model, folds) if folds else None)
    progress("done", 1.0)
    return model
