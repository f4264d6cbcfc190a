"""The estimator of one stated structure."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError

from catsearch.data.columns import as_label
from catsearch.data.runs import Bounds, Runs
from catsearch.data.schema import Schema
from catsearch.errors import InputError
from catsearch.estimators.base import Regressor, read_table, seed_from
from catsearch.gp.layout import CORE, Key
from catsearch.kernels import Factor, LevelKernel, Structure, Term, level_kernel
from catsearch.kernels.base import check_choice, check_count
from catsearch.kernels.outputs import OUTPUTS
from catsearch.model.fitted import Model
from catsearch.search.stated import ESTIMATORS, Settings, stated_model
from catsearch.space.definition import Estimation


class GPRegressor(Regressor):
    """One Gaussian process: a numeric kernel times a level kernel for each factor, with no search.

    Parameters
    ----------
    kernel : "matern52", "matern32", "matern12" or "gaussian"
    levels : name, LevelKernel, or a mapping from factors to either, optional
        Factors that are left out get compound symmetry.
    estimation : "likelihood", "nsga2", "robust" or "loo"
        Constrained NSGA-II, the jointly robust prior with Student's law, or the least leave-one-out
        error. See docs/estimation.md.
    trend : "constant", "linear" or "quadratic"
    nugget : bool
        Whether noise is estimated. Ignored when `fit` is given `noise_std`.
    output : "none", "log", "power", "bounded" or "asinh"
    log_inputs : bool
        Read the positive inputs on a log scale.
    restricted : bool
        Use the restricted likelihood. The robust prior always does.
    shrinkage : bool
        Use the search's priors on the hyperparameters. False gives plain maximum likelihood.
    length_scales : mapping from inputs to lengths, optional
        Fixed, in each input's own units, or in those of its natural log if it is logged.
    n_starts : int
    categorical, bounds, random_state
        As in `CatSearchRegressor`.
    population, generations : int
        The size of NSGA-II's search.
    q2_floor, q2_drop, q2_ratio, error_ratio : float
        NSGA-II's floors on leave-one-out Q², which all hold: an absolute one, then the loss, the share
        kept and the growth in error that are allowed relative to the likelihood's optimum.
    choose : "noise_floor", "likelihood", "iae" or "centre"
        The rule that picks a point of NSGA-II's front.
    """

    def __init__(
        self,
        kernel: str = "matern52",
        levels: Mapping[str, str | LevelKernel] | str | LevelKernel | None = None,
        estimation: str = "likelihood",
        trend: str = "constant",
        nugget: bool = True,
        output: str = "none",
        log_inputs: bool = False,
        restricted: bool = True,
        shrinkage: bool = True,
        length_scales: Mapping[str, float] | None = None,
        n_starts: int = 4,
        categorical: Iterable[str | int] | None = None,
        bounds: Bounds | None = None,
        random_state: Any = 0,
        population: int = 80,
        generations: int = 50,
        q2_floor: float | None = None,
        q2_drop: float = 0.05,
        q2_ratio: float | None = None,
        error_ratio: float = 1.05,
        choose: str = "noise_floor",
    ) -> None:
        self.kernel = kernel
        self.levels = levels
        self.estimation = estimation
        self.trend = trend
        self.nugget = nugget
        self.output = output
        self.log_inputs = log_inputs
        self.restricted = restricted
        self.shrinkage = shrinkage
        self.length_scales = length_scales
        self.n_starts = n_starts
        self.categorical = categorical
        self.bounds = bounds
        self.random_state = random_state
        self.population = population
        self.generations = generations
        self.q2_floor = q2_floor
        self.q2_drop = q2_drop
        self.q2_ratio = q2_ratio
        self.error_ratio = error_ratio
        self.choose = choose

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """With the parameters that fitted it; for a searched model, those nearest to its core term."""
        if saved := model.provenance.get("parameters"):
            rebuilt = {"levels": _read_levels(saved["levels"]), "bounds": _bounds(model.runs)}
            return cls(**saved | rebuilt)._hold(model, model.provenance["named_columns"])
        posterior, factors = model.ensemble.leader, list(model.schema.factors.items())
        structure = posterior.structure
        return cls(
            kernel=structure.core.kernel,
            levels={factors[f][0]: kernel.unbind(factors[f][1]) for f, kernel in structure.core.levels},
            trend=structure.trend,
            nugget=structure.nugget,
            output=structure.output,
            log_inputs=bool(structure.logged),
            restricted=posterior.likelihood.restricted,
            categorical=list(model.schema.factors) or None,
            bounds=_bounds(model.runs),
            random_state=model.provenance["seed"],
        )._hold(model)

    def fit(self, X: Any, y: Any, noise_std: Any = None) -> Self:
        """`noise_std` is the known standard deviation of each run's noise, in the units of y."""
        check_choice("estimation", self.estimation, list(ESTIMATORS))
        check_count("n_starts", self.n_starts)
        check_count("population", self.population, 4)
        check_count("generations", self.generations)
        floors, given = self._floors(), self.categorical
        declared = [given] if isinstance(given, str | int) else [] if given is None else list(given)
        named = list(self.levels) if isinstance(self.levels, Mapping) else []
        schema, runs, notes = read_table(X, y, named + declared, noise_std, bounds=self.bounds)
        structure = self._structure(schema, runs)
        ranges = _ranges(structure, runs)
        stated = _by_name({} if self.length_scales is None else self.length_scales, schema)
        lengths = {schema.numeric_index(name): length for name, length in stated.items()}
        if not all(isinstance(length, Real) and 0 < float(length) < np.inf for length in lengths.values()):
            raise InputError(f"length_scales must be positive numbers; got {self.length_scales}.")
        fixed = tuple((j, length / ranges[j]) for j, length in lengths.items() if j in structure.inputs)
        settings = Settings(
            restricted=bool(self.restricted) or self.estimation == "robust",
            shrinkage=bool(self.shrinkage),
            n_starts=self.n_starts,
            seed=seed_from(self.random_state),
            lengths=fixed,
            estimation=self.estimation,
            population=self.population,
            generations=self.generations,
            floors=floors,
        )
        model = stated_model(structure, schema, runs, settings)
        model.notes[:0] = notes
        parameters = self.get_params(deep=False) | {
            "levels": _written_levels(self.levels, schema),
            "length_scales": stated or None,
            "categorical": declared or None,
            "random_state": settings.seed,
        }
        model.provenance |= {"parameters": _plain(parameters), "named_columns": hasattr(X, "columns")}
        return self._hold(model, hasattr(X, "columns"))

    def _floors(self) -> Estimation:
        try:
            return Estimation(**{name: getattr(self, name) for name in Estimation.model_fields})
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{fault['loc'][0]} is {fault['input']!r}. {fault['msg']}.") from None

    def _structure(self, schema: Schema, runs: Runs) -> Structure:
        levels, stated = [], _by_name(self.levels, schema) if isinstance(self.levels, Mapping) else None
        for f in runs.varying_factors:
            name = list(schema.factors)[f]
            kernel = self.levels or "cs" if stated is None else stated.get(name, "cs")
            kernel = kernel if isinstance(kernel, LevelKernel) else level_kernel(str(kernel))
            levels.append((f, kernel.bind(Factor(name, schema.factors[name]))))
        logged = tuple(j for j in runs.varying_inputs if self.log_inputs and runs.low[j] > 0)
        core = Term(self.kernel, runs.varying_inputs, tuple(levels))
        structure = Structure((core,), self.output, logged, trend=self.trend, nugget=bool(self.nugget))
        output = OUTPUTS[self.output]
        if not output.applies(runs.y):
            raise InputError(
                f"The {self.output} transform does not suit {schema.target!r}, which runs from "
                f"{runs.y.min():g} to {runs.y.max():g}. With zeros or negative results, "
                "use output='bounded' or 'asinh'."
            )
        if runs.noise_std is not None and len(output.prior.centre):
            raise InputError("With known noise, use output='none' or 'log'.")
        return structure.given_outputs(runs.level_quantiles)

    @property
    def q2_floor_met_(self) -> bool | None:
        """Whether NSGA-II found a point above its floor on Q², or None if it did not run."""
        front = self.nsga2_front_
        return None if front is None else bool(front["feasible"].any())

    @property
    def length_scales_(self) -> pd.Series:
        """Of the core term, in each input's own units, or in those of its natural log if it is logged."""
        posterior, schema = self._fitted.ensemble.leader, self._fitted.schema
        core, ranges = posterior.structure.core, _ranges(posterior.structure, posterior.runs)
        spans = {
            j: posterior.layout.blocks[Key("length", CORE, None if j in core.pooled else j)]
            for j in core.inputs
        }
        lengths = {
            schema.numeric[j]: ranges[j] * np.exp(posterior.theta[span][0]) for j, span in spans.items()
        }
        return pd.Series({name: lengths[name] for name in schema.columns if name in lengths}, dtype=float)


