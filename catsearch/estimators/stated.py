"""The estimator of one stated structure."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from catsearch.data.runs import Bounds, Runs
from catsearch.data.schema import Schema
from catsearch.errors import InputError
from catsearch.estimators.base import Regressor, read_table, seed_from
from catsearch.gp.layout import CORE, Key
from catsearch.kernels import Factor, LevelKernel, Structure, Term, level_kernel
from catsearch.kernels.base import check_choice, check_count
from catsearch.kernels.outputs import OUTPUTS
from catsearch.model.fitted import Model
from catsearch.search.stated import Settings, stated_model


class GPRegressor(Regressor):
    """One Gaussian process: a numeric kernel times a level kernel for each factor, with no search.

    Parameters
    ----------
    kernel : "matern52", "matern32", "matern12" or "gaussian"
    levels : name, LevelKernel, or a mapping from factors to either, optional
        Factors that are left out get compound symmetry.
    estimation : "likelihood"
    trend : "constant", "linear" or "quadratic"
    nugget : bool
        Whether noise is estimated. Ignored when `fit` is given `noise_std`.
    output : "none", "log", "power", "bounded" or "asinh"
    log_inputs : bool
        Read the positive inputs on a log scale.
    restricted : bool
        Use the restricted likelihood.
    shrinkage : bool
        Use the search's priors on the hyperparameters. False gives plain maximum likelihood.
    length_scales : mapping from inputs to lengths, optional
        Fixed, in each input's own units, or in those of its natural log if it is logged.
    n_starts : int
    categorical, bounds, random_state
        As in `CatSearchRegressor`.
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

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """The parameters describe the model's core term as far as they can; the model itself is whole."""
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
            bounds=model.runs.bounds,
            random_state=model.provenance["seed"],
        )._hold(model)

    def fit(self, X: Any, y: Any, noise_std: Any = None) -> Self:
        """`noise_std` is the known standard deviation of each run's noise, in the units of y."""
        check_choice("estimation", self.estimation, ["likelihood"])
        check_count("n_starts", self.n_starts)
        named = list(self.levels) if isinstance(self.levels, Mapping) else []
        given = self.categorical
        categorical = [*named, *([given] if isinstance(given, str | int) else [] if given is None else given)]
        schema, runs, notes = read_table(X, y, categorical, noise_std, bounds=self.bounds)
        structure = self._structure(schema, runs)
        ranges = _ranges(structure, runs)
        lengths = {schema.numeric_index(name): length for name, length in (self.length_scales or {}).items()}
        if not all(length > 0 for length in lengths.values()):
            raise InputError(f"length_scales must be positive; got {self.length_scales}.")
        fixed = tuple((j, length / ranges[j]) for j, length in lengths.items() if j in structure.inputs)
        settings = Settings(
            self.restricted, self.shrinkage, self.n_starts, seed=seed_from(self.random_state), lengths=fixed
        )
        model = stated_model(structure, schema, runs, settings)
        model.notes[:0] = notes
        return self._hold(model, hasattr(X, "columns"))

    def _structure(self, schema: Schema, runs: Runs) -> Structure:
        levels = []
        for f in runs.varying_factors:
            name = list(schema.factors)[f]
            kernel = self.levels.get(name, "cs") if isinstance(self.levels, Mapping) else self.levels or "cs"
            kernel = kernel if isinstance(kernel, LevelKernel) else level_kernel(kernel)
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
