"""The laws of all inputs together, and quasi-random samples of them."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from catsearch.analysis.distributions import Marginal, discrete, factor_law, level_codes, numeric_law
from catsearch.data import columns
from catsearch.data.schema import Points, Schema
from catsearch.data.text import listed
from catsearch.errors import InputError, did_you_mean
from catsearch.model.fitted import Model
from catsearch.model.support import flags

REPLICATES = 8  # independent scramblings of a Sobol sequence; their spread gives the Monte Carlo error
_MOST_SETTINGS = 12
_SHARE_WORTH_A_NOTE = 0.01


@dataclass(frozen=True)
class Laws:
    """Independent laws, by name: those of the numeric inputs first, in the order of `Points`."""

    marginals: dict[str, Marginal]
    n_numeric: int

    def points(self, unit: np.ndarray) -> Points:
        """The rows at these probabilities, of shape (rows, inputs)."""
        table = np.column_stack(
            [law.quantile(u) for law, u in zip(self.marginals.values(), unit.T, strict=True)]
        )
        return Points(table[:, : self.n_numeric].astype(float), table[:, self.n_numeric :].astype(np.intp))

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        return self.points(sobol_sample(len(self.marginals), count, rng))

    def note(self, schema: Schema) -> str:
        alike: dict[str, list[str]] = {}
        for name in schema.columns:
            alike.setdefault(self.marginals[name].description, []).append(name)
        laws = "; ".join(f"{', '.join(names)}: {description}" for description, names in alike.items())
        return f"The inputs are drawn independently. {laws}."


def sobol_sample(width: int, count: int, rng: np.random.Generator, replicates: int = 1) -> np.ndarray:
    """At least `count` rows strictly inside the unit cube: equal replicates, one after another."""
    power = int(np.ceil(np.log2(max(count / replicates, 1))))
    parts = [stats.qmc.Sobol(width, rng=rng).random_base2(power) for _ in range(replicates)]
    return np.concatenate(parts) + 2.0**-31


def stacked(parts: Iterable[Points]) -> Points:
    return Points(*map(np.concatenate, zip(*parts, strict=True)))


def check_names(names: Iterable[Any], schema: Schema, place: str) -> None:
    for name in names:
        if name not in schema.columns:
            advice = did_you_mean(name, schema.columns) or f" The inputs are {listed(schema.columns, 20)}."
            raise InputError(f"{name!r} in {place} is not an input of the model.{advice}")


def encode_known(schema: Schema, table: Any) -> Points:
    """As `Schema.encode`, but untried levels keep their own codes and unknown ones are refused."""
    table = schema.frame(table)
    points = schema.encode(table)
    for j, (name, levels) in enumerate(schema.all_levels.items()):
        codes, labels = columns.labels(table[name])
        points.z[:, j] = level_codes(name, labels, levels)[codes]
    return points


def read_inputs(model: Model, given: Any, complete: bool) -> Laws | Points:
    """Laws from a mapping or a TOML file, or the rows of a table of samples.

    Unless the laws must be `complete`, an input that has none is spread as it is in the runs.
    """
    schema = model.schema
    if isinstance(given, str | PathLike):
        given = read_file(Path(given), schema)
    if hasattr(given, "columns") or isinstance(given, np.ndarray):
        return encode_known(schema, given)
    if not isinstance(given, Mapping):
        raise InputError(
            f"inputs is a {type(given).__name__}. Give a mapping from each input to its law, the path of a "
            "TOML file, or a table of samples."
        )
    check_names(given, schema, "the input laws")
    runs, levels, marginals = model.ensemble.runs, schema.all_levels, {}
    seen = dict(zip([*schema.numeric, *schema.factors], [*runs.points.x.T, *runs.points.z.T], strict=True))
    if complete and (missing := [n for n in schema.columns if n not in given and np.ptp(seen[n]) > 0]):
        raise InputError(
            f"No law is given for {listed(map(repr, missing))}. Give each a law or a fixed value."
        )
    for name, values in seen.items():
        if name in levels:
            marginals[name] = factor_law(name, given.get(name, schema.factors[name]), levels[name])
        else:
            marginals[name] = numeric_law(name, given[name]) if name in given else _as_in_runs(values)
    return Laws(marginals, len(schema.numeric))


def independent(schema: Schema, samples: Points) -> Laws:
    """The laws of the columns of a table of samples, each on its own."""
    names, values = [*schema.numeric, *schema.factors], [*samples.x.T, *samples.z.T]
    laws = [discrete(np.sort(column), None, "as in the samples") for column in values]
    return Laws(dict(zip(names, laws, strict=True)), len(schema.numeric))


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


def read_file(
    path: Path, schema: Schema, sheet: str | None = None, decimal: str | None = None
) -> Mapping[str, Any] | pd.DataFrame:
    """The laws in a TOML file, which may be a study file, or the samples in any other file."""
    try:
        if path.suffix.lower() != ".toml":
            return read_rows(path, schema, sheet, decimal)
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None
    return (
        content["inputs"]
        if isinstance(content.get("inputs"), dict) and "inputs" not in schema.columns
        else content
    )


def read_rows(
    path: Path, schema: Schema, sheet: str | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """The model's inputs from a user's CSV file or workbook."""
    from catsearch.data import coltypes
    from catsearch.data.sheet import read_sheet

    return coltypes.read_inputs(
        read_sheet(path, schema.columns, sheet, decimal), schema.numeric, schema.all_levels
    )


def extrapolation(model: Model, points: Points, weights: np.ndarray | None = None) -> list[str]:
    """A sentence if a fair share of the sample lies where no run was made."""
    found = list(flags(model.schema, model.ensemble, points))
    if (
        not found
        or (share := np.average(np.any([flag.rows for flag in found], axis=0), weights=weights))
        < _SHARE_WORTH_A_NOTE
    ):
        return []
    names = dict.fromkeys(flag.column for flag in found)
    return [
        f"{share:.0%} of the sampled inputs lie well outside the runs, in {listed(names)}. The model "
        "extrapolates there, and its intervals were not checked for that."
    ]