def _ranges(structure: Structure, runs: Runs) -> np.ndarray:
    ranges, logged = runs.high - runs.low, list(structure.logged)
    ranges[logged] = np.log(runs.high[logged] / runs.low[logged])
    return ranges


def _by_name(values: Mapping[Any, Any], schema: Schema) -> dict[str, Any]:
    """Keys may also be positions, as in `categorical`."""
    positions = dict(enumerate(schema.columns)) | dict(enumerate(schema.columns, -len(schema.columns)))
    return {
        str(key) if str(key) in schema.columns else positions.get(key, str(key)): value
        for key, value in values.items()
    }


def _bounds(runs: Runs) -> Bounds | None:
    return None if runs.bounds == (None, None) else runs.bounds


def _plain(value: Any) -> Any:
    """The value as data that JSON can hold."""
    if isinstance(value, LevelKernel):
        return _plain(value.options())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return None if value is None else as_label(value)


def _written_levels(levels: Any, schema: Schema) -> Any:
    """A mapping becomes a list of pairs, which cannot be mistaken for one kernel's options."""
    return list(_by_name(levels, schema).items()) if isinstance(levels, Mapping) else levels


def _read_levels(saved: Any) -> Any:
    if isinstance(saved, list):
        return {name: _read_levels(kernel) for name, kernel in saved}
    return level_kernel(**saved) if isinstance(saved, dict) else saved
