"""The law of all inputs together, and quasi-random samples of it."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from catsearch.analysis.dependence import varying_together
from catsearch.analysis.distributions import Marginal, discrete, factor_law, numeric_law
from catsearch.analysis.linear import Polytope, obeyed, tied_by
from catsearch.analysis.rows import as_points, encode_known, names_of, read_rows, sobol_sample, stacked
from catsearch.analysis.rules import Rules
from catsearch.analysis.study import Study, copula_of, marginals_of, read_study, rules_of, with_study_levels
from catsearch.data.schema import Points, Schema
from catsearch.data.text import listed
from catsearch.errors import InputError
from catsearch.model.fitted import Model
from catsearch.model.support import flags

_MOST_SETTINGS = 12
_SHARE_WORTH_A_NOTE = 0.01
_SPARE = 1.5  # times the rows that are expected to make up for those that the rules barred
_MOST_TRIES = 200  # samples drawn for each one that the rules let through


@dataclass(frozen=True)
class Laws:
    """Each input's law, in the order of `Points`, a Gaussian copula, and the rules that cut the whole."""

    marginals: dict[str, Marginal]
    rules: Rules
    copula: np.ndarray

    @property
    def schema(self) -> Schema:
        return self.rules.schema

    @property
    def correlated(self) -> np.ndarray:
        """The positions of the inputs that the copula joins."""
        return np.flatnonzero(np.count_nonzero(self.copula, axis=0) > 1)

    def independent(self, unit: np.ndarray) -> Points:
        """The rows at these probabilities, of shape (rows, inputs), with no regard to one another."""
        columns = [law.quantile(u) for law, u in zip(self.marginals.values(), unit.T, strict=True)]
        return as_points(self.schema, np.column_stack(columns))

    def at_scores(self, normal: np.ndarray) -> Points:
        """The rows that independent standard normal scores stand for, before the rules."""
        normal, joined = normal.copy(), self.correlated
        if joined.size:
            normal[:, joined] = normal[:, joined] @ np.linalg.cholesky(self.copula[np.ix_(joined, joined)]).T
        return self.schema.at_rest(self.independent(np.clip(ndtr(normal), 1e-300, 1 - 1e-16)))

    def scores(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """At least `count` rows of scores that the rules allow. Not for laws with a `polytope`."""
        return np.concatenate([normal for normal, _ in self._allowed(count, rng)])

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        return stacked(points for _, points in self._allowed(count, rng))

    def _allowed(self, count: int, rng: np.random.Generator) -> list[tuple[np.ndarray, Points]]:
        parts, tried, found = [], 0, 0
        for _ in range(_MOST_TRIES):
            wanted = min(count, int(_SPARE * (count - found) * tried / found) + 1) if found else count
            normal = ndtri(sobol_sample(len(self.marginals), wanted, rng))
            points = self.at_scores(normal)
            if self.polytope:
                strays = np.flatnonzero(~obeyed(self.rules.constraints, points.x))
                points.x[np.ix_(strays, self.polytope.columns)] = self.polytope.sample(len(strays), rng)
            kept = self.rules.allows(points)
            parts.append((normal[kept], points.take(kept)))
            tried, found = tried + len(kept), found + int(kept.sum())
            if found >= count:
                return parts
        raise InputError(
            "The constraints and the forbidden combinations leave almost nothing of the inputs' laws. "
            "Loosen them, or give a table of samples."
        )

    @cached_property
    def polytope(self) -> Polytope | None:
        """Where rows that miss an equality are drawn again, since none would meet it by chance."""
        laws = list(self.marginals.values())[: len(self.schema.numeric)]
        smooth = np.array([law.values is None and not law.step for law in laws])
        if not any(one.equal and smooth[one.weights != 0].any() for one in self.rules.constraints):
            return None
        for j in tied_by(self.rules.constraints):
            if (laws[j].shape != "uniform" and np.ptp(laws[j].ends)) or j in self.correlated:
                raise InputError(
                    f"{self.schema.numeric[j]!r} is in a constraint, and one of those is an equality, so it "
                    "cannot follow a law of its own. Give it a range, or give a table of samples."
                )
        return Polytope.within(self.rules.constraints, *np.array([law.ends for law in laws]).T)

    def dependence(self) -> str:
        """What joins the inputs, in words, or nothing."""
        parts = [repr(text) for text in dict.fromkeys(one.text for one in self.rules.constraints)]
        if self.correlated.size:
            parts.insert(
                0, f"a Gaussian copula on {', '.join(self.schema.numeric[j] for j in self.correlated)}"
            )
        return listed([*parts, *["the forbidden combinations"] * bool(self.rules.forbidden)])

    def note(self, joined: bool = True) -> str:
        alike: dict[str, list[str]] = {}
        for name in self.schema.columns:
            alike.setdefault(self.marginals[name].description, []).append(name)
        laws = "; ".join(f"{', '.join(names)}: {description}" for description, names in alike.items())
        how = f"under {self.dependence()}" if joined and self.dependence() else "independently"
        return f"The inputs are drawn {how}. {laws}."


def laws_for_effects(model: Model, inputs: Any) -> tuple[Laws, list[str]]:
    """Independent laws, and a sentence if the runs or the samples are not independent."""
    schema = with_study_levels(model.schema, model.dataset.study)
    given = read_inputs(model, schema, study_or_samples(model, inputs), complete=False)
    tables = {"runs": model.ensemble.runs.points}
    if isinstance(given, Points):
        if given.n_rows < 2:
            raise InputError(f"The table of samples has {given.n_rows} rows; give at least 2.")
        tables["samples"], given = given, each_alone(schema, given)
    declared = [
        f"The study joins some inputs by {given.dependence()}. The first-order and total indices treat "
        "them as independent, so they rest in part on combinations that it makes rare or rules out."
    ]
    return given, declared * bool(given.dependence()) + [
        f"Some inputs vary together in the {name}: {found}. The indices treat them as independent, so they "
        "rest on combinations that may never occur, and the split between those inputs is uncertain."
        for name, points in tables.items()
        if (found := varying_together(schema, points))
    ]


def study_or_samples(model: Model, given: Any) -> Any:
    """A table of samples as it is, or else the study that `given` and the model's own come to."""
    if isinstance(given, str | PathLike) and Path(given).suffix.lower() != ".toml":
        try:
            return read_rows(Path(given), model.schema, source=model.dataset.source)
        except OSError as error:
            raise InputError(f"Cannot open {given}: {error.strerror}.") from None
    if hasattr(given, "columns") or isinstance(given, np.ndarray):
        return model.schema.frame(given)
    return read_study({} if given is None else given, model.dataset.study, model.schema.columns)


def read_inputs(model: Model, schema: Schema, given: Any, complete: bool) -> Laws | Points:
    """The laws or the rows in what `study_or_samples` gave. `schema` is the model's, with further levels.

    Unless the laws must be `complete`, an input that has none is spread as it is in the runs.
    """
    if hasattr(given, "columns"):
        return encode_known(schema, given)
    stated, points = marginals_of(given, schema), model.ensemble.runs.points
    seen = dict(zip(names_of(schema), [*model.schema.blanked(points).T, *points.z.T], strict=True))
    seen = {name: values[~np.isnan(values)] for name, values in seen.items()}
    if complete and (missing := [n for n in schema.columns if n not in stated and np.ptp(seen[n]) > 0]):
        raise InputError(
            f"No law is given for {listed(map(repr, missing))}. Give each a law or a fixed value."
        )
    for name, levels in schema.factors.items():
        stated.setdefault(name, factor_law(name, levels, levels))
    return laws_of(given, schema, {name: stated.get(name) or _as_in_runs(seen[name]) for name in seen})


def laws_of(study: Study, schema: Schema, marginals: dict[str, Marginal]) -> Laws:
    return Laws(marginals, rules_of(study, schema), copula_of(study, schema))


def each_alone(schema: Schema, samples: Points) -> Laws:
    """The laws of the columns of a table of samples, each on its own."""
    columns = [column[~np.isnan(column)] for column in (*schema.blanked(samples).T, *samples.z.T)]
    laws = [
        discrete(np.sort(column) if len(column) else np.zeros(1), None, "as in the samples")
        for column in columns
    ]
    return laws_of({}, schema, dict(zip(names_of(schema), laws, strict=True)))


def _as_in_runs(values: np.ndarray) -> Marginal:
    settings = np.unique(values)
    if len(settings) <= max(min(_MOST_SETTINGS, len(values) / 3), 1):
        return numeric_law("", settings.tolist())
    low, high = settings[0], settings[-1]
    if stats.ks_1samp((settings - low) / (high - low), lambda u: u, method="asymp").pvalue > 0.001:
        return Marginal(lambda u: low + (high - low) * u, f"uniform from {low:.4g} to {high:.4g}")
    return Marginal(
        lambda u: np.interp(u, np.linspace(0, 1, len(values)), np.sort(values)),
        f"as in the runs, from {low:.4g} to {high:.4g}",
    )


def unsupported(model: Model, points: Points, weights: np.ndarray | None = None) -> tuple[float, str]:
    """The share of a sample that lies where no run was made, and the inputs to blame."""
    found = list(flags(model.schema, model.ensemble, points))
    if not found or (weights is not None and not weights.any()):
        return 0.0, ""
    share = np.average(np.any([flag.rows for flag in found], axis=0), weights=weights)
    return float(share), listed(dict.fromkeys(flag.column for flag in found))


def extrapolation(model: Model, points: Points, weights: np.ndarray | None = None) -> list[str]:
    """A sentence if that share is a fair one."""
    share, names = unsupported(model, points, weights)
    if share < _SHARE_WORTH_A_NOTE:
        return []
    return [
        f"{share:.0%} of the sampled inputs lie well outside the runs, in {names}. The model "
        "extrapolates there, and its intervals were not checked for that."
    ]
