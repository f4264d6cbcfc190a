"""Several outputs of the same inputs, as one model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from catsearch.data.columns import label_key
from catsearch.errors import InputError, did_you_mean
from catsearch.gp.threads import one_thread
from catsearch.model.fitted import Model
from catsearch.options import generator_from

_PRIOR_RUNS = 5  # with no correlation, so that few shared runs do not tie two outputs together


def _residual_scores(model: Model) -> pd.Series:
    """Each run's leave-one-out residual over its deviation, by its inputs and its turn among replicates."""
    runs = model.ensemble.runs
    with one_thread():
        mean, deviation = model.ensemble.left_out().moments()
    inputs = model.schema.decode(runs.points).map(label_key).agg("\0".join, axis=1)
    scores = np.clip((runs.y - mean) / np.maximum(deviation, 1e-300), -4, 4)
    return pd.Series(scores, [inputs, inputs.groupby(inputs).cumcount()])


@dataclass(frozen=True, eq=False, repr=False)
class Outputs:
    """Each output has a model of its own. `correlation` is that of their errors, which ties their draws.

    The methods are those of `Model`, with one more axis for the outputs after that of the rows.
    """

    models: Mapping[str, Model]
    correlation: np.ndarray

    @classmethod
    def of(cls, models: Mapping[str, Model]) -> Self:
        scores = pd.concat([_residual_scores(model) for model in models.values()], axis=1)
        shared = scores.notna().to_numpy(float).T @ scores.notna().to_numpy(float)
        estimate = scores.corr().fillna(0).to_numpy() * shared / (shared + _PRIOR_RUNS)
        np.fill_diagonal(estimate, 1)
        # Pairs that share different runs can give an impossible matrix.
        values, vectors = np.linalg.eigh(estimate)
        possible = vectors * np.maximum(values, 1e-3) @ vectors.T
        return cls(dict(models), possible / np.sqrt(np.outer(possible.diagonal(), possible.diagonal())))

    def __repr__(self) -> str:
        return f"<model of {list(self.models)}>"

    @property
    def first(self) -> Model:
        """It has the same input columns as all others."""
        return next(iter(self.models.values()))

    def output(self, name: str) -> Model:
        if name not in self.models:
            raise InputError(
                f"The outputs are {list(self.models)}, and not {name!r}.{did_you_mean(name, self.models)}"
            )
        return self.models[name]

    def _each(self, ask: Callable[[Model, Any], Any], noise_std: Any) -> list[Any]:
        given = noise_std if isinstance(noise_std, Mapping | pd.DataFrame) else None
        if noise_std is not None and given is None:
            raise InputError(
                "With several outputs, give noise_std as a mapping from their names to deviations."
            )
        return [ask(model, None if given is None else given.get(name)) for name, model in self.models.items()]

    def predict(self, X: Any, return_std: bool = False, noise: bool = True, noise_std: Any = None) -> Any:
        each = self._each(lambda model, own: model.predict(X, return_std, noise, own), noise_std)
        found = np.stack(each, axis=-1)
        return tuple(found) if return_std else found

    def predict_quantiles(
        self, X: Any, probabilities: ArrayLike, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        each = self._each(lambda model, own: model.predict_quantiles(X, probabilities, noise, own), noise_std)
        return np.stack(each, axis=1)

    def predict_interval(
        self, X: Any, level: float = 0.95, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        return np.stack(
            self._each(lambda model, own: model.predict_interval(X, level, noise, own), noise_std), axis=1
        )

    def predict_table(
        self, X: Any, level: float = 0.95, noise: bool = True, noise_std: Any = None
    ) -> pd.DataFrame:
        """Each output's columns start with its name, as in `yield_mean`."""
        tables = self._each(lambda model, own: model.predict_table(X, level, noise, own), noise_std)
        notes = list(dict.fromkeys(note for table in tables for note in table.attrs["notes"]))
        joined = pd.concat(
            [table.add_prefix(f"{name}_") for name, table in zip(self.models, tables, strict=True)], axis=1
        )
        joined.attrs["notes"] = notes
        return joined

    def sample_y(
        self, X: Any, n_samples: int = 100, random_state: Any = 0, noise: bool = True, noise_std: Any = None
    ) -> np.ndarray:
        """The outputs' own draws, mixed as normal scores so that they correlate as their errors do.

        Each row keeps exactly the values that its output drew, in another order (Iman and Conover 1982).
        """
        rng = generator_from(random_state)
        count = n_samples if not isinstance(n_samples, int) or n_samples < 1 else max(n_samples, 200)
        drawn = np.array(self._each(lambda model, own: model.sample_y(X, count, rng, noise, own), noise_std))
        order = np.argsort(drawn, axis=2, kind="stable")
        scores = ndtri((np.argsort(order, axis=2) + 0.5) / count)
        mixed = np.tensordot(np.linalg.cholesky(self.correlation), scores, 1)
        ranks = np.argsort(np.argsort(mixed, axis=2), axis=2)
        tied = np.take_along_axis(np.take_along_axis(drawn, order, axis=2), ranks, axis=2)
        return tied.swapaxes(0, 1)[:, :, :n_samples]

    @property
    def validation(self) -> dict[str, Any] | None:
        """By output."""
        scores = {name: model.validation for name, model in self.models.items()}
        return scores if any(scores.values()) else None

    @property
    def leaderboard(self) -> pd.DataFrame:
        return pd.concat({name: model.leaderboard for name, model in self.models.items()}, names=["output"])

    @property
    def suspects(self) -> pd.DataFrame:
        return pd.concat([model.suspects for model in self.models.values()])

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for model in self.models.values() for note in model.notes))

    def verdict(self) -> list[str]:
        return [f"{name}: {sentence}" for name, model in self.models.items() for sentence in model.verdict()]

    def summary(self) -> dict[str, Any]:
        outputs = {name: model.summary() for name, model in self.models.items()}
        return {"outputs": outputs, "error_correlation": self.correlation.tolist()}
