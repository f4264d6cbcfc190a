"""The estimator of one stated structure."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError

from catsearch.data.dataset import read_dataset
from catsearch.data.descriptors import as_parameter
from catsearch.data.runs import Bounds
from catsearch.data.schema import Schema, as_keys
from catsearch.errors import InputError
from catsearch.estimation.floors import DEFAULT_FLOORS, GENERATIONS, POPULATION, Floors
from catsearch.estimation.stated import ESTIMATORS, EstimationSettings
from catsearch.estimators.base import Regressor, warn_of_column_vector
from catsearch.gp.layout import CORE, Key, Layout
from catsearch.kernels import LevelKernel
from catsearch.kernels.inputs import spans
from catsearch.model.fitted import Model
from catsearch.options import check_choice, check_count, seed_from
from catsearch.procedure.stated import stated_model
from catsearch.space.definition import explained
from catsearch.space.stated import StatedStructure, plain_data, stated_kernel

Columns = bool | Sequence[str | int]


class GPRegressor(Regressor):
    """One Gaussian process of a stated structure, with no search.

    By default it is a numeric kernel on all inputs, times a level kernel for each factor.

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
    log_inputs : bool or list of columns
        Read these inputs on a log scale, or with True all that are positive. A named input that holds zeros
        first has its least positive value added.
    warp_inputs : bool or list of columns
        Bend these inputs, or with True all, by a fitted monotone warp.
    terms : list of mappings, optional
        A sum of terms, in place of `kernel` and `levels`. Each has a `kernel`, its `inputs`, a mapping of
        `levels`, and any `pooled` inputs that share one length-scale. What a term leaves out is not in it.
    noise : list of "inputs", "levels", "size" and "batches", optional
        What the noise varies with.
    link : "identity", "censored", "softplus" or "logistic"
        How the process shows in results that meet a limit.
    restricted : bool
        Use the restricted likelihood. The robust prior always does.
    shrinkage : bool
        Use the search's priors on the hyperparameters. False gives plain maximum likelihood.
    length_scales : mapping from inputs to lengths, optional
        Fixed, in each input's own units, or in those of its natural log if it is logged.
    n_starts : int
    categorical, bounds, random_state
        As in `CatSearchRegressor`.
    descriptors : mapping, optional
        As in `CatSearchRegressor`, or with a list of the table's columns for a factor. The level kernel
        "descriptors" uses them.
    population, generations : int
        The size of NSGA-II's search.
    q2_floor, q2_drop, q2_ratio, error_ratio : float
        NSGA-II's floors on leave-one-out Q², which all hold: an absolute one, then the loss, the share
        kept and the growth in error that are allowed relative to the likelihood's optimum.
    choose : "noise_floor", "likelihood", "iae" or "centre"
        The rule that picks a point of NSGA-II's front.

    Examples
    --------
    >>> additive = GPRegressor(terms=[{"inputs": ["depth"]}, {"levels": {"soil": "independent"}}])
    """

    def __init__(
        self,
        kernel: str = "matern52",
        levels: Mapping[str, str | LevelKernel] | str | LevelKernel | None = None,
        estimation: str = "likelihood",
        trend: str = "constant",
        nugget: bool = True,
        output: str = "none",
        log_inputs: Columns = False,
        restricted: bool = True,
        shrinkage: bool = True,
        length_scales: Mapping[str, float] | None = None,
        n_starts: int = 4,
        categorical: Iterable[str | int] | None = None,
        bounds: Bounds | None = None,
        random_state: Any = 0,
        population: int = POPULATION,
        generations: int = GENERATIONS,
        q2_floor: float | None = None,
        q2_drop: float = DEFAULT_FLOORS.q2_drop,
        q2_ratio: float | None = None,
        error_ratio: float = DEFAULT_FLOORS.error_ratio,
        choose: str = DEFAULT_FLOORS.choose,
        terms: Sequence[Mapping[str, Any]] | None = None,
        warp_inputs: Columns = False,
        noise: Sequence[str] | None = None,
        link: str = "identity",
        descriptors: Mapping[str, Any] | None = None,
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
        self.terms = terms
        self.warp_inputs = warp_inputs
        self.noise = noise
        self.link = link
        self.descriptors = descriptors

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """The fitted estimator around a model of one structure, with the parameters that state it."""
        bounds = None if model.runs.bounds == (None, None) else model.runs.bounds
        descriptors = as_parameter(model.schema, model.runs.descriptors)
        if saved := model.origin.parameters:
            known = {name: value for name, value in saved.items() if name in cls._get_param_names()}
            known |= {"levels": _read_levels(saved["levels"]), "bounds": bounds, "descriptors": descriptors}
            return cls(**known)._hold(model)
        estimate = model.candidates.estimates[0]
        return cls(
            **StatedStructure.of(estimate.structure, model.schema).as_data(),
            restricted=estimate.restricted,
            categorical=list(model.schema.factors) or None,
            bounds=bounds,
            descriptors=descriptors,
            random_state=model.origin.seed,
        )._hold(model)

    def fit(self, X: Any, y: Any, noise_std: Any = None, groups: Any = None) -> Self:
        """Estimate the hyperparameters.

        Parameters
        ----------
        X, y, noise_std, groups
            As in `CatSearchRegressor.fit`.

        Returns
        -------
        self
        """
        check_choice("estimation", self.estimation, list(ESTIMATORS))
        check_count("n_starts", self.n_starts)
        check_count("population", self.population, 4)
        check_count("generations", self.generations)
        floors, declared = self._floors(), as_keys(self.categorical)
        warn_of_column_vector(y)
        dataset = read_dataset(
            X,
            y,
            self._named_factors() + declared,
            noise_std=noise_std,
            groups=groups,
            bounds=self.bounds,
            descriptors=self.descriptors,
        )
        schema, runs = dataset.schema, dataset.runs
        structure = self._statement(schema).bind(schema, runs)
        ranges = spans(runs, structure.logged)
        stated = _by_name({} if self.length_scales is None else self.length_scales, schema)
        lengths = {schema.numeric_index(name): length for name, length in stated.items()}
        if not all(isinstance(length, Real) and 0 < float(length) < np.inf for length in lengths.values()):
            raise InputError(f"length_scales must be positive numbers; got {self.length_scales}.")
        fixed = tuple((j, length / ranges[j]) for j, length in lengths.items() if j in structure.inputs)
        settings = EstimationSettings(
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
        parameters = self.get_params(deep=False) | {
            "levels": _written_levels(self.levels, schema),
            "length_scales": stated or None,
            "categorical": declared or None,
            "descriptors": None,  # the model keeps them
            "random_state": settings.seed,
        }
        return self._hold(stated_model(structure, dataset, settings, plain_data(parameters)))

    def _floors(self) -> Floors:
        try:
            return Floors(**{name: getattr(self, name) for name in Floors.model_fields})
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{fault['loc'][0]} is {fault['input']!r}. {fault['msg']}.") from None

    def _named_factors(self) -> list[str | int]:
        """A column that is given a level kernel is a factor, whatever its type."""
        terms = [term for term in self.terms or () if isinstance(term, Mapping)]
        given = [self.levels, *(term.get("levels") for term in terms)]
        return [name for levels in given if isinstance(levels, Mapping) for name in levels]

    def _statement(self, schema: Schema) -> StatedStructure:
        if self.terms is not None and self.levels is not None:
            raise InputError("Give the level kernels in levels or in terms, and not in both.")
        terms: Any = self.terms
        if terms is None:
            levels: dict[str, Any] = dict.fromkeys(schema.factors, self.levels or "cs")
            if isinstance(self.levels, Mapping):
                levels = dict.fromkeys(schema.factors, "cs") | _by_name(self.levels, schema)
            terms = [{"inputs": schema.numeric, "levels": levels}]
        terms = [{"kernel": self.kernel, **term} if isinstance(term, Mapping) else term for term in terms]
        try:
            return StatedStructure(
                terms=terms,
                output=self.output,
                log_inputs=plain_data(self.log_inputs),
                warp_inputs=plain_data(self.warp_inputs),
                trend=self.trend,
                nugget=bool(self.nugget),
                noise=(self.noise,) if isinstance(self.noise, str) else tuple(self.noise or ()),
                link=self.link,
            )
        except ValidationError as error:
            raise InputError(f"The structure cannot be read: {explained(error)}") from None

    @property
    def structure_(self) -> dict[str, Any]:
        """The fitted structure as plain data, for `GPRegressor(**structure)` or a space's `structures`."""
        return StatedStructure.of(
            self._fitted.candidates.estimates[0].structure, self._fitted.schema
        ).as_data()

    def structure_toml(self) -> str:
        """The fitted structure as lines to paste into a search-space file."""
        import tomli_w

        return tomli_w.dumps({"structures": [self.structure_]})

    @property
    def q2_floor_met_(self) -> bool | None:
        """Whether NSGA-II found a point above its floor on Q², or None if it did not run."""
        front = self.nsga2_front_
        return None if front is None else bool(front["feasible"].any())

    @property
    def length_scales_(self) -> pd.Series:
        """Of the core term, in each input's own units, or in those of its natural log if it is logged."""
        estimate, schema, runs = (
            self._fitted.candidates.estimates[0],
            self._fitted.schema,
            self._fitted.ensemble.runs,
        )
        core, ranges = estimate.structure.core, spans(runs, estimate.structure.logged)
        blocks, lengths = Layout(estimate.structure, runs).blocks, {}
        for j in core.inputs:
            span = blocks[Key("length", CORE, None if j in core.pooled else j)]
            lengths[schema.numeric[j]] = ranges[j] * np.exp(estimate.theta[span][0])
        return pd.Series({name: lengths[name] for name in schema.columns if name in lengths}, dtype=float)


def _by_name(values: Mapping[Any, Any], schema: Schema) -> dict[str, Any]:
    """Keys may also be positions, as in `categorical`."""
    return {schema.column_name(key): value for key, value in values.items()}


def _written_levels(levels: Any, schema: Schema) -> Any:
    """A mapping becomes a list of pairs, which cannot be mistaken for one kernel's options."""
    if isinstance(levels, Mapping):
        return [
            (name, _written_levels(kernel, schema) if isinstance(kernel, LevelKernel) else kernel)
            for name, kernel in _by_name(levels, schema).items()
        ]
    return levels.options() if isinstance(levels, LevelKernel) else levels


def _read_levels(saved: Any) -> Any:
    if isinstance(saved, list):
        return {name: _read_levels(kernel) for name, kernel in saved}
    return stated_kernel(saved) if isinstance(saved, dict) else saved
